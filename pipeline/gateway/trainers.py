"""Routes for apps that drive training themselves."""

from fastapi import APIRouter, Request, Response

from afterturn.pipeline.gateway.http import core_of, json_response, read
from afterturn.pipeline.training.trainers import as_examples
from afterturn.schemas.api import ExamplesBody, UpdateBody, adapter_name
from afterturn.schemas.messages.training import Step, Update

router = APIRouter(prefix="/v1")


@router.post("/adapters/{name}/trainers")
async def open_trainer(request: Request, name: str) -> Response:
    return json_response({"id": await core_of(request).trainers.open(adapter_name(name))})


@router.post("/trainers/{number:int}/forward_backward")
async def forward_backward(request: Request, number: int) -> Response:
    examples = as_examples((await read(request, ExamplesBody)).examples)
    async with core_of(request).trainers.use(number) as attempt:
        stepped = await attempt.step(Step(examples=examples, update=None))
    losses = [score.loss for score in stepped.scores]
    return json_response({"loss": stepped.loss, "losses": losses, "tokens": stepped.tokens})


@router.post("/trainers/{number:int}/optim_step")
async def optim_step(request: Request, number: int) -> Response:
    core, body = core_of(request), await read(request, UpdateBody)
    rate = core.coach.transaction.learning_rate if body.learning_rate is None else body.learning_rate
    async with core.trainers.use(number) as attempt:
        stepped = await attempt.apply(Update(learning_rate=rate))
    return json_response({"gradient_norm": stepped.gradient_norm, "skipped": stepped.skipped})


@router.post("/trainers/{number:int}/save")
async def save(request: Request, number: int) -> Response:
    async with core_of(request).trainers.use(number) as attempt:
        return json_response({"version": (await attempt.commit_origin()).adapter.version})


@router.delete("/trainers/{number:int}")
async def close(request: Request, number: int) -> Response:
    core_of(request).trainers.close(number)
    return json_response({"closed": number})
