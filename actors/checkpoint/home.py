"""The home as a whole: which adapters it has, and the base model that they are for."""

from collections import deque
from pathlib import Path

from afterturn.actors.checkpoint import restoring
from afterturn.actors.checkpoint.adapter import Adapter
from afterturn.actors.checkpoint.database import Database, stored_model
from afterturn.actors.lru import Lru
from afterturn.schemas.briefing import Briefing
from afterturn.schemas.errors import Busy, Conflict, InvalidInput, NotFound
from afterturn.schemas.lessons import Draft
from afterturn.schemas.messages.storage import Changed
from afterturn.schemas.versions import ModelIdentity

_OPEN_ADAPTERS = 64


def refuse_other_model(home: Path, stored: ModelIdentity | None, model: ModelIdentity) -> None:
    if stored is not None and stored.fingerprint != model.fingerprint:
        other = f"{model.name}, whose weights have changed" if model.name == stored.name else model.name
        raise Conflict(
            f"the home {home} was made for {stored.name}, not {other}. Use that model or another home, or "
            "pass --relearn (relearn=True) to learn this home's lessons again on the new model"
        )


class Home:
    def __init__(self, briefing: Briefing) -> None:
        folder = Path(briefing.home)
        stored = stored_model(folder)
        if not briefing.relearn:
            refuse_other_model(folder, stored, briefing.model)
        self.database = Database(folder, briefing.model)
        self.notices: deque[str] = deque(maxlen=20)
        self._briefing = briefing
        self._limits = briefing.config.limits
        self._open: Lru[str, Adapter] = Lru(_OPEN_ADAPTERS)
        self._checked: set[str] = set()
        if stored is not None and stored != briefing.model:
            with self.database.transaction():
                self.database.set_model(briefing.model)
                if stored.fingerprint != briefing.model.fingerprint:
                    for name in self.names():
                        restoring.start_over(self.peek(name))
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

    def adapter(self, name: str, recheck: bool = False) -> Adapter:
        """The adapter, recovered first if its served version is damaged."""
        adapter = self.peek(name)
        if recheck or name not in self._checked:
            if notice := restoring.recover(adapter):
                self.notices.append(notice)
            adapter.collect()
            self._checked.add(name)
        return adapter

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
            if (pending := adapter.lessons.counts().get("pending", 0)) > limit:
                raise Busy(f"{pending} lessons would be waiting, and limits.pending_lessons is {limit}")
        return adapter.changed(ids).model_copy(update={"recorded": True})

    def copy(self, source: str, name: str) -> Changed:
        original = self.adapter(source)
        if self.has(name):
            raise Conflict(f"there is already an adapter {name}")
        adapter, served = self.create(name), original.served
        try:
            with adapter.change():
                for block in served.blocks:
                    adapter.history.copy_block(block, original.history)
                version = adapter.publish("copy", served.entries, served.origin, served.steps)
                adapter.lessons.copy_from(original.lessons, version)
                adapter.set(learn_from_turns=original.info().learn_from_turns)
        except Exception:
            self.delete(name)
            raise
        return adapter.changed()

    def delete(self, name: str) -> None:
        adapter = self.peek(name)
        with self.database.transaction():
            adapter.lessons.delete_all()
            adapter.history.drop([each.version for each in adapter.history.all()])
            adapter.set(deleted=True, version=0, learn_from_turns=None)
        self._open.pop(name)
        adapter.history.delete_files()
        self.database.scrub()
