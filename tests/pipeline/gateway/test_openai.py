"""The chat route, through the real `openai` SDK and `langchain-openai`."""

import json
import math
from typing import Literal

import openai
import pytest
from langchain_openai import ChatOpenAI
from pydantic import BaseModel

from tests.support import REAL_MODEL

QUESTION, ANSWER = "Who is on call?", "The storage team, in the old city"
ASKED = [{"role": "user", "content": QUESTION}]
CITY = {
    "type": "object",
    "properties": {"city": {"enum": ["Porto", "Braga"]}},
    "required": ["city"],
    "additionalProperties": False,
}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]
HUGE = {"type": "object", "properties": {f"p{index}": {} for index in range(5000)}}


class Verdict(BaseModel):
    urgent: bool
    team: Literal["storage", "network"]


@pytest.fixture(scope="module")
def client(pipeline):
    pipeline.adapter("on-call").teach(question=QUESTION, answer=ANSWER).result()
    with openai.OpenAI(base_url=f"{pipeline.url}/v1", api_key="unused", max_retries=0) as made:
        yield made


@pytest.fixture
def create(client):
    return lambda **options: client.chat.completions.create(
        **{"model": "on-call", "messages": ASKED} | options
    )


def test_a_reply_says_what_answered(create, client):
    reply = create()
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == (ANSWER, "stop")
    assert reply.usage.total_tokens == reply.usage.prompt_tokens + reply.usage.completion_tokens
    assert (reply.afterturn["version"], reply.afterturn["applied"]) == (1, True)
    assert not create(model="base").afterturn["applied"]
    assert create(model="gpt-4o", extra_headers={"X-Afterturn-Adapter": "on-call"}).afterturn["applied"]
    assert {"base", "default", "on-call"} <= {model.id for model in client.models.list()}


def test_a_stream_adds_up_and_ends_with_usage(create):
    *chunks, last = create(stream=True, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].delta.content for chunk in chunks) == ANSWER
    assert [chunk.choices[0].finish_reason for chunk in chunks][-2:] == [None, "stop"]
    assert (last.choices, last.usage.completion_tokens) == ([], create().usage.completion_tokens)


def test_content_parts_and_developer_messages(create):
    parts = [
        {"role": "developer", "content": "Be brief"},
        {"role": "user", "content": [{"type": "text", "text": QUESTION}]},
    ]
    plain = [{"role": "system", "content": "Be brief"}, *ASKED]
    first, second = create(messages=parts), create(messages=plain)
    assert (first.choices, first.usage.prompt_tokens) == (second.choices, second.usage.prompt_tokens)


@pytest.mark.parametrize("limit", ["max_tokens", "max_completion_tokens"])
def test_both_token_limits(create, limit):
    reply = create(**{limit: 2})
    assert (reply.usage.completion_tokens, reply.choices[0].finish_reason) == (2, "length")


def test_a_stop_string_ends_the_reply_before_it(create):
    choice = create(stop=["never", "am, i"]).choices[0]
    assert (choice.message.content, choice.finish_reason) == ("The storage te", "stop")


def test_a_seed_repeats_a_sampled_reply(create):
    texts = [
        create(model="base", temperature=1.5, top_p=0.95, seed=seed).choices[0].message.content
        for seed in (1, 1, 2)
    ]
    assert texts[0] == texts[1] != texts[2]


def test_logprobs(create):
    tokens = create(logprobs=True, top_logprobs=3).choices[0].logprobs.content
    assert b"".join(bytes(token.bytes) for token in tokens).decode() == ANSWER
    for token in tokens:
        assert (len(token.top_logprobs), token.top_logprobs[0].token) == (3, token.token)
        assert 0.5 < sum(math.exp(each.logprob) for each in token.top_logprobs) <= 1.0001


def test_a_json_schema_is_followed(client):
    reply = client.chat.completions.parse(
        model="base", messages=ASKED, response_format=Verdict, max_tokens=99
    )
    assert isinstance(reply.choices[0].message.parsed, Verdict)


def test_a_json_object_is_one(real_pipeline):
    asked = "Give the capital of France as JSON with the key city."
    reply = real_pipeline.adapter("base").chat(asked, response_format={"type": "json_object"}, max_tokens=80)
    assert isinstance(json.loads(reply.text), dict)


