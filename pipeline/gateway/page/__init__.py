"""Serves the web page, whose files lie beside this one. It calls only public routes."""

import functools
from pathlib import Path

from fastapi import APIRouter, Response

from afterturn.schemas.errors import NotFound

router = APIRouter()

_FOLDER = Path(__file__).parent
# Not from `mimetypes`, which reads the system's tables: a browser refuses a module of any other type.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = [
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
    *(f"{kind} 'none'" for kind in ("base-uri", "form-action", "frame-ancestors", "trusted-types")),
    # No string can become markup: `innerHTML` and its kin throw.
    "require-trusted-types-for 'script'",
]
_HEADERS = {
    "content-security-policy": "; ".join(_POLICY),
    "x-content-type-options": "nosniff",
    "x-dns-prefetch-control": "off",
    "cache-control": "no-cache",
}


@functools.cache
def _files() -> dict[str, Path]:
    found = (path for path in _FOLDER.rglob("*") if path.suffix in _TYPES)
    return {f"/page/{path.relative_to(_FOLDER)}": path for path in found} | {"/": _FOLDER / "index.html"}


def serves(route: str) -> bool:
    return route in _files()


@router.api_route("/", methods=["GET", "HEAD"])
async def index() -> Response:
    return await file("index.html")


@router.get("/page/{name:path}")
async def file(name: str) -> Response:
    if (path := _files().get(f"/page/{name}")) is None:
        raise NotFound(f"the page has no file {name[:80]!r}")
    return Response(path.read_bytes(), media_type=_TYPES[path.suffix], headers=_HEADERS)
