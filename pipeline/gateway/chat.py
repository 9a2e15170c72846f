"""OpenAI's routes. Each reply also has an `afterturn` field: what answered, and what was learned."""

import secrets
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from fastapi import APIRouter, Request, Response

from afterturn.pipeline.gateway.http import EventStream, core_of, json_response, read, while_connected
from afterturn.pipeline.gateway.openai_request import ChatRequest
from afterturn.pipeline.memory.turns import Opening
from afterturn.schemas.api import BASE, DEFAULT_ADAPTER, adapter_name
from afterturn.schemas.messages.serving import Finished, Logprob, Text

router = APIRouter(prefix="/v1")

Answers = AsyncGenerator[Opening | Text | Finished, None]


@router.get("/models")
async def models(request: Request) -> Response:
    names = dict.fromkeys([BASE, DEFAULT_ADAPTER, *sorted(core_of(request).ledger.adapters)])
    return json_response({"object": "list", "data": [_model(request, name) for name in names]})


@router.get("/models/{name}")
async def model(request: Request, name: str) -> Response:
    return json_response(_model(request, adapter_name(name, allow_base=True)))


@router.post("/chat/completions")
async def completions(request: Request) -> Response:
    body = await read(request, ChatRequest)
    return await respond(request, body, request.headers.get("x-afterturn-adapter", body.model))


async def respond(request: Request, body: ChatRequest, adapter: str) -> Response:
    answers = core_of(request).turns.take(body.generate(adapter_name(adapter, allow_base=True)), body.learn)
    # Until the first token, an error can still have its own status.
    completion = await while_connected(request, _Completion.open(adapter, answers))
    if body.stream:
        return EventStream(completion.chunks(body.stream_options.include_usage))
    return json_response(await while_connected(request, completion.whole()))


class _Completion:
    def __init__(self, adapter: str, opening: Opening, answers: Answers) -> None:
        self._answers = answers
        self._started = started = opening.started
        self._head = {
            "id": f"chatcmpl-{secrets.token_hex(12)}",
            "created": int(time.time()),
            "model": adapter,
        }
        self._about = {
            "adapter": adapter,
            "version": started.version,
            "applied": started.applied,
            "lesson": started.lesson,
            "lessons": opening.lessons,
            "learning_error": opening.problem,
        }

    @classmethod
    async def open(cls, adapter: str, answers: Answers) -> "_Completion":
        opening = await anext(answers)
        assert isinstance(opening, Opening)
        return cls(adapter, opening, answers)

    async def whole(self) -> dict[str, Any]:
        async with aclosing(self._answers):
            *pieces, finished = [answer async for answer in self._answers]
        assert isinstance(finished, Finished)
        texts = [each for each in pieces if isinstance(each, Text)]
        message: dict[str, Any] = {"role": "assistant", "content": "".join(each.text for each in texts)}
        if finished.tool_calls:
            message |= {"content": message["content"] or None, "tool_calls": _calls(finished)}
        choice = {
            "index": 0,
            "message": message,
            "logprobs": _logprobs(texts),
            "finish_reason": finished.reason,
        }
        body = {"object": "chat.completion", "choices": [choice], "usage": self._usage(finished)}
        return self._head | body | {"afterturn": self._about}

    async def chunks(self, include_usage: bool) -> AsyncGenerator[dict[str, Any], None]:
        async with aclosing(self._answers):
            yield self._chunk({"role": "assistant", "content": ""}) | {"afterturn": self._about}
            async for answer in self._answers:
                if isinstance(answer, Text):
                    yield self._chunk({"content": answer.text}, logprobs=_logprobs([answer]))
                elif isinstance(answer, Finished):
                    for index, call in enumerate(_calls(answer)):
                        yield self._chunk({"tool_calls": [call | {"index": index}]})
                    yield self._chunk({"content": ""}, answer.reason)
                    if include_usage:
                        yield self._chunk({}) | {"choices": [], "usage": self._usage(answer)}

    def _chunk(
        self, delta: dict[str, Any], reason: str | None = None, logprobs: Any = None
    ) -> dict[str, Any]:
        choice = {"index": 0, "delta": delta, "logprobs": logprobs, "finish_reason": reason}
        return self._head | {"object": "chat.completion.chunk", "choices": [choice]}

    def _usage(self, finished: Finished) -> dict[str, Any]:
        return {
            "prompt_tokens": self._started.prompt_tokens,
            "completion_tokens": finished.tokens,
            "total_tokens": self._started.prompt_tokens + finished.tokens,
            "prompt_tokens_details": {"cached_tokens": finished.cached_tokens},
        }


def _calls(finished: Finished) -> list[dict[str, Any]]:
    return [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in finished.tool_calls
    ]


def _logprobs(texts: list[Text]) -> dict[str, Any] | None:
    def token(each: Logprob) -> dict[str, Any]:
        return {
            "token": each.data.decode(errors="replace"),
            "logprob": each.logprob,
            "bytes": list(each.data),
        }

    chosen = [each for text in texts for each in text.logprobs]
    content = [token(each) | {"top_logprobs": list(map(token, each.alternatives))} for each in chosen]
    return {"content": content, "refusal": None} if content else None


def _model(request: Request, name: str) -> dict[str, Any]:
    return {"id": name, "object": "model", "created": int(core_of(request).started), "owned_by": "afterturn"}
