"""Takes all of `messages.storage`, and the other messages that read or write the home.

Answers whoever asked, or sends Restore and Publish on to the optimizer.
"""

from collections.abc import Iterator
from typing import Any

from afterturn.actors.checkpoint import forgetting, learning, restoring
from afterturn.actors.checkpoint.home import Home
from afterturn.actors.runtime.service import Send, Service, reply
from afterturn.schemas.briefing import Briefing
from afterturn.schemas.errors import Conflict, NotFound, Unavailable
from afterturn.schemas.messages import runs, storage
from afterturn.schemas.messages.control import OPTIMIZER, Done
from afterturn.schemas.messages.serving import FetchBlock, FetchGate, GateContents, Publish
from afterturn.schemas.messages.training import Begin, Commit, CommitOrigin, Restore, Snapshot
from afterturn.schemas.messages.weights import ReadBlock, Weights
from afterturn.schemas.versions import BlockState, Entry
from afterturn.schemas.wire import Message, Ticket


class CheckpointService(Service):
    def __init__(self, briefing: Briefing) -> None:
        self.home = Home(briefing)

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
            case _:
                answer = self._read(message) or self._write(message)
                yield from [reply(ticket, answer)] if answer else super().handle(message, ticket)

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
                served = home.adapter(name).served
                entries = [entry for entry in served.entries if _matches(entry, message)]
                return storage.Entries(version=served.version, entries=entries, origin=served.origin)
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
                    adapter.set(learn_from_turns=message.settings["learn_from_turns"])
                return adapter.changed()
            case storage.Recover():
                return home.adapter(message.adapter, recheck=message.again).changed()
            case storage.CopyAdapter():
                return home.copy(message.source, message.adapter)
            case storage.DeleteAdapter():
                home.delete(message.adapter)
                return Done()
        return None

    def _gate(self, fetch: FetchGate) -> GateContents:
        try:
            adapter = self.home.peek(fetch.adapter)
            manifest = adapter.manifest(fetch.version)
        except NotFound as error:
            raise Unavailable(f"the adapter changed under the request: {error}") from error
        unknown = {entry.block for entry in manifest.entries} - set(fetch.known_blocks)
        cards = {block: adapter.history.read_block(block)[1] for block in unknown}
        return GateContents(
            adapter=fetch.adapter,
            version=fetch.version,
            entries=manifest.entries,
            cards=cards,
            origin=manifest.origin.block if manifest.origin else None,
        )

    def _state(self, adapter: str, block: str) -> BlockState:
        return self.home.peek(adapter).history.read_block(block)[0]

    def _scrubbed(self, changed: storage.Changed) -> storage.Changed:
        self.home.database.scrub()
        return changed


def _matches(entry: Entry, query: storage.ListEntries) -> bool:
    return (
        (query.holding is None or query.holding in entry.lessons)
        and query.stale in (None, entry.stale)
        and query.always in (None, entry.always)
        and query.shared in (None, len(entry.trained) > 1)
        and (query.fewer_than is None or len(entry.trained) < query.fewer_than)
        and query.shape in (None, entry.shape)
    )
