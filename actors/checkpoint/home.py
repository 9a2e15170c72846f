"""The home as a whole: which adapters it has, and the base model that they are for."""

import shutil
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from afterturn.actors.checkpoint import backups, recovery, restoring
from afterturn.actors.checkpoint.adapter import Adapter
from afterturn.actors.checkpoint.database import Database, stored_label
from afterturn.actors.lru import Lru
from afterturn.schemas.briefing import Briefing
from afterturn.schemas.errors import Busy, Conflict, InvalidInput, NotFound, StorageError
from afterturn.schemas.home import DATABASE, refuse_other_model
from afterturn.schemas.lessons import Draft
from afterturn.schemas.messages.storage import Changed

_OPEN_ADAPTERS = 64


class Home:
    def __init__(self, briefing: Briefing) -> None:
        folder = self.folder = Path(briefing.home)
        label = stored_label(folder)
        if label is None and any(folder.glob("adapters/*/blocks/*")):
            raise StorageError(
                f"the home {folder} has blocks, but its {DATABASE} is missing or empty. `afterturn restore` "
                "puts a backup in its place; to start again, remove the folder"
            )
        stored = label.readable_model(folder) if label else None
        if not briefing.relearn:
            refuse_other_model(folder, stored, briefing.model)
        self.database = Database(folder, briefing.model)
        self.notices: deque[str] = deque(maxlen=20)
        self._briefing = briefing
        self._limits = briefing.config.limits
        self._open: Lru[str, Adapter] = Lru(_OPEN_ADAPTERS)
        # How far each adapter that has been opened has had its blocks checked.
        self._audited: dict[str, tuple[int, int]] = {}
        if stored is not None and stored != briefing.model:
            with self.database.transaction():
                self.database.set_model(briefing.model)
                if stored.fingerprint != briefing.model.fingerprint:
                    for name in self.names():
                        restoring.start_over(self.peek(name))
        backups.clear_scratch(folder)
        self._remove_strays()
        self.database.label(briefing.model)
        self.database.keep_reserve()

    def names(self) -> list[str]:
        rows = self.database.sql.execute("SELECT name FROM adapters WHERE NOT deleted ORDER BY name")
        return [row[0] for row in rows]

    def has(self, name: str) -> bool:
        query = "SELECT 1 FROM adapters WHERE name = ? AND NOT deleted"
        return self.database.sql.execute(query, (name,)).fetchone() is not None

    def peek(self, name: str) -> Adapter:
        """The adapter, with its files unchecked."""
        if name not in self._open:
            row = self.database.sql.execute("SELECT id FROM adapters WHERE name = ?", (name,)).fetchone()
            if row is None or not self.has(name):
                raise NotFound(f"there is no adapter {name}")
            self._open.put(name, Adapter(self.database, self._briefing, row[0], name))
        return self._open[name]

    def adapter(self, name: str) -> Adapter:
        """The adapter, recovered first if a block that it serves is known to be damaged."""
        adapter, first = self.peek(name), name not in self._audited
        if first:
            adapter.tidy()
        if (first or adapter.blocks.damaged) and (notice := recovery.recover(adapter)):
            self.notices.append(notice)
        self._audited.setdefault(name, (0, 0))
        return adapter

    def audit(self, name: str) -> bool:
        """Checks a few more of its blocks, or says that none is left."""
        adapter, before = self.adapter(name), self._audited[name]
        self._audited[name] = recovery.audit(adapter, before)
        return self._audited[name] == before

    def create(self, name: str) -> Adapter:
        if not self.has(name):
            if len(self.names()) >= self._limits.adapters:
                raise InvalidInput(
                    f"the home has {self._limits.adapters} adapters: delete one, or raise limits.adapters"
                )
            with self.database.transaction():
                self.database.sql.execute(
                    "INSERT INTO adapters (name) VALUES (?) ON CONFLICT (name) DO UPDATE SET deleted = 0",
                    (name,),
                )
        return self.adapter(name)

    def record(self, name: str, drafts: list[Draft]) -> Changed:
        limit = self._limits.pending_lessons
        if len(drafts) > limit:
            raise InvalidInput(f"{len(drafts)} lessons at once is over limits.pending_lessons, {limit}")
        adapter = self.create(name)
        with adapter.change():
            ids = adapter.lessons.record(drafts)
            if (pending := adapter.totals().get("pending", 0)) > limit:
                raise Busy(f"{pending} lessons would be waiting, and limits.pending_lessons is {limit}")
        return adapter.changed(ids).model_copy(update={"recorded": True})

    def copy(self, source: str, name: str) -> Changed:
        original = self.adapter(source)
        if self.has(name):
            raise Conflict(f"there is already an adapter {name}")
        adapter, info = self.create(name), original.info()
        entries, served = adapter.entries, original.entries.all()
        try:
            with adapter.change():
                for row in served:
                    adapter.blocks.copy(row["block"], original.blocks)
                entries.rows.begin(entries.next_version, served, made=0)
                entries.members.begin(entries.next_version, original.entries.members_of(served))
                adapter.lessons.copy_from(original.lessons)
                version = adapter.publish("copy", info.steps)
                adapter.lessons.update(adapter.lessons.where("TRUE"), version=None)
                adapter.lessons.update(adapter.lessons.where("served"), version=version)
                adapter.set(learn_from_turns=info.learn_from_turns, notes=info.notes)
        except Exception:
            self.delete(name)
            raise
        return adapter.changed()

    def delete(self, name: str) -> None:
        adapter = self.peek(name)
        with self.database.transaction():
            for table in ("lessons", "versions", "entries", "members", "totals"):
                adapter.run(f"DELETE FROM {table} WHERE adapter = :adapter")
            adapter.set(deleted=True, version=0, learn_from_turns=None, notes=None)
        self._open.pop(name)
        shutil.rmtree(adapter.folder, ignore_errors=True)
        self.scrub()

    def scrub(self) -> None:
        """After an erasure. A backup that is under way holds what was erased, so it breaks off."""
        backups.clear_scratch(self.folder)
        self.database.scrub()

    def restore(self, backup: Path) -> Iterator[None]:
        try:
            yield from backups.restore(self.folder, backup, self.database)
        finally:
            self._open.clear()
            self._audited.clear()
        self.notices.clear()
        self._remove_strays()

    def _remove_strays(self) -> None:
        """Folders of adapters that a restore replaced, or whose deletion a crash cut short."""
        live = {str(row[0]) for row in self.database.sql.execute("SELECT id FROM adapters WHERE NOT deleted")}
        for folder in self.folder.glob("adapters/*"):
            if folder.name.isdecimal() and folder.name not in live:
                shutil.rmtree(folder, ignore_errors=True)
