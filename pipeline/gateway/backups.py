"""Routes that download a backup of the whole home, and put one in its place."""

import asyncio
import io
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request, Response
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from afterturn.pipeline.gateway.core import Core
from afterturn.pipeline.gateway.http import core_of, json_response, read, require_private
from afterturn.schemas.api import RestoreBody
from afterturn.schemas.messages.control import CHECKPOINT
from afterturn.schemas.messages.storage import Freeze, Frozen, Thaw

router = APIRouter(prefix="/v1")

_CHUNK = 2**20


@router.get("/backup")
async def backup(request: Request) -> Response:
    core = core_of(request)
    return _Download(core, Path((await core.link.store(Freeze(), Frozen)).folder))


@router.post("/restore")
async def restore(request: Request) -> Response:
    require_private(request, "restore")
    core, body = core_of(request), await read(request, RestoreBody)
    # Once it has begun it ends, so the caches must be told even if the client has gone.
    await asyncio.shield(core.curator.restore(body.path))
    return json_response({"adapters": sorted(core.ledger.adapters)})


class _Download(StreamingResponse):
    def __init__(self, core: Core, folder: Path) -> None:
        name = time.strftime("afterturn-%Y-%m-%d-%H%M%S.zip")
        headers = {"content-disposition": f'attachment; filename="{name}"', "cache-control": "no-store"}
        super().__init__(_zipped(folder), media_type="application/zip", headers=headers)
        self._core = core
        self._folder = folder

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._core.link.tell(CHECKPOINT, Thaw(name=self._folder.name))


class _Pipe(io.RawIOBase):
    """Cannot seek, which makes `zipfile` write as a stream."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: Any) -> int:
        self._parts.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


def _zipped(folder: Path) -> Iterator[bytes]:
    """Weights do not compress. If a purge takes the folder away, the download breaks off."""
    pipe, paths = _Pipe(), sorted(path for path in folder.rglob("*") if path.is_file())
    with zipfile.ZipFile(pipe, "w") as archive:
        for path in paths:
            about = zipfile.ZipInfo.from_file(path, path.relative_to(folder), strict_timestamps=False)
            with path.open("rb") as source, archive.open(about, "w") as target:
                while data := source.read(_CHUNK):
                    target.write(data)
                    yield pipe.take()
        folder.stat()
    yield pipe.take()
