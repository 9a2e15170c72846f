"""Reading bodies and writing replies. All JSON is orjson's, and every error has OpenAI's shape."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable
from contextlib import aclosing
from typing import Any, TypeVar

import orjson
from pydantic import BaseModel, ValidationError
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from afterturn.pipeline.gateway.core import Core
from afterturn.schemas.errors import AfterturnError, Forbidden, InvalidInput, TooLarge, Unavailable, explain

B = TypeVar("B", bound=BaseModel)
T = TypeVar("T")

MAX_NESTING = 64


def core_of(request: Request) -> Core:
    core: Core = request.app.state.core
    return core


async def read_bytes(request: Request) -> bytes:
    megabytes = core_of(request).briefing.config.limits.request_megabytes
    too_large = TooLarge(f"the request is over {megabytes} MB: split it, or raise limits.request_megabytes")
    data = bytearray()
    if int(request.headers.get("content-length", 0)) > megabytes * 2**20:
        raise too_large
    async for chunk in request.stream():
        data += chunk
        if len(data) > megabytes * 2**20:
            raise too_large
    return bytes(data)


def require_private(request: Request, work: str) -> None:
    server = request.scope.get("server")
    if request.client is not None or (server is not None and server[1] is not None):
        raise Forbidden(
            f"{work} uses this machine's files, so the port does not serve it: "
            "use the command, or `Pipeline.connect(home=...)`"
        )


async def read(request: Request, kind: type[B]) -> B:
    data = await read_bytes(request)
    try:
        values = orjson.loads(data or b"{}")
    except orjson.JSONDecodeError as error:
        raise InvalidInput(f"the body is not JSON: {error}") from None
    if not isinstance(values, dict):
        raise InvalidInput("the body must be a JSON object")
    _check_nesting(values)
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise InvalidInput(explain(error)) from None


def dumps(value: Any) -> bytes:
    return orjson.dumps(value, default=lambda record: record.model_dump())


def json_response(value: Any, status: int = 200) -> Response:
    return Response(dumps(value), status, media_type="application/json")


def error_body(error: AfterturnError) -> dict[str, Any]:
    kind = "invalid_request_error" if error.status < 500 else "server_error"
    return {"error": {"message": str(error), "type": kind, "param": None, "code": error.code}}


def error_response(error: AfterturnError) -> Response:
    response = json_response(error_body(error), error.status)
    if error.retryable:
        response.headers["retry-after"] = "1"
    return response


async def while_connected(request: Request, work: Awaitable[T]) -> T:
    """Gives up the work if the client goes away or the pipeline closes. The body must have been read."""

    async def disconnected() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    task = asyncio.ensure_future(work)
    ends = [asyncio.create_task(disconnected()), asyncio.create_task(core_of(request).closing.wait())]
    try:
        await asyncio.wait([task, *ends], return_when=asyncio.FIRST_COMPLETED)
        if task.done():
            return task.result()
        task.cancel()
        await asyncio.wait([task])
        raise Unavailable("the pipeline is closing")
    finally:
        for each in (task, *ends):
            each.cancel()


class EventStream(StreamingResponse):
    """Server-sent events. The source is closed as soon as the client goes or the pipeline closes.

    Events that are `named` have their `type` as their name.
    """

    def __init__(self, events: AsyncGenerator[Any, None], named: bool = False) -> None:
        super().__init__(
            (), media_type="text/event-stream; charset=utf-8", headers={"cache-control": "no-cache"}
        )
        self._events = events
        self._named = named

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(data: bytes, name: str = "", more: bool = True) -> None:
            body = (f"event: {name}\n".encode() if name else b"") + b"data: " + data + b"\n\n"
            await send({"type": "http.response.body", "body": body, "more_body": more})

        async def relay() -> None:
            async with aclosing(self._events):
                async for event in self._events:
                    await write(dumps(event), event["type"] if self._named else "")

        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        try:
            await while_connected(Request(scope, receive), relay())
        except AfterturnError as error:
            await write(dumps(error_body(error)))
        await write(b"[DONE]", more=False)


def _check_nesting(values: dict[str, Any]) -> None:
    level: list[Any] = [values]
    for _ in range(MAX_NESTING):
        inner = (each for item in level for each in (item.values() if isinstance(item, dict) else item))
        if not (level := [each for each in inner if isinstance(each, dict | list)]):
            return
    raise InvalidInput(f"the body is nested more than {MAX_NESTING} levels deep")
