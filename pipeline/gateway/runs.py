"""Classifying, the list of runs, and the private routes by which a client plans a run and follows it."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Annotated, Any, Self

from fastapi import APIRouter, Request, Response
from pydantic import Field, model_validator

from afterturn.actors import hub
from afterturn.pipeline.gateway.http import EventStream, core_of, json_response, read, while_connected
from afterturn.pipeline.training.runs.handover import Advance, Items, Opening
from afterturn.pipeline.training.runs.progress import Progress
from afterturn.pipeline.training.runs.scores import chosen
from afterturn.pipeline.training.runs.summary import RunSummary, figures
from afterturn.schemas.api import Body, Words, adapter_name
from afterturn.schemas.lessons import Turn
from afterturn.schemas.messages import runs

router = APIRouter()


class ClassifyBody(Body):
    text: Words | None = None
    texts: Annotated[list[Words], Field(min_length=1, max_length=1024)] | None = None
    context: list[str] = []
    task: str | None = None

    @model_validator(mode="after")
    def _has_one_input(self) -> Self:
        if (self.text is None) == (self.texts is None):
            raise ValueError("give either text or texts")
        return self


@router.post("/v1/adapters/{name}/classify")
async def classify(request: Request, name: str) -> Response:
    core, body = core_of(request), await read(request, ClassifyBody)
    version, most = (
        core.ledger.info(adapter_name(name)).version,
        core.briefing.config.limits.lesson_characters,
    )
    context = [Turn(role="user", content=text[:most]) for text in body.context[-64:]]
    asked = [[*context, Turn(role="user", content=text[:most])] for text in body.texts or [body.text or ""]]
    message = runs.Classify(adapter=name, version=version, head=body.task, conversations=asked)
    found = await while_connected(
        request, core.link.ask([await core.link.replica()], message, runs.Classified)
    )
    labels = found.head.labels
    results = [
        {
            "labels": [labels[index] for index in chosen(found.head, row)],
            "scores": dict(zip(labels, row, strict=True)),
        }
        for row in found.probabilities
    ]
    return json_response({"task": found.head.name, "version": version, "results": results})


@router.get("/v1/runs")
async def list_runs(request: Request) -> Response:
    """Those since the launch. An adapter that is named, and has had none since, gives its checkpoint's."""
    core, name = core_of(request), request.query_params.get("adapter")
    found = [each for each in core.runs.summaries() if name in (None, each.adapter)]
    if name is not None and not found and adapter_name(name) in core.ledger.adapters:
        stored = await core.link.store(runs.ListCheckpoints(adapter=name), runs.Checkpoints)
        if last := stored.notes.get("last"):
            progress = await asyncio.to_thread(Progress.model_validate_json, last)
            found = [RunSummary(adapter=name, status="saved", **figures(progress))]
    return json_response({"runs": found})


@router.post("/_runs/survey")
async def survey(request: Request) -> Response:
    core, setup = core_of(request), await read(request, runs.Setup)
    if setup.teacher:  # a download must not hold up the inference actor
        await asyncio.to_thread(hub.locate, setup.teacher.model)
    return json_response(await core.runs.survey(setup))


@router.post("/_runs/measure")
async def measure(request: Request) -> Response:
    link, message = core_of(request).link, await read(request, runs.Measure)
    measured = await link.ask([await link.replica()], message, runs.Measured)
    return json_response(measured.model_dump(mode="json"))


@router.get("/_runs/of/{name}")
async def checkpoints(request: Request, name: str) -> Response:
    listing = runs.ListCheckpoints(adapter=adapter_name(name))
    return json_response(await core_of(request).link.store(listing, runs.Checkpoints))


@router.post("/_runs/of/{name}")
async def open_run(request: Request, name: str) -> Response:
    """The run lasts as long as this stream, so a client that is killed leaves nothing held."""
    core, adapter, opening = core_of(request), adapter_name(name), await read(request, Opening)

    async def hold() -> AsyncGenerator[Any, None]:
        async with core.runs.open(adapter, opening) as number:
            yield {"id": number}
            await core.runs[number].closed.wait()

    return EventStream(hold())


@router.post("/_runs/{number:int}/items")
async def add_items(request: Request, number: int) -> Response:
    body = await read(request, Items)
    core_of(request).runs[number].opening.tasks[body.task].splits[body.split] += body.items
    return json_response({})


@router.post("/_runs/{number:int}/news")
async def news(request: Request, number: int) -> Response:
    body, run = await read(request, Advance), core_of(request).runs[number]
    return json_response({"news": (await while_connected(request, run.advance(body))).model_dump_json()})


@router.delete("/_runs/{number:int}")
async def close_run(request: Request, number: int) -> Response:
    core_of(request).runs[number].closed.set()
    return json_response({})
