"""Routes that export and import. They name paths, so they answer only on the home's private socket."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any

from fastapi import APIRouter, Request, Response

from afterturn.actors import hub
from afterturn.pipeline.export.export import Export
from afterturn.pipeline.export.formats.model import Model
from afterturn.pipeline.export.importing import import_adapter
from afterturn.pipeline.gateway.http import EventStream, core_of, json_response, read, require_private
from afterturn.schemas.api import adapter_name
from afterturn.schemas.errors import Conflict
from afterturn.schemas.export import ExportBody, ImportBody, Progress
from afterturn.schemas.messages.serving import Describe, Description

router = APIRouter(prefix="/v1/adapters")


@router.post("/{name}/export")
async def export(request: Request, name: str) -> Response:
    """Streams `{"progress"}` events and then one `{"exported"}`. A client that leaves cancels it."""
    require_private(request, "export")
    body, news = await read(request, ExportBody), asyncio.Queue[Progress | None]()
    work = Export(core_of(request), await _model(request), adapter_name(name), body, news.put_nowait)

    async def events() -> AsyncGenerator[Any, None]:
        task = asyncio.create_task(work.run())
        task.add_done_callback(lambda _: news.put_nowait(None))
        try:
            while progress := await news.get():
                yield {"progress": progress}
            yield {"exported": task.result()}
        finally:
            task.cancel()
            await asyncio.wait([task])

    return EventStream(events())


@router.post("/{name}/import")
async def import_(request: Request, name: str) -> Response:
    require_private(request, "import")
    body = await read(request, ImportBody)
    return json_response(
        await import_adapter(core_of(request), await _model(request), adapter_name(name), body)
    )


async def _model(request: Request) -> Model:
    core = core_of(request)
    identity = core.briefing.model
    folder = await asyncio.to_thread(hub.locate, identity.name)
    if (await asyncio.to_thread(hub.identify, identity.name, folder)).fingerprint != identity.fingerprint:
        raise Conflict(f"the files of {identity.name} have changed since the pipeline loaded them")
    described = await core.link.ask([await core.link.replica()], Describe(), Description)
    return Model(identity, folder, described.sites)
