"""Who may use the port. Without an API key: this machine's programs, its own page, and allowed origins."""

import ipaddress
import re
import secrets
from collections.abc import Sequence
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from afterturn.pipeline.gateway import page
from afterturn.pipeline.gateway.http import error_response
from afterturn.schemas.errors import AfterturnError, Forbidden, InvalidInput, Unauthorized

# Any scheme, since desktop apps and browser extensions have their own.
_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://([a-z0-9_.-]+|\[[0-9a-f:.]+\])(:[0-9]{1,5})?")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def guarded(app: ASGIApp, api_key: str | None, origins: Sequence[str]) -> ASGIApp:
    guard = _Guard(app, api_key, origins)
    if not origins:
        return guard
    # Outermost, because a preflight carries no key, and an allowed page must be able to read a refusal.
    return CORSMiddleware(guard, origins, ["*"], ["*"], expose_headers=["retry-after", "content-disposition"])


def allowed_origins(given: Sequence[str], api_key: str | None) -> list[str]:
    """As browsers write them."""
    origins = []
    for each in given:
        origin = each.strip().lower().removesuffix("/")
        if origin == "*" and not api_key:
            raise InvalidInput(
                "--allow-origin '*' lets every web site that you visit connect, so it needs an API key: "
                "set AFTERTURN_API_KEY or pass --api-key"
            )
        if origin != "*" and not _ORIGIN.fullmatch(origin):
            raise InvalidInput(
                f"--allow-origin {each[:80]!r} is no origin: give a scheme, a host and perhaps a port, "
                "such as http://localhost:5173"
            )
        origins.append(origin.removesuffix(_DEFAULT_PORTS.get(origin.partition(":")[0], "")))
    return origins


class _Guard:
    def __init__(self, app: ASGIApp, api_key: str | None, origins: Sequence[str]) -> None:
        self._app = app
        self._api_key = api_key
        self._origins = origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope), scope["path"])
        await (self._app if refusal is None else error_response(refusal))(scope, receive, send)

    def _refusal(self, headers: Headers, path: str) -> AfterturnError | None:
        if self._api_key:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            has_key = scheme.lower() == "bearer" and secrets.compare_digest(
                given.encode("latin-1"), self._api_key.encode()
            )
            # The page's files hold no data, and it is the page that asks for the key.
            if has_key or path == "/health" or page.serves(path):
                return None
            return Unauthorized("send the API key as `Authorization: Bearer KEY`")
        # A page can have its own name resolve to 127.0.0.1, but cannot change the Host that it sends.
        host = headers.get("host", "localhost")
        if not is_loopback(_host_name(host)):
            return Forbidden("without an API key, the Host header must name this machine's loopback address")
        if "origin" in headers:
            allowed = headers["origin"] in (f"http://{host}", *self._origins)
        else:
            follows_link = path == "/" and headers.get("sec-fetch-dest") == "document"
            allowed = follows_link or headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        if allowed:
            return None
        return Forbidden("requests from other web pages are refused, unless --allow-origin names them")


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
