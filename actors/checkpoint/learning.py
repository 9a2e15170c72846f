"""The changes that learning makes to a stored adapter."""

import numpy as np

from afterturn.actors.checkpoint import blocks
from afterturn.actors.checkpoint.adapter import Adapter, without
from afterturn.actors.checkpoint.forgetting import drop_purged_versions
from afterturn.schemas.errors import Conflict
from afterturn.schemas.messages.storage import Changed, Mark
from afterturn.schemas.messages.training import Commit, Snapshot
from afterturn.schemas.versions import BlockState, Card, Entry, Origin, VersionCause


def commit(adapter: Adapter, asked: Commit, snapshot: Snapshot) -> Changed:
    """Syncs the files, then records the version and the lessons' statuses in one transaction."""
    served = adapter.served
    learned = adapter.lessons.get(asked.learned)
    if asked.base != served.version or any(lesson.status != "pending" for lesson in learned):
        raise Conflict(f"adapter {adapter.name} changed while the candidate was trained")
    old = next((entry for entry in served.entries if entry.block == asked.replaces), None)
    card = asked.card
    if old is not None:
        card = blocks.merge_cards(adapter.history.read_block(old.block)[1], card, asked.lessons)
    inherited = old if asked.continues else None
    undo = adapter.same_undo()
    if asked.cause == "learn" and learned[0].batch != undo["batch"]:
        undo = {"undo_to": served.version, "batch": learned[0].batch}
    with adapter.change():
        entry = Entry(
            block=adapter.history.write_block(snapshot.state, card),
            lessons=asked.lessons,
            trained=sorted({*asked.lessons, *(inherited.trained if inherited else [])}),
            shape=snapshot.state.spec.shape,
            parameters=snapshot.state.spec.size,
            stale=inherited is not None and inherited.stale,
            always=asked.always,
        )
        others = without(
            (each for each in served.entries if each is not old), {*asked.lessons, *asked.supersedes}
        )
        steps = served.steps + snapshot.steps_taken
        version = adapter.publish(
            asked.cause, [*others, entry], served.origin, steps, changed=asked.learned, **undo
        )
        adapter.lessons.mark(asked.learned, "learned", version=version)
        for lesson in adapter.lessons.get(asked.supersedes):
            if lesson.status in ("pending", "learned"):
                adapter.lessons.mark([lesson.id], "superseded", superseded_by=asked.supersedes[lesson.id])
        if old is not None and old.stale:
            drop_purged_versions(adapter)
    return adapter.changed([*asked.learned, *asked.supersedes])


def set_origin(adapter: Adapter, state: BlockState, cause: VersionCause, steps_taken: int) -> Changed:
    """The lessons were learned on the old origin, so each of their blocks is rebuilt."""
    served = adapter.served
    no_card = Card(cues=[], encoder="", vectors=np.zeros((0, 0), np.float32))
    with adapter.change():
        block = adapter.history.write_block(state, no_card)
        origin = Origin(block=block, shape=state.spec.shape, parameters=state.spec.size)
        entries = [entry.model_copy(update={"stale": True}) for entry in served.entries]
        adapter.publish(cause, entries, origin, served.steps + steps_taken, undo_to=served.version)
    return adapter.changed()


def mark(adapter: Adapter, asked: Mark) -> Changed:
    """Leaves alone the lessons that the user has since forgotten or undone."""
    was = {"pending": ("learned",), "failed": ("pending", "learned")}.get(asked.status, ("pending",))
    ids = {lesson.id for lesson in adapter.lessons.get(asked.lessons) if lesson.status in was}
    with adapter.change():
        adapter.lessons.mark(ids, asked.status, error=asked.error, superseded_by=asked.superseded_by)
        served = adapter.served
        if asked.status != "pending" and ids & served.lessons:
            adapter.publish(
                "repair", without(served.entries, ids), served.origin, served.steps, **adapter.same_undo()
            )
            drop_purged_versions(adapter)
    return adapter.changed(sorted(ids))
