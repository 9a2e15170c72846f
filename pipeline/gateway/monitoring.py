"""Routes about the pipeline as a whole."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any

from fastapi import APIRouter, Request, Response

from afterturn.pipeline.gateway.http import EventStream, core_of, json_response, read
from afterturn.schemas.api import LearningRateBody
from afterturn.schemas.errors import Unavailable

router = APIRouter()


@router.get("/health")
async def health(request: Request) -> Response:
    if not core_of(request).can_answer:
        raise Unavailable("the inference actor is restarting")
    return json_response({"status": "ok"})


@router.get("/status")
async def status(request: Request) -> Response:
    core = core_of(request)
    habits = await core.progress.of_all()
    return json_response(core.status() | {"habits": habits})


@router.get("/metrics")
async def metrics(request: Request) -> Response:
    core = core_of(request)
    await core.progress.of_all()
    core.measure()
    return Response(core.metrics.text(), media_type="text/plain; version=0.0.4; charset=utf-8")


@router.get("/v1/curves")
async def curves(request: Request) -> Response:
    return json_response({name: list(points) for name, points in core_of(request).metrics.curves.items()})


@router.put("/v1/learning_rate")
async def set_learning_rate(request: Request) -> Response:
    body = await read(request, LearningRateBody)
    core_of(request).coach.transaction.learning_rate = body.learning_rate
    return json_response(body)


@router.get("/v1/events")
async def events(request: Request) -> Response:
    adapter = request.query_params.get("adapter")

    async def stream() -> AsyncGenerator[Any, None]:
        with core_of(request).events.subscribe() as queue:
            yield {"type": "subscribed"}
            while True:
                event = await queue.get()
                if adapter in (None, event.adapter):
                    yield event

    return EventStream(stream())


@router.get("/_lease")
async def lease(request: Request) -> Response:
    """Held open by each attached client. The system closes it however the client ends."""
    core = core_of(request)
    if core.closing.is_set():
        raise Unavailable("the pipeline is closing")

    async def hold() -> AsyncGenerator[Any, None]:
        core.leases += 1
        try:
            yield {"type": "leased"}
            await asyncio.Event().wait()
        finally:
            core.leases -= 1

    return EventStream(hold())
