"""Purging a lesson by command or in a chat, and saying what that did and did not erase."""

import sys
import time
from typing import TYPE_CHECKING

from typer import confirm

from afterturn.pipeline.cli import output

if TYPE_CHECKING:
    from afterturn.pipeline.client import Adapter
    from afterturn.schemas.versions import Purged

_LISTED = 5


def erase(adapter: "Adapter", lesson: int, sentence: bool = False, ask: bool = False) -> "Purged":
    """Waits for the rebuild of a shared block, which deletes more versions."""
    before = {each.version for each in adapter.versions()}
    purged = adapter.purge(lesson, sentence=sentence)
    left = purged.still_held_by
    if left and ask and sys.stdin.isatty():
        for other in left:
            output.say(f"Lesson {other.id} holds text of the same sentence: {output.lesson_text(other)}")
        if confirm("Erase the whole sentence?"):
            for other in left:
                adapter.purge(other.id)
            left = []
    wait_for_rebuilds(adapter)
    deleted = sorted(before - {each.version for each in adapter.versions()})
    return purged.model_copy(update={"deleted_versions": deleted, "still_held_by": left})


def wait_for_rebuilds(adapter: "Adapter") -> None:
    while adapter.info()["stale_blocks"]:
        time.sleep(0.2)


def consequences(purged: "Purged", command: str) -> list[str]:
    lines, deleted = [], purged.deleted_versions
    if deleted:
        which = (
            f"from {deleted[0]} to {deleted[-1]}" if len(deleted) > _LISTED else ", ".join(map(str, deleted))
        )
        lines.append(
            f"Deleted {output.count(len(deleted), 'version')} ({which}), which no rollback can reach now."
        )
    return lines + [
        f"Lesson {each.id} still holds text of the same sentence: `{command} {each.id} --purge` erases it."
        for each in purged.still_held_by
    ]
