"""OpenAI's older route, which continues plain text. It neither learns nor recalls."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from pydantic import Field, ValidationError

from afterturn.pipeline.gateway import chat
from afterturn.pipeline.gateway.http import EventStream, json_response, read, while_connected
from afterturn.pipeline.gateway.openai_request import ChatRequest, Loose, Texts
from afterturn.schemas.errors import InvalidInput, explain
from afterturn.schemas.messages.serving import Generate

router = APIRouter(prefix="/v1")

Json = dict[str, Any]

_COUNTS = ("prompt_tokens", "completion_tokens", "total_tokens")


class _Continuation(ChatRequest):
    def generate(self, adapter: str) -> Generate:
        return super().generate(adapter).model_copy(update={"raw": True, "tools": None})


class _CompletionRequest(Loose):
    """Any other field is the chat route's."""

    prompt: Texts
    echo: bool = False
    logprobs: Annotated[int, Field(ge=0, le=20)] | None = None
    suffix: str = ""
    best_of: int = 1

    def for_chat(self) -> list[ChatRequest]:
        if self.suffix:
            raise InvalidInput(
                "suffix is not supported: write the model's own fill-in tokens into the prompt"
            )
        if self.best_of != 1:
            raise InvalidInput("best_of is not supported")
        if self.echo and self.logprobs is not None:
            raise InvalidInput("echo with logprobs is not supported: a prompt's tokens are not scored")
        fields = {"learn": False, "logprobs": self.logprobs is not None, "top_logprobs": self.logprobs}
        try:
            return [
                _Continuation.model_validate(
                    (self.model_extra or {}) | fields | {"messages": [{"role": "user", "content": prompt}]}
                )
                for prompt in self.prompt
            ]
        except ValidationError as error:
            raise InvalidInput(explain(error)) from None


@router.post("/completions")
async def completions(request: Request) -> Response:
    body = await read(request, _CompletionRequest)
    asked = body.for_chat()
    first = await chat.begin(request, asked[0], id_prefix="cmpl-")

    async def chunks(include_usage: bool) -> AsyncGenerator[Json, None]:
        """The prompts are answered one after another."""
        head, usage = Json(), dict.fromkeys(_COUNTS, 0)
        for index, prompt in enumerate(body.prompt):
            completion = await chat.begin(request, asked[index]) if index else first
            offset = len(prompt)
            async with aclosing(completion.chunks(include_usage=True)) as pieces:
                async for piece in pieces:
                    head = head or {key: piece[key] for key in ("id", "created", "model")}
                    about = {key: piece[key] for key in ("afterturn",) if key in piece}
                    for choice in piece["choices"]:
                        text = choice["delta"]["content"]
                        written = {
                            "index": index,
                            "text": prompt if about and body.echo else text,
                            "logprobs": _logprobs(choice["logprobs"], offset),
                            "finish_reason": choice["finish_reason"],
                        }
                        offset += len(text)
                        yield head | about | {"object": "text_completion", "choices": [written]}
                    usage = {key: count + piece.get("usage", {}).get(key, 0) for key, count in usage.items()}
        if include_usage:
            yield head | {"object": "text_completion", "choices": [], "usage": usage}

    if asked[0].stream:
        return EventStream(chunks(asked[0].stream_options.include_usage))
    return json_response(await while_connected(request, _whole(chunks(include_usage=True))))


async def _whole(chunks: AsyncGenerator[Json, None]) -> Json:
    whole, choices = Json(), dict[int, Json]()
    async for chunk in chunks:
        whole |= chunk
        for piece in chunk["choices"]:
            choice = choices.setdefault(piece["index"], piece | {"text": "", "logprobs": None})
            choice |= {"text": choice["text"] + piece["text"], "finish_reason": piece["finish_reason"]}
            if piece["logprobs"]:
                before = choice["logprobs"] or {}
                choice["logprobs"] = {
                    key: before.get(key, []) + each for key, each in piece["logprobs"].items()
                }
    return whole | {"choices": list(choices.values())}


def _logprobs(chosen: Json | None, offset: int) -> Json | None:
    if chosen is None:
        return None
    tokens = chosen["content"]
    return {
        "tokens": [each["token"] for each in tokens],
        "token_logprobs": [each["logprob"] for each in tokens],
        "top_logprobs": [{one["token"]: one["logprob"] for one in each["top_logprobs"]} for each in tokens],
        "text_offset": [
            offset + sum(len(each["token"]) for each in tokens[:at]) for at in range(len(tokens))
        ],
    }
