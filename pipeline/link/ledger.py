"""The launcher's view of the home. It holds nothing that the checkpoint actor could not give back."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from afterturn.pipeline.link.events import Events
from afterturn.pipeline.link.link import Link
from afterturn.schemas.errors import AfterturnError
from afterturn.schemas.events import Event
from afterturn.schemas.lessons import Lesson
from afterturn.schemas.messages.control import CHECKPOINT
from afterturn.schemas.messages.storage import Adapters, Changed, Lessons, ListAdapters, ListLessons, Recover
from afterturn.schemas.versions import AdapterInfo


class Ledger:
    def __init__(self, link: Link, events: Events) -> None:
        self.adapters: dict[str, AdapterInfo] = {}
        # Why an adapter's work cannot even be marked as failed, as on a disk with no room at all.
        self.stalled: dict[str, AfterturnError] = {}
        # The checkpoint actor may have died between a commit and its answer.
        self.outdated = False
        # Told of lessons that are undone or forgotten. None is all of the adapter's.
        self.on_taken_back: Callable[[str, Sequence[int] | None], None] = lambda name, lessons: None
        self._link = link
        self._events = events
        self._change = asyncio.Event()
        link.on_changed, link.on_listed, link.on_birth = self._note, self._note_all, self._note_birth

    def info(self, name: str) -> AdapterInfo:
        return self.adapters.get(name) or AdapterInfo(name=name)

    def due(self) -> list[str]:
        """The adapters that have work for the coach."""
        return [
            name for name, info in self.adapters.items() if info.lessons.get("pending") or info.stale_blocks
        ]

    async def refresh(self, check_files: bool = False) -> None:
        self.outdated = False
        try:
            await self._link.store(ListAdapters(), Adapters)
        except AfterturnError:
            self.outdated = True
            raise
        for name in list(self.adapters) if check_files else []:
            await self._link.store(Recover(adapter=name), Changed)
        self.wake()

    def stall(self, name: str, error: AfterturnError) -> None:
        """Until something is next written for that adapter, whoever waits for it gets this error."""
        self.stalled[name] = error
        self.wake()

    def drop(self, name: str) -> None:
        self.stalled.pop(name, None)
        self.adapters.pop(name, None)
        self.on_taken_back(name, None)
        self.wake()

    def wake(self) -> None:
        self._change.set()
        self._change = asyncio.Event()

    async def next_change(self, seconds: float | None = None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._change.wait()

    async def settle(self, name: str, ids: Sequence[int] | None, seconds: float | None) -> bool:
        """Waits for these lessons and those that their rewriting adds or, with none named, for all work."""
        deadline = None if seconds is None else time.monotonic() + seconds
        waiting = None if ids is None else list(ids)
        while True:
            change = self._change
            if waiting is not None:
                # They are learned in order, so the others need no look until the last is done.
                waiting = (
                    waiting if await self._pending(name, waiting[-1:]) else await self._pending(name, waiting)
                )
                if not waiting and ids:
                    parts = ListLessons(adapter=name, part_of=list(ids), statuses=["pending"])
                    waiting = [each.id for each in await self.lessons(parts)]
            if name not in self.due() if waiting is None else not waiting:
                return True
            if name in self.stalled:
                raise self.stalled[name]
            if deadline is not None and time.monotonic() >= deadline:
                return False
            if change is self._change:
                await self.next_change(None if deadline is None else deadline - time.monotonic())

    async def lessons(self, query: ListLessons) -> list[Lesson]:
        return (await self._link.store(query, Lessons)).lessons

    async def _pending(self, name: str, ids: list[int]) -> list[int]:
        return [
            each.id for each in await self.lessons(ListLessons(adapter=name, ids=ids, statuses=["pending"]))
        ]

    def _note(self, changed: Changed) -> None:
        info, before = changed.adapter, self.info(changed.adapter.name)
        self.adapters[info.name] = info
        self.stalled.pop(info.name, None)
        if set(info.lessons) == {"forgotten"} and info.lessons != before.lessons:
            self.on_taken_back(info.name, None)
        elif gone := [each.id for each in changed.lessons if each.status in ("undone", "forgotten")]:
            self.on_taken_back(info.name, gone)
        if info.version != before.version:
            self._events.emit(Event(type="version_served", adapter=info.name, version=info.version))
        for lesson in changed.lessons:
            # A lesson that was taught again is listed too, but nothing has happened to it.
            if lesson.status == "pending" or not changed.recorded:
                kind = "lesson_studied" if changed.studied else f"lesson_{lesson.status}"
                self._events.emit(Event(type=kind, adapter=info.name, version=info.version, lesson=lesson))
        self.wake()

    def _note_all(self, listed: Adapters) -> None:
        """Not left to `refresh`, which may wake only after a newer change has been noted."""
        self.adapters = {info.name: info for info in listed.adapters}

    def _note_birth(self, actor: str) -> None:
        if actor == CHECKPOINT:
            self.outdated = True
            self.wake()
