"""Idle checks of blocks that several lessons share. A block with one lesson never changes."""

from afterturn.pipeline.link.ledger import Ledger
from afterturn.pipeline.link.link import Link
from afterturn.pipeline.training.coach.planner import frozen_adapter
from afterturn.pipeline.training.examples import expand
from afterturn.schemas.messages.storage import Changed, Entries, ListEntries, ListLessons, Mark
from afterturn.schemas.messages.training import Sweep, Verdict

_LESSONS_AT_ONCE = 4
# Repairs can undo one another in a block that is too small, and must not go on for ever.
_MAX_SLIPS = 4
_FULL = "the adapter is full: this lesson slipped again after each repair; raise lora.rank or lora.layers"


class Sweeper:
    def __init__(self, link: Link, ledger: Ledger) -> None:
        self._link = link
        self._ledger = ledger
        self._swept_version: dict[str, int] = {}
        self._checked: dict[str, set[tuple[str, int]]] = {}
        self._slips: dict[str, dict[int, int]] = {}

    def due(self) -> list[str]:
        shared = (info for info in self._ledger.adapters.values() if info.shared_blocks)
        return [info.name for info in shared if self._swept_version.get(info.name) != info.version]

    def note_new_lesson(self, name: str) -> None:
        """A new lesson may fairly push old ones out, so their count starts again."""
        self._slips.pop(name, None)

    async def run(self, name: str) -> None:
        served = await self._link.store(ListEntries(adapter=name, shared=True), Entries)
        held = {(entry.block, lesson) for entry in served.entries for lesson in entry.lessons}
        checked = self._checked[name] = self._checked.get(name, set()) & held
        if checked == held:
            self._swept_version[name] = served.version
            return
        block = min(held - checked)[0]
        ids = sorted(lesson for each, lesson in held - checked if each == block)[:_LESSONS_AT_ONCE]
        lessons = await self._ledger.lessons(ListLessons(adapter=name, ids=ids, statuses=["learned"]))
        sweep = Sweep(
            frozen_adapter=frozen_adapter(name, served),
            block=block,
            examples=[expand(lesson).examples[0] for lesson in lessons],
        )
        verdict = await self._link.ask([await self._link.replica()], sweep, Verdict)
        checked.update((block, lesson) for lesson in ids)
        for lesson, score in zip(lessons, verdict.scores, strict=True):
            if not score.right and self._ledger.info(name).version == served.version:
                await self._slipped(name, lesson.id)

    async def _slipped(self, name: str, lesson: int) -> None:
        slips = self._slips.setdefault(name, {})
        slips[lesson] = slips.get(lesson, 0) + 1
        mark = Mark(adapter=name, lessons=[lesson], status="pending")
        if slips[lesson] > _MAX_SLIPS:
            mark = Mark(adapter=name, lessons=[lesson], status="failed", error=_FULL)
        await self._link.store(mark, Changed)
