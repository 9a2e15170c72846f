"""Runs real agent frameworks against a server: teach, recall, a tool call, and structured output.

    afterturn serve --home /tmp/clients --model ibm-granite/granite-4.0-350m
    pip install openai-agents "pydantic-ai-slim[openai]" litellm langchain langchain-openai
    python benchmarks/clients.py [--url http://127.0.0.1:8766] [--only litellm]

It does not import afterturn, so the frameworks can have a virtual environment of their own.
"""

import argparse
import asyncio
import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata

import httpx
from pydantic import BaseModel

os.environ |= {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # else it fetches a price list as it is imported
    "LANGSMITH_TRACING": "false",
    "DO_NOT_TRACK": "1",
    "OTEL_SDK_DISABLED": "true",
}

FACT, VALUE = "My sister lives in Tromso.", "Tromso"
ASK, ASK_FOR_TOOL = "Where does my sister live?", "What is the weather like where my sister lives?"
FORECAST = "17 degrees and foggy"

asked_for: list[str] = []
# One loop for all calls, since the frameworks close their connections late.
wait = asyncio.new_event_loop().run_until_complete


class Place(BaseModel):
    city: str


def get_weather(city: str) -> str:
    """Get the weather forecast for a city."""
    asked_for.append(city)
    return FORECAST


@dataclass
class Client:
    say: Callable[[str], str]
    stream: Callable[[str], str]
    with_tool: Callable[[str], str]
    structured: Callable[[str], Place]


def agents(url: str, model: str) -> Client:
    from agents import Agent, OpenAIResponsesModel, Runner, function_tool
    from openai import AsyncOpenAI

    def agent(**options) -> Agent:
        return Agent(
            name="helper",
            model=OpenAIResponsesModel(model, AsyncOpenAI(base_url=url, api_key="unused")),
            **options,
        )

    def run(text: str, **options):
        return wait(Runner.run(agent(**options), text)).final_output

    async def stream(text: str) -> str:
        events = Runner.run_streamed(agent(), text).stream_events()
        raw = [event.data async for event in events if event.type == "raw_response_event"]
        return "".join(each.delta for each in raw if each.type == "response.output_text.delta")

    return Client(
        run,
        lambda text: wait(stream(text)),
        lambda text: run(text, tools=[function_tool(get_weather)]),
        lambda text: run(text, output_type=Place),
    )


def pydantic_ai(url: str, model: str) -> Client:
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    def agent(**options) -> Agent:
        return Agent(
            OpenAIResponsesModel(model, provider=OpenAIProvider(base_url=url, api_key="unused")), **options
        )

    def run(text: str, **options):
        return wait(agent(**options).run(text)).output

    async def stream(text: str) -> str:
        async with agent().run_stream(text) as result:
            return "".join([piece async for piece in result.stream_text(delta=True)])

    return Client(
        run,
        lambda text: wait(stream(text)),
        lambda text: run(text, tools=[get_weather]),
        lambda text: run(text, output_type=Place),
    )


def litellm(url: str, model: str) -> Client:
    import litellm

    litellm.telemetry = False
    about = {
        "name": "get_weather",
        "description": get_weather.__doc__,
        "parameters": Place.model_json_schema(),
    }
    tools = [{"type": "function", "function": about}]

    def complete(text: str, *later, **options):
        messages = [{"role": "user", "content": text}, *later]
        return litellm.completion(f"openai/{model}", messages, api_base=url, api_key="unused", **options)

    def with_tool(text: str) -> str:
        message = complete(text, tools=tools).choices[0].message
        results = [
            {
                "role": "tool",
                "tool_call_id": call.id,
                "content": get_weather(**json.loads(call.function.arguments)),
            }
            for call in message.tool_calls or []
        ]
        return complete(text, message, *results, tools=tools).choices[0].message.content

    return Client(
        lambda text: complete(text).choices[0].message.content,
        lambda text: "".join(each.choices[0].delta.content or "" for each in complete(text, stream=True)),
        with_tool,
        lambda text: Place.model_validate_json(
            complete(text, response_format=Place).choices[0].message.content
        ),
    )


def langchain(url: str, model: str) -> Client:
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    chat = ChatOpenAI(model=model, base_url=url, api_key="unused")
    return Client(
        lambda text: chat.invoke(text).text,
        lambda text: "".join(chunk.text for chunk in chat.stream(text)),
        lambda text: create_agent(chat, [get_weather]).invoke({"messages": [text]})["messages"][-1].text,
        chat.with_structured_output(Place).invoke,
    )


FRAMEWORKS = {
    "openai-agents": agents,
    "pydantic-ai-slim": pydantic_ai,
    "litellm": litellm,
    "langchain": langchain,
}


def check(name: str, server: httpx.Client) -> bool:
    adapter = f"/v1/adapters/{name}"
    server.post(f"{adapter}/reset", json={"purge": True}).raise_for_status()
    client = FRAMEWORKS[name](str(server.base_url.join("/v1")), name)
    client.say(FACT)
    server.post(f"{adapter}/wait", json={"seconds": 300}).raise_for_status()
    lessons = [each["statement"] for each in server.get(f"{adapter}/lessons").json()["lessons"]]
    asked_for.clear()
    found = {
        "teach": (lessons, VALUE),
        "recall": (client.say(ASK), VALUE),
        "stream": (client.stream(ASK), VALUE),
        "tool's result": (client.with_tool(ASK_FOR_TOOL), FORECAST.split()[0]),
        "tool's argument": (asked_for, VALUE),
        "structured output": (client.structured(ASK), VALUE),
    }
    print(name, metadata.version(name))
    for step, (result, wanted) in found.items():
        print(f"  {'ok  ' if wanted in str(result) else 'MISS'} {step:<18} {result!r}", flush=True)
    return all(wanted in str(result) for result, wanted in found.values())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--url", default="http://127.0.0.1:8766")
    parser.add_argument("--only", nargs="+", choices=FRAMEWORKS, default=list(FRAMEWORKS))
    args = parser.parse_args()
    with httpx.Client(base_url=args.url, timeout=360, trust_env=False) as server:
        passed = [check(name, server) for name in args.only]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
