"""jit-lora's routes, so that its clients run unchanged. They all act on the default adapter."""

from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from afterturn.pipeline.gateway import chat
from afterturn.pipeline.gateway.http import core_of, json_response, read
from afterturn.pipeline.gateway.openai_request import ChatRequest
from afterturn.schemas.api import DEFAULT_ADAPTER, Id, LessonBody
from afterturn.schemas.errors import InvalidInput, explain
from afterturn.schemas.lessons import Turn

router = APIRouter()


class _Chat(ChatRequest):
    stream: bool = True


class _Train(BaseModel):
    messages: Annotated[list[list[Turn]], Field(min_length=1)] | Annotated[list[Turn], Field(min_length=1)]
    # Answered but not used: training stops when the lessons are learned.
    epochs: Annotated[int, Field(ge=0, lt=2**31)] | None = None


class _Settings(BaseModel):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    auto_train: bool | None = None
    learning_rate: Annotated[float, Field(gt=0)] | None = None


class _Reset(BaseModel):
    clear_data: bool = False


class _Rollback(BaseModel):
    # With none, an undo.
    version: Id | None = None


@router.post("/chat")
async def converse(request: Request) -> Response:
    return await chat.respond(request, await read(request, _Chat), DEFAULT_ADAPTER)


@router.post("/train")
async def train(request: Request) -> Response:
    body = await read(request, _Train)
    dialogues: list[Any] = body.messages if isinstance(body.messages[0], list) else [body.messages]
    try:
        lessons = [LessonBody(messages=turns) for turns in dialogues]
    except ValidationError as error:
        raise InvalidInput(explain(error)) from None
    await core_of(request).curator.teach(DEFAULT_ADAPTER, lessons)
    return json_response({"ok": True, "injected": len(lessons), "epochs": body.epochs or 1})


@router.get("/config")
async def settings(request: Request) -> Response:
    return json_response(_settings(request))


@router.put("/config")
async def configure(request: Request) -> Response:
    core, body = core_of(request), await read(request, _Settings)
    if body.auto_train is not None:
        await core.curator.configure(DEFAULT_ADAPTER, learn_from_turns=body.auto_train)
    if body.learning_rate is not None:
        core.coach.transaction.learning_rate = body.learning_rate
    return json_response(_settings(request) | {"ok": True, "ignored": sorted(body.model_extra or {})})


@router.post("/reset")
async def reset(request: Request) -> Response:
    body = await read(request, _Reset)
    changed = await core_of(request).curator.reset(DEFAULT_ADAPTER, purge=body.clear_data)
    return json_response({"ok": True, "version": changed.adapter.version})


@router.post("/save")
async def save(request: Request) -> Response:
    """Every version is saved before it is served."""
    return json_response({"ok": True, "version": core_of(request).ledger.info(DEFAULT_ADAPTER).version})


@router.get("/history")
async def history(request: Request) -> Response:
    return json_response({"versions": await core_of(request).curator.versions(DEFAULT_ADAPTER)})


@router.post("/rollback")
async def rollback(request: Request) -> Response:
    core, body = core_of(request), await read(request, _Rollback)
    if body.version == core.ledger.info(DEFAULT_ADAPTER).version:
        return json_response({"ok": True, "version": body.version})
    changed = await core.curator.rollback(DEFAULT_ADAPTER, body.version)
    return json_response({"ok": True, "version": changed.adapter.version})


def _settings(request: Request) -> dict[str, Any]:
    core = core_of(request)
    config = core.briefing.config
    return {
        "auto_train": core.turns.learns(DEFAULT_ADAPTER),
        "learning_rate": core.coach.transaction.learning_rate,
        "model_key": core.briefing.model.name,
        "lora_rank": config.lora.rank,
        "lora_alpha": config.lora.alpha,
        "lora_targets": config.lora.targets,
        "gradient_clip": config.optimizer.clip_norm,
        "weight_decay": config.optimizer.weight_decay,
    }
