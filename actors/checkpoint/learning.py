"""The changes that listening, learning and study make to a stored adapter."""

import sqlite3
from typing import Any

from afterturn.actors.checkpoint import cues
from afterturn.actors.checkpoint.adapter import Adapter
from afterturn.actors.checkpoint.forgetting import drop_purged_versions
from afterturn.actors.checkpoint.lessons import columns_of
from afterturn.schemas.errors import Conflict
from afterturn.schemas.messages.storage import Changed, Mark, Refine
from afterturn.schemas.messages.training import Commit, CommitStudy, Snapshot
from afterturn.schemas.versions import BlockState, VersionCause


def commit(adapter: Adapter, asked: Commit, snapshot: Snapshot) -> Changed:
    """Syncs the block's file, then records the version and the lessons' statuses in one transaction."""
    entries, learned = adapter.entries, adapter.lessons.get(asked.learned)
    if asked.base != adapter.version or [each.status for each in learned] != ["pending"] * len(asked.learned):
        raise Conflict(f"adapter {adapter.name} changed while the candidate was trained")
    if asked.role == "habit":
        found = entries.ungated("role = 'habit' AND job = :job", job=asked.job or "")
    else:
        found = entries.named([asked.replaces] if asked.replaces else [])
    old = found[0] if found else None
    supersedes = {each.corrects: each.id for each in learned if each.corrects} | asked.supersedes
    undo = adapter.same_undo()
    if asked.cause == "learn" and learned and learned[0].batch != undo["batch"]:
        undo = {"undo_to": asked.base, "batch": learned[0].batch}
    with adapter.change():
        lineage = _place(adapter, asked, snapshot.state, old)
        entries.release(entries.memberships(supersedes), fresh=lineage)
        version = adapter.publish(
            asked.cause, adapter.steps + snapshot.steps_taken, changed=asked.learned, **undo
        )
        adapter.lessons.mark(asked.learned, "learned", version=version)
        for lesson in adapter.lessons.where("status IN ('pending', 'learned', 'failed')", supersedes):
            adapter.lessons.mark([lesson], "superseded", superseded_by=supersedes[lesson])
        if old is not None and old["stale"]:
            drop_purged_versions(adapter)
    return adapter.changed([*asked.learned, *supersedes])


def commit_study(adapter: Adapter, asked: CommitStudy, snapshot: Snapshot) -> Changed:
    entries, lesson, origin = adapter.entries, asked.lesson, adapter.entries.origin
    if asked.origin != (origin and origin.block) or not entries.holding([lesson], "exact"):
        raise Conflict(f"adapter {adapter.name} changed while lesson {lesson} was studied")
    with adapter.change():
        block = adapter.blocks.write(snapshot.state, True, lesson, asked.examples)
        entries.remove(entries.holding([lesson], "study"))
        entries.add({lesson: None}, role="study", **_about(block, snapshot.state))
        adapter.publish(
            "study", adapter.steps + snapshot.steps_taken, changed=[lesson], **adapter.same_undo()
        )
    return adapter.changed([lesson]).model_copy(update={"studied": True})


def give_up_study(adapter: Adapter, lesson: int | None) -> Changed:
    lessons = adapter.lessons
    with adapter.change():
        lessons.update(
            lessons.where("study_failed") if lesson is None else [lesson], study_failed=lesson is not None
        )
    return adapter.changed()


def set_origin(adapter: Adapter, state: BlockState, cause: VersionCause, steps_taken: int) -> Changed:
    """The lessons were learned on the old origin, so their blocks are rebuilt, and they are studied again."""
    entries = adapter.entries
    with adapter.change():
        entries.remove(entries.all("role IN ('origin', 'study')"))
        entries.make_stale(entries.all())
        entries.add({}, role="origin", **_about(adapter.blocks.write(state), state))
        adapter.lessons.update(adapter.lessons.where("study_failed"), study_failed=False)
        adapter.publish(cause, adapter.steps + steps_taken, undo_to=adapter.version)
    return adapter.changed()


def mark(adapter: Adapter, asked: Mark) -> Changed:
    """Leaves alone the lessons that the user has since forgotten or undone."""
    was = {"pending": ("learned",), "failed": ("pending", "learned")}.get(asked.status, ("pending",))
    ids = {lesson.id for lesson in adapter.lessons.get(asked.lessons) if lesson.status in was}
    with adapter.change():
        adapter.lessons.mark(ids, asked.status, error=asked.error, superseded_by=asked.superseded_by)
        if asked.status not in ("pending", "learned") and adapter.entries.release(
            adapter.entries.memberships(ids)
        ):
            adapter.publish("repair", adapter.steps, **adapter.same_undo())
            drop_purged_versions(adapter)
    return adapter.changed(sorted(ids))


def refine(adapter: Adapter, asked: Refine) -> Changed:
    """The lesson keeps its fingerprint, so the same words are known when they are said again."""
    lessons, own = adapter.lessons, asked.lesson
    waiting = lessons.get(lessons.where("status = 'pending' AND NOT served", [own]))
    columns = columns_of(asked.drafts[0]) if asked.drafts else {"status": "dropped"}
    if not waiting or (asked.drafts[1:] and lessons.where("draft = :draft", [own], draft=columns["draft"])):
        return adapter.changed()  # it was taken back, or the request is a repeat
    with adapter.change():
        lessons.update([own], **{name: value for name, value in columns.items() if name != "fingerprint"})
        added = lessons.add_beside(own, asked.drafts[1:])
    return adapter.changed([own, *added])


def _place(adapter: Adapter, asked: Commit, state: BlockState, old: sqlite3.Row | None) -> int:
    """Serves the block for its lessons, and returns its lineage."""
    entries, habit = adapter.entries, asked.role == "habit"
    before = old if asked.continues else None
    cue_of: dict[int, int | None] = dict.fromkeys([*asked.lessons, *asked.learned])
    leaving = []
    if habit and before:
        members = entries.memberships(cue_of)
        for row in members:
            if row["routed"] and row["lineage"] == before["lineage"]:
                del cue_of[row["lesson"]]
    elif not habit:
        exact = {row["lineage"] for row in entries.holding(cue_of, "exact")}
        held = [row for row in entries.memberships(cue_of) if row["routed"] and row["lineage"] in exact]
        cue_of |= {row["lesson"]: row["cue"] for row in held}
        staying = {row["lesson"] for row in held if before and row["lineage"] == before["lineage"]}
        leaving = [row for row in held if not old or row["lineage"] != old["lineage"]]
        leaving += [
            row for row in entries.members_of([before] if before else []) if row["lesson"] not in cue_of
        ]
        new = {
            cue.lesson: cues.add(adapter.sql, cue, card.encoder, vectors)
            for card in filter(None, [asked.card])
            for cue, vectors in card.each()
            if cue.lesson in cue_of
        }
        cue_of = {lesson: cue for lesson, cue in cue_of.items() if lesson not in staying} | new
    full = len(asked.lessons) >= adapter.config.lora.lessons_per_block
    block = adapter.blocks.write(state, full and not (habit or asked.always), max(cue_of, default=0))
    about: dict[str, Any] = _about(block, state) | {"always": asked.always and not habit}
    if before is not None:
        lineage = entries.extend(before, cue_of, **about)
    else:
        entries.remove([old] if old else [])
        lineage = entries.add(cue_of, role=asked.role, job=(asked.job or "") if habit else None, **about)
    entries.release(leaving)
    return lineage


def _about(block: str, state: BlockState) -> dict[str, Any]:
    return {"block": block, "shape": state.spec.shape, "parameters": state.spec.size}
