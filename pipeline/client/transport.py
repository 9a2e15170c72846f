"""HTTP to one pipeline, with its errors raised as afterturn's."""

import contextlib
import os
import socket
import threading
from collections.abc import Callable, Iterator
from typing import Any

import httpx
import orjson

from afterturn.schemas.errors import AfterturnError, InvalidInput, Unavailable, error_from_code

# The pipeline keeps each request's deadline, and a reply may take as long as it goes on.
_TIMEOUT = httpx.Timeout(None, connect=10.0)
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=32)


class Transport:
    """Safe from any thread. A copy, or a forked child, makes connections of its own."""

    def __init__(self, path: str | None = None, url: str | None = None, api_key: str | None = None) -> None:
        self._where = (path, url, api_key)
        self._lock = threading.Lock()
        self._clients: dict[int, httpx.Client] = {}
        self._closed = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Transport, self._where

    def call(self, method: str, route: str, body: Any = None, **query: Any) -> Any:
        with self._explained():
            return _checked(self._client().send(self._request(method, route, body, query)))

    def open(self, method: str, route: str, body: Any = None, **query: Any) -> "Stream":
        with self._explained():
            response = self._client().send(self._request(method, route, body, query), stream=True)
            if response.is_error:
                response.read()
                _checked(response)
        return Stream(response)

    def download(self, route: str, write: Callable[[bytes], object]) -> None:
        with self._explained(), self._client().stream("GET", route) as response:
            if response.is_error:
                response.read()
                _checked(response)
            for data in response.iter_bytes():
                write(data)

    def close(self) -> None:
        self._closed = True
        if client := self._clients.pop(os.getpid(), None):
            client.close()

    def _request(self, method: str, route: str, body: Any, query: dict[str, Any]) -> httpx.Request:
        try:
            content = None if body is None else orjson.dumps(body, option=orjson.OPT_NON_STR_KEYS)
        except TypeError as error:
            raise InvalidInput(f"cannot send this: {error}") from None
        params = {name: value for name, value in query.items() if value is not None}
        return self._client().build_request(method, route, content=content, params=params)

    def _client(self) -> httpx.Client:
        path, url, api_key = self._where
        with self._lock:
            if self._closed:
                raise Unavailable("this connection to the pipeline is closed")
            if os.getpid() not in self._clients:
                self._clients[os.getpid()] = httpx.Client(
                    base_url=url or "http://localhost",
                    transport=httpx.HTTPTransport(uds=path, limits=_LIMITS, verify=bool(url)),
                    headers={"content-type": "application/json"}
                    | ({"authorization": f"Bearer {api_key}"} if api_key else {}),
                    timeout=_TIMEOUT,
                    trust_env=False,  # a proxy would see what is taught
                )
            return self._clients[os.getpid()]

    @staticmethod
    @contextlib.contextmanager
    def _explained() -> Iterator[None]:
        try:
            yield
        except httpx.TransportError as error:
            raise Unavailable(f"the pipeline cannot be reached: {error}") from None


class Stream:
    """Server-sent events. `close` may be called from another thread, and ends the iteration."""

    def __init__(self, response: httpx.Response) -> None:
        self._response = response
        self._closed = False
        self._events = self._read()

    def __iter__(self) -> "Stream":
        return self

    def __next__(self) -> dict[str, Any]:
        return next(self._events)

    def close(self) -> None:
        self._closed = True
        if not self._response.is_closed:
            with contextlib.suppress(OSError):  # only a shutdown wakes a thread that is reading
                self._response.extensions["network_stream"].get_extra_info("socket").shutdown(
                    socket.SHUT_RDWR
                )
            self._response.close()

    def _read(self) -> Iterator[dict[str, Any]]:
        rest = b""
        try:
            # Split as bytes: Python would also end a line at a U+2028 in the text.
            for chunk in self._response.iter_bytes():
                *events, rest = (rest + chunk).split(b"\n\n")
                for data in (event.removeprefix(b"data: ") for event in events):
                    if data != b"[DONE]":
                        yield _unless_error(orjson.loads(data))
        except (httpx.TransportError, httpx.StreamError) as error:
            if not self._closed:
                raise Unavailable(f"the connection to the pipeline broke: {error}") from None
        finally:
            self._response.close()


def _checked(response: httpx.Response) -> Any:
    try:
        return _unless_error(orjson.loads(response.content))
    except orjson.JSONDecodeError:
        raise AfterturnError(f"the pipeline's answer is not JSON (status {response.status_code})") from None


def _unless_error(body: dict[str, Any]) -> dict[str, Any]:
    if isinstance(error := body.get("error"), dict):
        raise error_from_code(error.get("code", ""), error.get("message", ""))
    return body
