"""Who may use the port. Without an API key: programs on this machine, and no web page."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from afterturn.pipeline.gateway.http import error_response
from afterturn.schemas.errors import AfterturnError, Forbidden, Unauthorized


class Guard:
    def __init__(self, app: ASGIApp, api_key: str | None) -> None:
        self._app = app
        self._api_key = api_key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope), scope["path"])
        await (self._app if refusal is None else error_response(refusal))(scope, receive, send)

    def _refusal(self, headers: Headers, path: str) -> AfterturnError | None:
        if self._api_key:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() == "bearer" and secrets.compare_digest(
                given.encode("latin-1"), self._api_key.encode()
            ):
                return None
            return (
                None if path == "/health" else Unauthorized("send the API key as `Authorization: Bearer KEY`")
            )
        # A page can have its own name resolve to 127.0.0.1, but cannot change the Host that it sends.
        if not is_loopback(_host_name(headers.get("host", "localhost"))):
            return Forbidden("without an API key, the Host header must name this machine's loopback address")
        if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
            return Forbidden("without an API key, requests from web pages are refused")
        return None


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""
