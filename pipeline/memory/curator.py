"""What a user can do to an adapter: teach it, look at it, correct it and take things back."""

import asyncio
from collections.abc import Sequence

from afterturn.pipeline.link.ledger import Ledger
from afterturn.pipeline.link.link import Link
from afterturn.pipeline.memory.drafts import drafts_of
from afterturn.schemas.api import LessonBody
from afterturn.schemas.config import Config
from afterturn.schemas.errors import Conflict
from afterturn.schemas.lessons import Draft
from afterturn.schemas.messages import storage
from afterturn.schemas.messages.control import CHECKPOINT, OPTIMIZER, Done
from afterturn.schemas.messages.serving import Erase
from afterturn.schemas.messages.storage import Changed
from afterturn.schemas.versions import Version

# The causes of a version that a rollback may overtake: a repeat of the request is none of them.
_COACHED = ("learn", "study", "repair", "rebuild", "recovery")


class Curator:
    def __init__(self, link: Link, ledger: Ledger, config: Config) -> None:
        # Calls that have been accepted and whose lessons the ledger does not show yet.
        self.recording = 0
        self._link = link
        self._ledger = ledger
        self._limits = config.limits

    async def teach(self, adapter: str, lessons: Sequence[LessonBody]) -> Changed:
        return await self.record(
            adapter, await asyncio.to_thread(drafts_of, lessons, self._limits.lesson_characters)
        )

    async def record(self, adapter: str, drafts: list[Draft]) -> Changed:
        self.recording += 1
        try:
            return await self._link.store(storage.RecordLessons(adapter=adapter, drafts=drafts), Changed)
        finally:
            self.recording -= 1

    async def versions(self, adapter: str) -> list[Version]:
        return (await self._link.store(storage.ListVersions(adapter=adapter), storage.Versions)).versions

    async def forget(self, adapter: str, lesson: int, purge: bool) -> Changed:
        changed = await self._link.store(storage.Forget(adapter=adapter, lesson=lesson, purge=purge), Changed)
        if purge:
            self._erase_caches()
        return changed

    async def rollback(self, adapter: str, version: int | None) -> Changed:
        """With no version, an undo."""
        while True:
            base = self._ledger.info(adapter).version
            try:
                return await self._link.store(
                    storage.Rollback(adapter=adapter, version=version, base=base), Changed
                )
            except Conflict:
                since = [each for each in await self.versions(adapter) if each.version > base]
                if not since or any(each.cause not in _COACHED for each in since):
                    raise
                await self._ledger.refresh()

    async def reset(self, adapter: str, purge: bool) -> Changed:
        if adapter not in self._ledger.adapters:
            return Changed(adapter=self._ledger.info(adapter))
        changed = await self._link.store(storage.Reset(adapter=adapter, purge=purge), Changed)
        if purge:
            self._erase_caches()
        return changed

    async def configure(self, adapter: str, learn_from_turns: bool | None) -> Changed:
        return await self._link.store(
            storage.Configure(adapter=adapter, settings={"learn_from_turns": learn_from_turns}), Changed
        )

    async def copy(self, source: str, adapter: str) -> Changed:
        return await self._link.ask(
            [CHECKPOINT], storage.CopyAdapter(source=source, adapter=adapter), Changed
        )

    async def delete(self, adapter: str) -> None:
        await self._link.ask([CHECKPOINT], storage.DeleteAdapter(adapter=adapter), Done)
        self._ledger.drop(adapter)
        self._erase_caches()

    def _erase_caches(self) -> None:
        for actor in (*self._link.roster.replicas, OPTIMIZER):
            self._link.tell(actor, Erase())
