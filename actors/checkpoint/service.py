"""Takes all of `messages.storage`, and the other messages that read or write the home.

Answers whoever asked, or sends Restore and Publish on to the optimizer.
"""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from afterturn.actors.checkpoint import backups, cues, forgetting, learning, restoring, serving
from afterturn.actors.checkpoint.home import Home
from afterturn.actors.runtime.service import Send, Service, failure, reply
from afterturn.schemas.briefing import Briefing
from afterturn.schemas.errors import Busy, Conflict, NotFound, Unavailable
from afterturn.schemas.lessons import Example
from afterturn.schemas.messages import runs, storage
from afterturn.schemas.messages.control import OPTIMIZER, Done, Working
from afterturn.schemas.messages.serving import FetchBlock, FetchGate, GateContents, Publish, StoreVectors
from afterturn.schemas.messages.training import Begin, Commit, CommitOrigin, CommitStudy, Restore, Snapshot
from afterturn.schemas.messages.weights import ReadBlock, Weights
from afterturn.schemas.versions import BlockState
from afterturn.schemas.wire import Message, Ticket

_UNIT_SECONDS = 0.05


class CheckpointService(Service):
    def __init__(self, briefing: Briefing) -> None:
        self.home = Home(briefing)
        self._restoring: tuple[Iterator[None], Ticket | None] | None = None

    def handle(self, message: Message, ticket: Ticket | None) -> Iterator[Send]:
        match message:
            case Begin(checkpoint="best" | "last" as name):
                saved = self.home.peek(message.adapter).checkpoints.state(name)
                yield Send(OPTIMIZER, Restore(begin=message, state=saved), ticket)
            case Begin():
                state = self._state(message.adapter, message.block) if message.block else None
                yield Send(OPTIMIZER, Restore(begin=message, state=state), ticket)
            case FetchBlock():
                state = self._state(message.adapter, message.block)
                yield Send(OPTIMIZER, Publish(fetch=message, spec=state.spec, weights=state.weights), ticket)
            case storage.RestoreBackup():
                if self._restoring is not None:
                    raise Busy("another backup is being restored")
                self._restoring = self.home.restore(Path(message.path)), ticket
            case storage.Thaw():
                backups.clear_scratch(self.home.folder, message.name)
            case _:
                answer = self._read(message) or self._write(message)
                yield from [reply(ticket, answer)] if answer else super().handle(message, ticket)

    def has_work(self) -> bool:
        return self._restoring is not None

    def work(self) -> Iterator[Send]:
        """Unpacks a little more of a backup. Until it is all there, the home serves as it did."""
        assert self._restoring is not None
        (steps, ticket), until = self._restoring, time.monotonic() + _UNIT_SECONDS
        answer: Message = Done()
        try:
            for _ in steps:
                if time.monotonic() > until:
                    yield reply(ticket, Working())
                    return
        except Exception as error:  # whoever asked is told, whatever it is
            answer = failure(error)
        self._restoring = None
        yield reply(ticket, answer)

    def report(self) -> dict[str, Any]:
        return {"warnings": list(self.home.notices)}

    def _read(self, message: Message) -> Message | None:
        home = self.home
        match message:
            case FetchGate():
                return self._gate(message)
            case ReadBlock():
                state = self._state(message.adapter, message.block)
                return Weights(spec=state.spec, values=state.weights)
            case runs.ListCheckpoints(adapter=name):
                return runs.Checkpoints(notes=home.peek(name).checkpoints.notes() if home.has(name) else {})
            case storage.Freeze():
                return storage.Frozen(folder=str(backups.freeze(home.folder, home.database.sql)))
            case storage.ListAdapters():
                return storage.Adapters(adapters=[home.peek(name).info() for name in home.names()])
            case storage.ListLessons(adapter=name):
                return storage.Lessons(
                    lessons=home.adapter(name).lessons.find(message) if home.has(name) else []
                )
            case storage.ListVersions(adapter=name):
                return storage.Versions(versions=home.adapter(name).history.all() if home.has(name) else [])
            case storage.ListEntries(adapter=name) if not home.has(name):
                return storage.Entries(version=0, entries=[])
            case storage.ListEntries(adapter=name):
                adapter = home.adapter(name)
                entries = adapter.entries
                return storage.Entries(
                    version=adapter.version, entries=entries.find(message), origin=entries.origin
                )
            case storage.ListStudied(adapter=name):
                return storage.Studied(
                    examples=self._studied(name, message.lessons) if home.has(name) else {}
                )
        return None

    def _write(self, message: Message) -> Message | None:
        home = self.home
        match message:
            case storage.RecordLessons():
                return home.record(message.adapter, message.drafts)
            case storage.Import():
                return learning.set_origin(home.create(message.adapter), message.state, "import", 0)
            case Snapshot(commit=CommitOrigin(adapter=name)):
                return learning.set_origin(home.create(name), message.state, "train", message.steps_taken)
            case Snapshot(commit=Commit() as commit):
                changed = learning.commit(home.adapter(commit.adapter), commit, message)
                home.database.keep_reserve()
                return changed
            case Snapshot(commit=CommitStudy() as study):
                return learning.commit_study(home.adapter(study.adapter), study, message)
            case storage.GiveUpStudy():
                return learning.give_up_study(home.adapter(message.adapter), message.lesson)
            case storage.Refine():
                return learning.refine(home.adapter(message.adapter), message)
            case storage.Retract():
                return forgetting.retract(home.adapter(message.adapter), message.lessons)
            case StoreVectors():
                with home.database.transaction():
                    cues.replace_vectors(home.database.sql, message.stored)
                return Done()
            case runs.CheckpointState(save=save):
                home.create(save.adapter).checkpoints.save(message)
                return home.adapter(save.adapter).changed()
            case storage.Mark():
                return learning.mark(home.adapter(message.adapter), message)
            case storage.Forget():
                changed = forgetting.forget(home.adapter(message.adapter), message.lesson, message.purge)
                return self._scrubbed(changed) if message.purge else changed
            case storage.Rollback(adapter=name, version=version):
                adapter = home.adapter(name)
                if adapter.version != message.base:
                    raise Conflict(f"adapter {name} has moved on to version {adapter.version}")
                return restoring.undo(adapter) if version is None else restoring.rollback(adapter, version)
            case storage.Reset(adapter=name):
                adapter = home.adapter(name)
                return (
                    self._scrubbed(forgetting.erase_all(adapter))
                    if message.purge
                    else restoring.reset(adapter)
                )
            case storage.Configure():
                adapter = home.create(message.adapter)
                with adapter.change():
                    for setting, value in message.settings.items():
                        adapter.set(**{setting: value})
                return adapter.changed()
            case storage.Recover():
                return home.adapter(message.adapter).changed()
            case storage.Audit():
                done = home.audit(message.adapter)
                return storage.Audited(adapter=home.adapter(message.adapter).info(), done=done)
            case storage.CopyAdapter():
                return home.copy(message.source, message.adapter)
            case storage.DeleteAdapter():
                home.delete(message.adapter)
                return Done()
        return None

    def _gate(self, fetch: FetchGate) -> GateContents:
        try:
            return serving.gate_contents(self.home.peek(fetch.adapter), fetch)
        except NotFound as error:
            raise Unavailable(f"the adapter changed under the request: {error}") from error

    def _studied(self, name: str, lessons: list[int]) -> dict[int, list[Example]]:
        adapter = self.home.adapter(name)
        return {
            lesson: adapter.blocks.examples(row["block"])
            for lesson in lessons
            for row in adapter.entries.holding([lesson], "study")
        }

    def _state(self, adapter: str, block: str) -> BlockState:
        return self.home.peek(adapter).blocks.read(block)

    def _scrubbed(self, changed: storage.Changed) -> storage.Changed:
        self.home.scrub()
        return changed
