"""Taking a lesson back, forgetting it, and erasing every trace of it."""

import orjson

from afterturn.actors.checkpoint import search
from afterturn.actors.checkpoint.adapter import Adapter
from afterturn.actors.checkpoint.rows import among
from afterturn.schemas.errors import NotFound
from afterturn.schemas.lessons import Lesson
from afterturn.schemas.messages.storage import Changed
from afterturn.schemas.versions import Purged


def retract(adapter: Adapter, lessons: list[int]) -> Changed:
    """Unlike forgetting, this can be undone."""
    ids = sorted(adapter.lessons.where("status IN ('pending', 'learned')", lessons))
    if ids:
        with adapter.change():
            adapter.lessons.mark(ids, "undone")
            adapter.entries.release(adapter.entries.memberships(ids), forgotten=True)
            adapter.publish("retract", adapter.steps, changed=ids, undo_to=adapter.version)
    return adapter.changed(ids)


def forget(adapter: Adapter, lesson: int, purge: bool) -> Changed:
    if not (found := adapter.lessons.get([lesson])):
        raise NotFound(f"adapter {adapter.name} has no lesson {lesson}")
    ids = {lesson} | (adapter.lessons.twins(lesson) if purge else set())
    purged = None
    with adapter.change():
        adapter.lessons.mark(ids, "forgotten")
        if adapter.entries.release(adapter.entries.memberships(ids), forgotten=True):
            adapter.publish("forget", adapter.steps, changed=[lesson])
        if purge:
            adapter.lessons.purge(ids)
            holders = adapter.lessons.get(sorted(_holding_text_of(adapter, found[0])))
            purged = Purged(deleted_versions=drop_purged_versions(adapter), still_held_by=holders)
    return adapter.changed([lesson]).model_copy(update={"purged": purged})


def erase_all(adapter: Adapter) -> Changed:
    with adapter.change():
        older = adapter.history.numbers()
        adapter.lessons.purge(adapter.lessons.where("NOT purged"))
        adapter.entries.remove(adapter.entries.all())
        adapter.publish("reset", 0)
        adapter.drop(older)
    adapter.checkpoints.erase()
    return adapter.changed()


def drop_purged_versions(adapter: Adapter) -> list[int]:
    """The served version stays until the rebuild of its stale block calls this again."""
    rows = adapter.entries.members.select("by_lesson", f"lesson {among('ids')}", ids=adapter.lessons.purged())
    spans, older = {(row["born"], row["died"]) for row in rows}, adapter.history.numbers()[:-1]
    doomed = [each for each in older if any(born <= each < (died or each + 1) for born, died in spans)]
    adapter.drop(doomed)
    return doomed


def _holding_text_of(adapter: Adapter, lesson: Lesson) -> set[int]:
    """Lessons that quote its sentence, or were made from the same message and repeat its answer."""
    sentences = [search.folded(text).rstrip(".! ") for text in (lesson.said, lesson.statement) if text]
    answer = search.folded(lesson.answer or "") if sentences else ""
    return adapter.lessons.where(
        "(EXISTS (SELECT 1 FROM json_each(:sentences) WHERE value != '' AND instr(text, value))"
        " OR EXISTS (SELECT 1 FROM json_each(:quoted) WHERE instr(draft, value))"
        " OR batch = :batch AND NOT bulk AND :answer != '' AND instr(text, :answer))",
        sentences=sentences,
        quoted=[orjson.dumps(text).decode()[1:-1] for text in (lesson.said, lesson.statement) if text],
        batch=lesson.batch,
        answer=answer,
    )
