"""Classifying, and the private routes by which a client drives a training run."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Annotated, Any, Self

import psutil
from fastapi import APIRouter, Request, Response
from pydantic import Field, model_validator

from afterturn.actors import hub
from afterturn.pipeline.gateway.http import EventStream, core_of, json_response, read, while_connected
from afterturn.pipeline.training.runs.scores import chosen
from afterturn.schemas.api import Body, Words, adapter_name
from afterturn.schemas.errors import NotFound
from afterturn.schemas.lessons import Turn
from afterturn.schemas.messages import runs
from afterturn.schemas.messages.serving import Sampling
from afterturn.schemas.messages.training import CheckpointName, Update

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


class BeginBody(Body):
    checkpoint: CheckpointName | None = None
    samples: list[runs.Sample] = []


class StepBody(Body):
    samples: runs.Samples
    task: str
    weight: Annotated[float, Field(gt=0)]
    seed: int
    update: Update | None


class AssessBody(Body):
    samples: runs.Samples
    timed: int


class GenerateBody(Body):
    prompts: Annotated[list[Annotated[list[Turn], Field(min_length=1)]], Field(max_length=64)]
    sampling: Sampling


class SaveBody(Body):
    names: list[CheckpointName]
    notes: str
    first: bool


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


@router.post("/_runs/survey")
async def survey(request: Request) -> Response:
    core, setup = core_of(request), await read(request, runs.Setup)
    if setup.teacher:  # a download must not hold up the inference actor
        await asyncio.to_thread(hub.locate, setup.teacher.model)
    surveyed = await core.runs.survey(setup)
    memory = {"held_bytes": core.runs.held_bytes(), "free_bytes": psutil.virtual_memory().available}
    return json_response({"survey": surveyed, **memory})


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
    core, adapter, setup = core_of(request), adapter_name(name), await read(request, runs.Setup)

    async def hold() -> AsyncGenerator[Any, None]:
        async with core.runs.open(adapter, setup) as number:
            yield {"id": number}
            await core.runs.session(number).closed.wait()

    return EventStream(hold())


@router.post("/_runs/{number:int}/{verb}")
async def act(request: Request, number: int, verb: str) -> Response:
    session = core_of(request).runs.session(number)
    result: Any = None
    match verb:
        case "begin":
            begin = await read(request, BeginBody)
            await (
                session.restore(begin.checkpoint) if begin.checkpoint else session.initialize(begin.samples)
            )
        case "step":
            result = await session.train(**dict(await read(request, StepBody)))
        case "assess":
            result = await session.assess(**dict(await read(request, AssessBody)))
        case "generate":
            asked = await read(request, GenerateBody)
            result = await asyncio.gather(*(session.generate(each, asked.sampling) for each in asked.prompts))
        case "save":
            await session.save(**dict(await read(request, SaveBody)))
        case "serve":
            result = (await session.commit_origin()).adapter.version
        case "close":
            session.closed.set()
        case _:
            raise NotFound(f"a run cannot {verb[:40]}")
    return json_response({"result": result, "peak_bytes": session.peak_bytes})
