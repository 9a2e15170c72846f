"""Forgetting a lesson, and erasing every trace of it."""

from afterturn.actors.checkpoint.adapter import Adapter, without
from afterturn.schemas.errors import Damaged, NotFound
from afterturn.schemas.messages.storage import Changed


def forget(adapter: Adapter, lesson: int, purge: bool) -> Changed:
    if not adapter.lessons.get([lesson]):
        raise NotFound(f"adapter {adapter.name} has no lesson {lesson}")
    served = adapter.served
    ids = {lesson} | (adapter.lessons.twins(lesson) if purge else set())
    entries = without(served.entries, ids, forgotten=True)
    with adapter.change():
        adapter.lessons.mark(ids, "forgotten")
        if entries != served.entries:
            adapter.publish("forget", entries, served.origin, served.steps, changed=[lesson])
        if purge:
            adapter.lessons.purge(ids)
            drop_purged_versions(adapter)
    adapter.collect()
    return adapter.changed([lesson])


def erase_all(adapter: Adapter) -> Changed:
    with adapter.change():
        older = [each.version for each in adapter.history.all()]
        adapter.lessons.purge(
            adapter.lessons.ids("pending", "learned", "failed", "superseded", "undone", "forgotten")
        )
        adapter.publish("reset", [], None, 0)
        adapter.history.drop(older)
    adapter.checkpoints.erase()
    return adapter.changed()


def drop_purged_versions(adapter: Adapter) -> None:
    """The served version stays until the rebuild of its stale block calls this again."""
    purged = adapter.lessons.purged()

    def may_hold(version: int) -> bool:
        try:
            return any(not purged.isdisjoint(entry.trained) for entry in adapter.manifest(version).entries)
        except Damaged:
            return True

    if purged:
        older = [each.version for each in adapter.history.all() if each.version != adapter.version]
        adapter.history.drop(filter(may_hold, older))
