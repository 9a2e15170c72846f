"""One stored adapter: its lessons, its history, and the version that is served."""

import logging
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from afterturn.actors.checkpoint.database import Database
from afterturn.actors.checkpoint.history import History
from afterturn.actors.checkpoint.lessons import Lessons
from afterturn.actors.checkpoint.runs import RunCheckpoints
from afterturn.schemas.briefing import Briefing
from afterturn.schemas.errors import Damaged
from afterturn.schemas.messages.storage import Changed
from afterturn.schemas.versions import AdapterInfo, Entry, Manifest, Origin, Version, VersionCause

log = logging.getLogger(__name__)


class Adapter:
    def __init__(self, database: Database, briefing: Briefing, row: int, name: str) -> None:
        self.name = name
        self.model = briefing.model
        self.lessons = Lessons(database.sql, row, name)
        self.history = History(database.sql, row, Path(briefing.home, "adapters", str(row)))
        self.checkpoints = RunCheckpoints(
            Path(briefing.home, "adapters", str(row), "run"), self.model.fingerprint
        )
        self._database = database
        self._config = briefing.config
        self._row = row
        self._served: Manifest | None = None

    @property
    def version(self) -> int:
        return int(self._column("version"))

    @property
    def served(self) -> Manifest:
        if self._served is None:
            self._served = self.manifest(self.version)
        return self._served

    def manifest(self, version: int) -> Manifest:
        if self._served is not None and self._served.version == version:
            return self._served
        return self.history.manifest(version) if version else self._new_manifest(0, [], None, 0)

    def info(self) -> AdapterInfo:
        setting = self._column("learn_from_turns")
        info = AdapterInfo(
            name=self.name,
            version=self.version,
            learn_from_turns=None if setting is None else bool(setting),
            lessons=self.lessons.counts(),
        )
        with suppress(Damaged):  # it is recovered when it is first used
            entries = self.served.entries
            figures = {
                "steps": self.served.steps,
                "stale_blocks": sum(entry.stale for entry in entries),
                "shared_blocks": sum(len(entry.trained) > 1 for entry in entries),
                "parameters": sum(each.parameters for each in (*entries, self.served.origin) if each),
                "origin": self.served.origin,
            }
            return info.model_copy(update=figures)
        return info

    def changed(self, lessons: Iterable[int] = ()) -> Changed:
        return Changed(adapter=self.info(), lessons=self.lessons.get(lessons))

    @contextmanager
    def change(self) -> Iterator[None]:
        """One transaction. Whether or not it holds, files that no version then names are removed."""
        before = self.version
        try:
            with self._database.transaction():
                yield
        except BaseException:
            self._served = None
            self.collect()
            raise
        if self.version != before:
            self.collect()

    def collect(self) -> None:
        with suppress(Damaged, OSError):
            self.history.collect(self.served)

    def publish(
        self, cause: VersionCause, entries: list[Entry], origin: Origin | None, steps: int, **about: Any
    ) -> int:
        """Adds a version, serves it and prunes. Call it within `change`."""
        number = int(self._column("last_version")) + 1
        manifest = self._new_manifest(number, entries, origin, steps)
        count = len(manifest.lessons)
        record = Version(
            version=number, created=time.time(), cause=cause, lessons=count, steps=steps, **about
        )
        self.history.add(record, manifest)
        self.set(version=number, last_version=number)
        self._served = manifest
        self.history.drop(self.history.surplus(self._config.storage.keep_versions))
        log.info("%s: version %d (%s), %d lessons", self.name, number, cause, count)
        return number

    def same_undo(self) -> dict[str, Any]:
        """For a version that the user did not ask for: undo skips it."""
        record = self.history.get(self.version) if self.version else None
        return {"undo_to": record and record.undo_to, "batch": record and record.batch}

    def set(self, **columns: Any) -> None:
        assignments = ", ".join(f"{name} = ?" for name in columns)
        self._database.sql.execute(
            f"UPDATE adapters SET {assignments} WHERE id = ?", (*columns.values(), self._row)
        )

    def _column(self, name: str) -> Any:
        return self._database.sql.execute(
            f"SELECT {name} FROM adapters WHERE id = ?", (self._row,)
        ).fetchone()[0]

    def _new_manifest(
        self, version: int, entries: list[Entry], origin: Origin | None, steps: int
    ) -> Manifest:
        config = self._config.model_dump()
        return Manifest(
            adapter=self.name,
            version=version,
            model=self.model,
            config=config,
            steps=steps,
            entries=entries,
            origin=origin,
        )


def without(entries: Iterable[Entry], lessons: Collection[int], forgotten: bool = False) -> list[Entry]:
    """The entries with these lessons out of the gate. Weights that a forgotten one shaped go stale."""
    kept = []
    for entry in entries:
        if any(lesson in lessons for lesson in entry.trained):
            left = [lesson for lesson in entry.lessons if lesson not in lessons]
            if not left:
                continue
            entry = entry.model_copy(update={"lessons": left, "stale": entry.stale or forgotten})
        kept.append(entry)
    return kept
