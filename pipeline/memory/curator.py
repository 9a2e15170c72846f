"""What a user can do to an adapter: teach it, look at it, correct it and take things back."""

import asyncio
from collections.abc import Callable, Sequence

from afterturn.pipeline.link.ledger import Ledger
from afterturn.pipeline.link.link import Link
from afterturn.pipeline.memory.drafts import drafts_of
from afterturn.schemas.api import LessonBody
from afterturn.schemas.config import Config
from afterturn.schemas.errors import Conflict, InvalidInput, NotFound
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
        # Whoever keeps an adapter's words in memory is told when some of them are purged.
        self.on_erase: list[Callable[[str], None]] = []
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

    async def edit(self, adapter: str, lesson: int, text: LessonBody) -> Changed:
        """The new text is a lesson of its own, which supersedes the old one once it is learned."""
        if not (found := await self._ledger.lessons(storage.ListLessons(adapter=adapter, ids=[lesson]))):
            raise NotFound(f"adapter {adapter} has no lesson {lesson}")
        old = found[0]
        if old.status not in ("pending", "learned", "failed"):
            raise Conflict(
                f"lesson {lesson} is {old.status}, so there is nothing to edit: teach the new text"
            )
        if old.kind == "example":
            raise InvalidInput(
                f"lesson {lesson} is feedback on a reply: forget it, and give the feedback again"
            )
        first, *rest = await asyncio.to_thread(drafts_of, [text], self._limits.lesson_characters)
        kept = {"corrects": lesson, "speaker": old.speaker} | ({"kind": old.kind} if first.statement else {})
        return await self.record(adapter, [first.model_copy(update=kept), *rest])

    async def retract(self, adapter: str, lessons: Sequence[int]) -> Changed:
        return await self._link.store(storage.Retract(adapter=adapter, lessons=list(lessons)), Changed)

    async def versions(self, adapter: str) -> list[Version]:
        return (await self._link.store(storage.ListVersions(adapter=adapter), storage.Versions)).versions

    async def forget(self, adapter: str, lesson: int, purge: bool) -> Changed:
        changed = await self._link.store(storage.Forget(adapter=adapter, lesson=lesson, purge=purge), Changed)
        if purge:
            self._erase_caches(adapter)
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
            self._erase_caches(adapter)
        return changed

    async def configure(self, adapter: str, **settings: bool | None) -> Changed:
        return await self._link.store(
            storage.Configure.model_validate({"adapter": adapter, "settings": settings}), Changed
        )

    async def copy(self, source: str, adapter: str) -> Changed:
        return await self._link.ask(
            [CHECKPOINT], storage.CopyAdapter(source=source, adapter=adapter), Changed
        )

    async def delete(self, adapter: str) -> None:
        await self._link.ask([CHECKPOINT], storage.DeleteAdapter(adapter=adapter), Done)
        self._ledger.drop(adapter)
        self._erase_caches(adapter)

    async def restore(self, path: str) -> None:
        await self._link.ask([CHECKPOINT], storage.RestoreBackup(path=path), Done)
        for name in self._ledger.adapters:
            self._ledger.on_taken_back(name, None)
            self._erase_caches(name)
        self._ledger.stalled.clear()
        await self._ledger.refresh(check_files=True)

    def _erase_caches(self, adapter: str) -> None:
        for erase in self.on_erase:
            erase(adapter)
        for actor in (*self._link.roster.replicas, OPTIMIZER):
            self._link.tell(actor, Erase(adapter=adapter))
