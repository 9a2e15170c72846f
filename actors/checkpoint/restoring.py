"""Going back. Each of these makes a new version, so it can be gone back on too."""

import logging
from contextlib import suppress
from typing import Any

from afterturn.actors.checkpoint.adapter import Adapter, without
from afterturn.schemas.errors import Conflict, Damaged, InvalidInput, NotFound
from afterturn.schemas.messages.storage import Changed
from afterturn.schemas.versions import Manifest, VersionCause

log = logging.getLogger(__name__)


def rollback(adapter: Adapter, version: int) -> Changed:
    target = _usable(adapter, version)
    with adapter.change():
        changed = _restore(adapter, target, "rollback", undo_to=adapter.version)
    return adapter.changed(changed)


def undo(adapter: Adapter) -> Changed:
    """Takes back the last call or turn that taught, or the last rollback or reset."""
    batch, waiting = adapter.lessons.newest_waiting()
    last = adapter.same_undo()
    if batch < (last["batch"] or 0):  # a long file goes on, and something smaller was taught since
        waiting = set()
    if waiting and last["batch"] != batch:
        with adapter.change():
            adapter.lessons.mark(waiting, "undone")
        return adapter.changed(sorted(waiting))
    if last["undo_to"] is None:
        forgot = adapter.version and adapter.history.get(adapter.version).cause == "forget"
        raise InvalidInput(
            "forgetting cannot be undone: teach it again" if forgot else "there is nothing to undo"
        )
    target = _usable(adapter, last["undo_to"])
    before = adapter.history.get(target.version) if target.version else None
    with adapter.change():
        adapter.lessons.mark(waiting, "undone")
        changed = _restore(adapter, target, "undo", undo_to=before and before.undo_to)
    return adapter.changed(sorted({*changed, *waiting}))


def reset(adapter: Adapter) -> Changed:
    with adapter.change():
        undone = adapter.lessons.ids("pending", "learned")
        adapter.lessons.mark(undone, "undone")
        if adapter.served.blocks:
            _restore(adapter, adapter.manifest(0), "reset", undo_to=adapter.version)
    return adapter.changed(sorted(undone))


def recover(adapter: Adapter) -> str | None:
    """Keeps every block that is sound, and returns the other lessons to `pending`. Says what it did."""
    broken, last_good = adapter.version, adapter.manifest(0)
    unreadable = []
    for version in reversed(adapter.history.all()):
        try:
            last_good = adapter.history.manifest(version.version)
            break
        except Damaged:
            unreadable.append(version.version)
    sound = [entry for entry in last_good.entries if adapter.history.is_sound(entry.block)]
    origin = last_good.origin
    lost_origin = origin is not None and not adapter.history.is_sound(origin.block)
    if not unreadable and not lost_origin and len(sound) == len(last_good.entries):
        return None
    wanted = adapter.lessons.ids("learned", "pending")
    if lost_origin or last_good.model.fingerprint != adapter.model.fingerprint:
        origin, wanted = None, set()
    entries = without(sound, last_good.lessons - wanted)
    entries = without(entries, adapter.lessons.ids("forgotten"), forgotten=True)
    lost = adapter.lessons.ids("learned") - {lesson for entry in entries for lesson in entry.lessons}
    with adapter.change():
        for number in {broken, *unreadable}:
            adapter.history.mark_damaged(number)
        adapter.publish("recovery", entries, origin, last_good.steps, restored=last_good.version)
        adapter.lessons.mark(lost, "pending")
    notice = (
        f"version {broken} of adapter {adapter.name} is damaged. Version {adapter.version} has what was "
        f"sound; lessons to be learned again: {len(lost)}"
    ) + ". Its origin is lost: import or train it again" * lost_origin
    log.warning("%s", notice)
    return notice


def start_over(adapter: Adapter) -> None:
    """For a new base model, which the old weights do not fit. Call it within a transaction."""
    adapter.publish("relearn", [], None, 0)
    adapter.lessons.mark(adapter.lessons.ids("learned"), "pending")


def _usable(adapter: Adapter, version: int) -> Manifest:
    if not 0 <= version <= adapter.version:
        raise NotFound(f"there is no version {version}: the newest of {adapter.name} is {adapter.version}")
    with suppress(Damaged):
        target = adapter.manifest(version)
        if target.model.fingerprint != adapter.model.fingerprint:
            raise Conflict(f"version {version} was made for another base model, {target.model.name}")
        if all(map(adapter.history.is_sound, target.blocks - adapter.served.blocks)):
            return target
    with adapter.change():
        adapter.history.mark_damaged(version)
    raise Conflict(f"version {version} of adapter {adapter.name} is damaged; nothing was changed")


def _restore(adapter: Adapter, target: Manifest, cause: VersionCause, **about: Any) -> list[int]:
    before = adapter.served.lessons
    entries = without(target.entries, adapter.lessons.ids("forgotten"), forgotten=True)
    version = adapter.publish(cause, entries, target.origin, target.steps, restored=target.version, **about)
    after = adapter.served.lessons
    adapter.lessons.mark(before - after, "undone")
    adapter.lessons.mark(after - before, "learned", version=version)
    return sorted(before ^ after)
