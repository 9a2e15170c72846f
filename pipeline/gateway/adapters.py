"""Routes for adapters, their lessons and their versions."""

from typing import Any, get_args

from fastapi import APIRouter, Request, Response

from afterturn.pipeline.gateway.http import core_of, json_response, read, while_connected
from afterturn.schemas import api
from afterturn.schemas.api import adapter_name
from afterturn.schemas.errors import InvalidInput, NotFound
from afterturn.schemas.lessons import LessonKind, LessonStatus
from afterturn.schemas.messages.storage import Changed, ListLessons

router = APIRouter(prefix="/v1/adapters")

_SEARCH_CHARACTERS = 1000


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
    await core_of(request).curator.configure(adapter_name(name), **body.model_dump(exclude_unset=True))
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
    return await recorded(
        request, name, await core.curator.teach(adapter_name(name), body.lessons), body.wait
    )


async def recorded(request: Request, name: str, changed: Changed, wait: bool) -> Response:
    if not wait:
        return _changed(changed)
    ids = [lesson.id for lesson in changed.lessons]
    await while_connected(request, core_of(request).ledger.settle(name, sorted(set(ids)), None))
    return json_response(await _lessons_now(request, name, ids))


@router.post("/{name}/wait")
async def wait(request: Request, name: str) -> Response:
    ledger, body = core_of(request).ledger, await read(request, api.WaitBody)
    ids = None if body.lessons is None else sorted(set(body.lessons))
    settled = await while_connected(request, ledger.settle(adapter_name(name), ids, body.seconds))
    return json_response({"settled": settled} | await _lessons_now(request, name, body.lessons or []))


@router.get("/{name}/lessons")
async def lessons(request: Request, name: str) -> Response:
    limit, after, search = (
        _numbers(request, "limit"),
        _numbers(request, "after"),
        request.query_params.get("q"),
    )
    if len(search or "") > _SEARCH_CHARACTERS:
        raise InvalidInput(f"q is over {_SEARCH_CHARACTERS} characters")
    query = ListLessons(
        adapter=adapter_name(name),
        statuses=_choices(request, "status", get_args(LessonStatus)),
        lesson_kinds=_choices(request, "kind", get_args(LessonKind)),
        ids=_numbers(request, "id"),
        superseded_by=_numbers(request, "superseded_by"),
        newest_first=_choices(request, "order", ("oldest", "newest")) == ["newest"],
        search=search,
        limit=limit[-1] if limit else None,
        after=after[-1] if after else None,
    )
    return json_response({"lessons": await core_of(request).ledger.lessons(query)})


@router.patch("/{name}/lessons/{lesson}")
async def edit(request: Request, name: str, lesson: str) -> Response:
    body = await read(request, api.LessonBody)
    return _changed(await core_of(request).curator.edit(adapter_name(name), _lesson_id(name, lesson), body))


@router.delete("/{name}/lessons/{lesson}")
async def forget(request: Request, name: str, lesson: str) -> Response:
    number = _lesson_id(name, lesson)
    purge = request.query_params.get("purge", "false").lower()
    if purge not in ("true", "1", "false", "0"):
        raise InvalidInput("purge must be true or false")
    return _changed(await core_of(request).curator.forget(adapter_name(name), number, purge in ("true", "1")))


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


@router.post("/{name}/retract")
async def retract(request: Request, name: str) -> Response:
    body = await read(request, api.RetractBody)
    return _changed(await core_of(request).curator.retract(adapter_name(name), body.lessons))


@router.post("/{name}/reset")
async def reset(request: Request, name: str) -> Response:
    body = await read(request, api.ResetBody)
    return _changed(await core_of(request).curator.reset(adapter_name(name), body.purge))


def _lesson_id(name: str, text: str) -> int:
    if not _is_number(text):
        raise NotFound(f"adapter {adapter_name(name)} has no lesson {text[:40]}")
    return int(text)


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) < 18


def _numbers(request: Request, name: str) -> list[int] | None:
    values = request.query_params.getlist(name)
    if not all(map(_is_number, values)):
        raise InvalidInput(f"{name} must be a whole number that is not negative")
    return [int(value) for value in values] or None


def _choices(request: Request, name: str, known: tuple[str, ...]) -> list[Any] | None:
    values = request.query_params.getlist(name)
    if unknown := set(values) - set(known):
        raise InvalidInput(f"there is no {name} {min(unknown)!r}; there are {', '.join(known)}")
    return values or None


def _describe(request: Request, name: str) -> dict[str, Any]:
    core = core_of(request)
    return core.ledger.info(name).model_dump() | {"learn_from_turns": core.turns.learns(name)}


def _changed(changed: Changed) -> Response:
    purged = dict(changed.purged or {})
    return json_response({"lessons": changed.lessons, "version": changed.adapter.version, **purged})


async def _lessons_now(request: Request, name: str, ids: list[int]) -> dict[str, Any]:
    ledger = core_of(request).ledger
    found = {lesson.id: lesson for lesson in await ledger.lessons(ListLessons(adapter=name, ids=ids))}
    if missing := [each for each in ids if each not in found]:
        raise NotFound(f"adapter {name} has no lesson {missing[0]}")
    return {"lessons": [found[each] for each in ids], "version": ledger.info(name).version}