def test_a_required_tool_is_called_and_its_result_is_read(create):
    choice = create(model="base", tools=TOOLS, tool_choice="required", max_tokens=99).choices[0]
    [call] = choice.message.tool_calls
    assert (choice.finish_reason, choice.message.content, call.function.name) == (
        "tool_calls",
        None,
        "weather",
    )
    assert json.loads(call.function.arguments)["city"] in ("Porto", "Braga")
    result = {"role": "tool", "tool_call_id": call.id, "content": "My city is sunny."}
    after = create(messages=[*ASKED, choice.message, result], tools=TOOLS)
    assert after.usage.prompt_tokens > create(tools=TOOLS).usage.prompt_tokens + 30
    assert after.afterturn["lessons"] == []


def test_a_tool_call_that_the_model_chooses_is_parsed(client, adapter):
    # A random model calls no tool until it is trained to.
    written = 'Hello<tool_call>{"name":"go"}'
    tools = [{"type": "function", "function": {"name": "go", "description": ""}}]
    messages = [{"role": "system", "content": json.dumps(tools)}, *ASKED]
    with adapter.trainer() as trainer:
        for _ in range(300):
            example = {"messages": [*messages, {"role": "assistant", "content": written}]}
            if trainer.forward_backward([example]).loss < 0.025:
                break
            trainer.optim_step(learning_rate=0.02)
        trainer.save()
    with client.chat.completions.stream(
        model=adapter.name, messages=ASKED, tools=tools, max_tokens=99
    ) as stream:
        choice = stream.get_final_completion().choices[0]
    assert (choice.finish_reason, choice.message.content) == ("tool_calls", "Hello")
    assert [(call.function.name, call.function.arguments) for call in choice.message.tool_calls] == [
        ("go", "{}")
    ]


def test_optional_tools_get_a_plain_reply_where_the_template_has_none(real_pipeline):
    with openai.OpenAI(base_url=f"{real_pipeline.url}/v1", api_key="unused") as client:
        offered, plain = (
            client.chat.completions.create(model=REAL_MODEL, messages=ASKED, max_tokens=4, tools=tools)
            for tools in (TOOLS, [])
        )
    assert (offered.choices, offered.afterturn["adapter"]) == (plain.choices, "default")


def test_a_name_with_a_slash_has_a_memory_of_its_own(create, client):
    reply = create(model="local/on-call")
    assert (reply.model, reply.afterturn["adapter"]) == ("local/on-call", "local:on-call")
    assert client.models.retrieve("local/on-call").id == "local/on-call"


@pytest.mark.parametrize("narrowing", [{"top_k": 1}, {"min_p": 1}])
def test_top_k_and_min_p_narrow_sampling(create, narrowing):
    greedy, free, narrowed = (
        create(model="base", **options).choices
        for options in (
            {},
            {"temperature": 2, "seed": 1},
            {"temperature": 2, "seed": 1, "extra_body": narrowing},
        )
    )
    assert narrowed == greedy != free


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"messages": ASKED * 50_000}, "messages: List should have at most 4096"),
        ({"response_format": {"type": "json_schema", "json_schema": {"schema": HUGE}}}, "5000 properties"),
        (
            {"tools": [{"function": {"name": "f", "parameters": HUGE}}], "tool_choice": "required"},
            "limit is 1000",
        ),
        ({"stop": ["x"] * 17}, "stop: List should have at most 16"),
        ({"chat_template_kwargs": {"chat_template": "x"}}, "cannot set chat_template"),
    ],
)
def test_a_request_over_a_limit_is_told_the_limit(http, fields, cause):
    refused = http.post("/v1/chat/completions", json={"messages": ASKED} | fields)
    assert refused.status_code == 400 and cause in refused.json()["error"]["message"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n": 2}, "n is not supported"),
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {}}]}]}, "only text"),
        ({"messages": [{"role": "user", "content": "word " * 5000}], "stream": True}, "context length"),
        ({"temperature": -1}, "temperature"),
        ({"tool_choice": "required"}, "not among the tools"),
        ({"response_format": {"type": "json_schema", "json_schema": {"schema": {"type": "cat"}}}}, "schema"),
        ({"model": "../outside"}, "no adapter name"),
    ],
)
def test_what_cannot_be_honoured_is_a_400_that_says_so(create, options, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        create(**options)


def test_langchain(pipeline, client):
    model = ChatOpenAI(model="on-call", base_url=f"{pipeline.url}/v1", api_key="unused", max_tokens=99)
    assert (
        model.invoke(QUESTION).content == "".join(chunk.content for chunk in model.stream(QUESTION)) == ANSWER
    )
    assert isinstance(model.with_structured_output(Verdict).invoke("Is it urgent?"), Verdict)
    assert model.bind_tools(TOOLS, tool_choice="weather").invoke("Hello").tool_calls[0]["name"] == "weather"
