"""Routes for adapters, their lessons and their versions."""

from typing import Any, get_args

from fastapi import APIRouter, Request, Response

from afterturn.pipeline.gateway.http import core_of, json_response, read, while_connected
from afterturn.schemas import api
from afterturn.schemas.api import adapter_name
from afterturn.schemas.errors import InvalidInput, NotFound
from afterturn.schemas.lessons import LessonStatus
from afterturn.schemas.messages.storage import Changed, ListLessons

router = APIRouter(prefix="/v1/adapters")


@router.get("")
async def list_adapters(request: Request) -> Response:
    adapters = core_of(request).ledger.adapters
    return json_response({"adapters": [_describe(request, name) for name in sorted(adapters)]})


@router.get("/{name}")
async def show(request: Request, name: str) -> Response:
    return json_response(_describe(request, adapter_name(name)))


@router.patch("/{name}")
async def configure(request: Request, name: str) -> Response:
    body = await read(request, api.SettingsBody)
    await core_of(request).curator.configure(adapter_name(name), body.learn_from_turns)
    return json_response(_describe(request, name))


@router.delete("/{name}")
async def delete(request: Request, name: str) -> Response:
    await core_of(request).curator.delete(adapter_name(name))
    return json_response({"deleted": name})


@router.post("/{name}/copy")
async def copy(request: Request, name: str) -> Response:
    body = await read(request, api.CopyBody)
    await core_of(request).curator.copy(adapter_name(name), adapter_name(body.to))
    return json_response(_describe(request, body.to))


@router.post("/{name}/lessons")
async def teach(request: Request, name: str) -> Response:
    core, body = core_of(request), await read(request, api.TeachBody)
    changed = await core.curator.teach(adapter_name(name), body.lessons)
    if not body.wait:
        return _changed(changed)
    ids = [lesson.id for lesson in changed.lessons]
    await while_connected(request, core.ledger.settle(name, sorted(set(ids)), None))
    return json_response(await _lessons_now(request, name, ids))


@router.post("/{name}/wait")
async def wait(request: Request, name: str) -> Response:
    ledger, body = core_of(request).ledger, await read(request, api.WaitBody)
    ids = None if body.lessons is None else sorted(set(body.lessons))
    settled = await while_connected(request, ledger.settle(adapter_name(name), ids, body.seconds))
    return json_response({"settled": settled} | await _lessons_now(request, name, body.lessons or []))


@router.get("/{name}/lessons")
async def lessons(request: Request, name: str) -> Response:
    statuses: list[Any] = request.query_params.getlist("status")
    if unknown := set(statuses) - set(get_args(LessonStatus)):
        raise InvalidInput(
            f"there is no status {min(unknown)!r}; there are {', '.join(get_args(LessonStatus))}"
        )
    query = ListLessons(adapter=adapter_name(name), statuses=statuses or None)
    return json_response({"lessons": await core_of(request).ledger.lessons(query)})


@router.delete("/{name}/lessons/{lesson}")
async def forget(request: Request, name: str, lesson: str) -> Response:
    if not (lesson.isascii() and lesson.isdecimal() and len(lesson) < 18):
        raise NotFound(f"adapter {adapter_name(name)} has no lesson {lesson[:40]}")
    purge = request.query_params.get("purge", "false").lower()
    if purge not in ("true", "1", "false", "0"):
        raise InvalidInput("purge must be true or false")
    return _changed(
        await core_of(request).curator.forget(adapter_name(name), int(lesson), purge in ("true", "1"))
    )


@router.get("/{name}/versions")
async def versions(request: Request, name: str) -> Response:
    return json_response({"versions": await core_of(request).curator.versions(adapter_name(name))})


@router.post("/{name}/rollback")
async def rollback(request: Request, name: str) -> Response:
    body = await read(request, api.RollbackBody)
    return _changed(await core_of(request).curator.rollback(adapter_name(name), body.version))


@router.post("/{name}/undo")
async def undo(request: Request, name: str) -> Response:
    core = core_of(request)
    if adapter_name(name) not in core.ledger.adapters:
        raise InvalidInput("there is nothing to undo")
    return _changed(await core.curator.rollback(name, None))


@router.post("/{name}/reset")
async def reset(request: Request, name: str) -> Response:
    body = await read(request, api.ResetBody)
    return _changed(await core_of(request).curator.reset(adapter_name(name), body.purge))


def _describe(request: Request, name: str) -> dict[str, Any]:
    core = core_of(request)
    return core.ledger.info(name).model_dump() | {"learn_from_turns": core.turns.learns(name)}


def _changed(changed: Changed) -> Response:
    return json_response({"lessons": changed.lessons, "version": changed.adapter.version})


async def _lessons_now(request: Request, name: str, ids: list[int]) -> dict[str, Any]:
    ledger = core_of(request).ledger
    found = {lesson.id: lesson for lesson in await ledger.lessons(ListLessons(adapter=name, ids=ids))}
    if missing := [each for each in ids if each not in found]:
        raise NotFound(f"adapter {name} has no lesson {missing[0]}")
    return {"lessons": [found[each] for each in ids], "version": ledger.info(name).version}
