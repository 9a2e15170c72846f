"""Going back. Each of these makes a new version, so it can be gone back on too."""

from typing import Any

from afterturn.actors.checkpoint.adapter import Adapter
from afterturn.schemas.errors import Conflict, InvalidInput, NotFound
from afterturn.schemas.messages.storage import Changed
from afterturn.schemas.versions import VersionCause

# Of the blocks that come back, so many bytes are checked at once, and the rest when read or when idle.
_CHECKED_BYTES = 16 * 2**20


def rollback(adapter: Adapter, version: int) -> Changed:
    _check(adapter, version)
    with adapter.change():
        changed = _restore(adapter, version, "rollback", undo_to=adapter.version)
    return adapter.changed(sorted(changed))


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
    versions, target = adapter.history.all(), last["undo_to"]
    if target is None:
        causes = [each.cause for each in versions if each.cause not in ("study", "rebuild", "repair")]
        forgot = causes[-1:] == ["forget"]
        raise InvalidInput(
            "forgetting cannot be undone: teach it again" if forgot else "there is nothing to undo"
        )
    _check(adapter, target)
    earlier = adapter.history.get(target).undo_to if target else None
    retracted = [
        lesson
        for each in versions
        if (each.cause, each.undo_to) == ("retract", target)
        for lesson in each.changed
    ]
    with adapter.change():
        adapter.lessons.mark(waiting, "undone")
        changed = _restore(adapter, target, "undo", undo_to=earlier)
        unlearned = adapter.lessons.where("status = 'undone'", retracted) - changed
        adapter.lessons.mark(unlearned, "pending")
    return adapter.changed(sorted(changed | waiting | unlearned))


def reset(adapter: Adapter) -> Changed:
    with adapter.change():
        undone = adapter.lessons.where("status IN ('pending', 'learned')")
        adapter.lessons.mark(undone, "undone")
        if adapter.totals().get("parameters"):
            _restore(adapter, 0, "reset", undo_to=adapter.version)
    return adapter.changed(sorted(undone))


def start_over(adapter: Adapter) -> None:
    """For a new base model, which the old weights do not fit. Call it within a transaction."""
    adapter.entries.remove(adapter.entries.all())
    adapter.publish("relearn", 0)
    adapter.lessons.mark(adapter.lessons.where("status = 'learned'"), "pending")
    adapter.lessons.update(adapter.lessons.where("study_failed"), study_failed=False)


def _check(adapter: Adapter, version: int) -> None:
    if not 0 <= version <= adapter.version:
        raise NotFound(f"there is no version {version}: the newest of {adapter.name} is {adapter.version}")
    if version == 0:
        return
    if (model := adapter.history.model(version)).fingerprint != adapter.model.fingerprint:
        raise Conflict(f"version {version} was made for another base model, {model.name}")
    blocks = {row["block"] for row in adapter.entries.rows.difference(adapter.version, version)[1]}
    adapter.blocks.check(
        sorted(blocks, key=lambda block: block not in adapter.blocks.damaged), _CHECKED_BYTES
    )
    if blocks & adapter.blocks.damaged or adapter.history.get(version).damaged:
        with adapter.change():
            adapter.history.mark_damaged(version)
        raise Conflict(f"version {version} of adapter {adapter.name} is damaged; nothing was changed")


def _restore(adapter: Adapter, version: int, cause: VersionCause, **about: Any) -> set[int]:
    entries, lessons, origin = adapter.entries, adapter.lessons, adapter.entries.origin
    later = entries.rows.difference(adapter.version, version)[0] if cause == "undo" else []
    studied = {row["lineage"]: row for row in later if row["role"] == "study"}
    studies = {
        member["lesson"]: studied[member["lineage"]] for member in entries.members_of(studied.values())
    }
    returned = entries.return_to(adapter.version, version)
    entries.release(entries.memberships(lessons.where("status = 'forgotten'", returned)), forgotten=True)
    # An undo takes back what the user did, and not the study that other lessons have had since.
    for lesson, row in studies.items() if entries.origin == origin else ():
        if [each["role"] for each in entries.holding([lesson])] == ["exact"]:
            entries.add(
                {lesson: None}, **{name: row[name] for name in ("block", "role", "shape", "parameters")}
            )
    touched = set(entries.touched)
    before = lessons.where("served", touched)
    steps = adapter.history.get(version).steps if version else 0
    number = adapter.publish(cause, steps, restored=version, **about)
    after = lessons.where("served", touched)
    lessons.mark(before - after, "undone")
    lessons.mark(after - before, "learned", version=number)
    return before ^ after
