"""OpenAI's routes. Each reply also has an `afterturn` field: what answered, and what was learned."""

import secrets
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from fastapi import APIRouter, Request, Response

from afterturn.pipeline.gateway.http import EventStream, core_of, json_response, read, while_connected
from afterturn.pipeline.gateway.openai_request import ChatRequest
from afterturn.pipeline.memory.replies import Answers
from afterturn.pipeline.memory.turns import Opening
from afterturn.schemas.api import BASE, DEFAULT_ADAPTER, adapter_name
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.messages.serving import Finished, Logprob, Text

router = APIRouter(prefix="/v1")


@router.get("/models")
async def models(request: Request) -> Response:
    names = dict.fromkeys([BASE, DEFAULT_ADAPTER, *sorted(core_of(request).ledger.adapters)])
    return json_response({"object": "list", "data": [_model(request, name) for name in names]})


@router.get("/models/{name:path}")
async def model(request: Request, name: str) -> Response:
    _adapter(request, name)
    return json_response(_model(request, name))


@router.post("/chat/completions")
async def completions(request: Request) -> Response:
    return await respond(request, await read(request, ChatRequest))


async def respond(request: Request, body: ChatRequest, model: str | None = None) -> Response:
    completion = await begin(request, body, model)
    if body.stream:
        return EventStream(completion.chunks(body.stream_options.include_usage))
    return json_response(await while_connected(request, completion.whole()))


async def begin(
    request: Request, body: ChatRequest, model: str | None = None, id_prefix: str = "chatcmpl-"
) -> "Completion":
    """Starts a turn, for every route that answers. Until this returns, an error can have its own status."""
    model = model or request.headers.get("x-afterturn-adapter", body.model)
    adapter = _adapter(request, model)
    core, generate, reply_id = core_of(request), body.generate(adapter), id_prefix + secrets.token_hex(12)
    answers = core.replies.watch(reply_id, generate, core.turns.take(generate, body.learn))
    opening = await while_connected(request, anext(answers))
    assert isinstance(opening, Opening)
    return Completion(reply_id, model, adapter, opening, answers)


class Completion:
    """A reply in the chat route's form. The other routes translate `whole` or `chunks`."""

    def __init__(self, reply_id: str, model: str, adapter: str, opening: Opening, answers: Answers) -> None:
        self._answers = answers
        self._started = started = opening.started
        self._head = {"id": reply_id, "created": int(time.time()), "model": model}
        self._about = {
            "adapter": adapter,
            "version": started.version,
            "applied": started.applied,
            "lesson": started.lesson,
            "recalled": started.recalled,
            "untold": started.untold,
            "lessons": opening.lessons,
            "forgotten": opening.forgotten,
            "withheld": opening.withheld,
            "learning_error": opening.problem,
        }

    async def whole(self) -> dict[str, Any]:
        async with aclosing(self._answers):
            *pieces, finished = [answer async for answer in self._answers]
        assert isinstance(finished, Finished)
        texts = [each for each in pieces if isinstance(each, Text)]
        message: dict[str, Any] = {"role": "assistant", "content": "".join(each.text for each in texts)}
        if reasoning := "".join(each.reasoning for each in texts):
            message["reasoning_content"] = reasoning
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
                    thinking = {"reasoning_content": answer.reasoning} if answer.reasoning else {}
                    yield self._chunk({"content": answer.text} | thinking, logprobs=_logprobs([answer]))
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
            "completion_tokens_details": {"reasoning_tokens": finished.reasoning_tokens},
        }


def _adapter(request: Request, model: str) -> str:
    """Clients that know only hub names send the served model's, or give an adapter's name a slash."""
    if model == core_of(request).briefing.model.name:
        return DEFAULT_ADAPTER
    try:
        # Not the last part alone, or "ann/notes" and "ben/notes" would share one memory.
        return adapter_name(model.replace("/", ":"), allow_base=True)
    except InvalidInput:
        return adapter_name(model)  # refuses the name as it was written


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
