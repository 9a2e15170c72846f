"""One stored adapter: its lessons, its history, and the version that is served."""

import bisect
import logging
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, get_args

from afterturn.actors.checkpoint.blocks import BlockFiles
from afterturn.actors.checkpoint.database import Database
from afterturn.actors.checkpoint.entries import Entries
from afterturn.actors.checkpoint.history import History, settings_row
from afterturn.actors.checkpoint.lessons import Lessons
from afterturn.actors.checkpoint.rows import Rows, among
from afterturn.actors.checkpoint.runs import RunCheckpoints
from afterturn.schemas.briefing import Briefing
from afterturn.schemas.lessons import LessonStatus
from afterturn.schemas.messages.storage import Changed
from afterturn.schemas.versions import AdapterInfo, Version, VersionCause

log = logging.getLogger(__name__)


class Adapter(Rows):
    def __init__(self, database: Database, briefing: Briefing, row: int, name: str) -> None:
        super().__init__(database.sql, row)
        self.name = name
        self.model = briefing.model
        self.config = briefing.config
        self.folder = Path(briefing.home, "adapters", str(row))
        self.lessons = Lessons(database.sql, row, name)
        self.history = History(database.sql, row)
        self.entries = Entries(database.sql, row)
        self.blocks = BlockFiles(self.folder / "blocks")
        self.checkpoints = RunCheckpoints(self.folder / "run", self.model.fingerprint)
        self._database = database

    @property
    def version(self) -> int:
        return int(self.column("SELECT version FROM adapters WHERE id = :adapter")[0])

    @property
    def served(self) -> Version | None:
        return self.history.get(self.version) if self.version else None

    @property
    def steps(self) -> int:
        return served.steps if (served := self.served) else 0

    def totals(self) -> dict[str, int]:
        return dict(map(tuple, self.run("SELECT name, total FROM totals WHERE adapter = :adapter AND total")))

    def info(self) -> AdapterInfo:
        row = self.run("SELECT version, learn_from_turns, notes FROM adapters WHERE id = :adapter").fetchone()
        totals = self.totals()
        lessons = {
            status: totals.pop(status) for status in sorted(get_args(LessonStatus)) if status in totals
        }
        fields: dict[str, Any] = dict(row) | totals
        return AdapterInfo(
            name=self.name, lessons=lessons, steps=self.steps, origin=self.entries.origin, **fields
        )

    def changed(self, lessons: Iterable[int] = ()) -> Changed:
        return Changed(adapter=self.info(), lessons=self.lessons.get(lessons))

    @contextmanager
    def change(self) -> Iterator[None]:
        """One transaction. Whether or not it holds, files that no version then names are removed."""
        try:
            with self._database.transaction():
                yield
        finally:
            self.entries.touched.clear()
            loose, self.blocks.loose = self.blocks.loose, set()
            named = self.entries.rows.select("by_block", f"block {among('blocks')}", blocks=loose)
            with suppress(OSError):
                self.blocks.remove(loose - {row["block"] for row in named})

    def tidy(self) -> None:
        """Removes the files that a crash left behind, and notes the blocks that are missing."""
        with suppress(OSError):
            self.blocks.keep_only(set(self.column("SELECT block FROM entries WHERE adapter = :adapter")))

    def publish(self, cause: VersionCause, steps: int, **about: Any) -> int:
        """Makes the changes to `entries` a version, serves it and prunes. Call it within `change`."""
        number, before = self.entries.next_version, self.version
        self.lessons.note_served(self.entries.touched)
        self.entries.touched.clear()
        count = self.totals().get("served", 0)
        record = Version(
            version=number, created=time.time(), cause=cause, lessons=count, steps=steps, **about
        )
        self.history.add(record, settings_row(self.sql, self.model, self.config.model_dump_json()))
        self.set(version=number, last_version=number)
        self._prune(before, number)
        self.drop(self.history.surplus(self.config.storage.keep_versions))
        log.info("%s: version %d (%s), %d lessons", self.name, number, cause, count)
        return number

    def drop(self, versions: Collection[int]) -> None:
        """Deletes versions that are not served, and all that only they had."""
        self.history.delete(versions)
        kept = [0, *self.history.numbers()]
        for place in {bisect.bisect(kept, version) for version in versions}:
            self._prune(kept[place - 1], kept[place])

    def same_undo(self) -> dict[str, Any]:
        """For a version that the user did not ask for: undo skips it."""
        record = self.served
        return {"undo_to": record and record.undo_to, "batch": record and record.batch}

    def set(self, **columns: Any) -> None:
        assignments = ", ".join(f"{name} = :{name}" for name in columns)
        self.run(f"UPDATE adapters SET {assignments} WHERE id = :adapter", **columns)

    def _prune(self, after: int, until: int) -> None:
        self.entries.members.prune(after, until)
        self.blocks.loose.update(row["block"] for row in self.entries.rows.prune(after, until))
