"""The lessons that a new sentence may contradict or ask to forget, and how likely each is."""

from collections.abc import Sequence
from dataclasses import dataclass

from afterturn.pipeline.link.ledger import Ledger
from afterturn.pipeline.link.link import Link
from afterturn.pipeline.memory.faithful import located
from afterturn.pipeline.memory.rewriting import LONGEST
from afterturn.schemas.lessons import Lesson, LessonKind, LessonStatus, Turn
from afterturn.schemas.messages.listening import Clash, Compare, Compared, Pair, SentenceKind, Sort, Sorted
from afterturn.schemas.messages.serving import Route, Routed
from afterturn.schemas.messages.storage import ListLessons
from afterturn.schemas.recall import note_of

_NEAREST, _NEWEST = 8, 24
_LIVE: list[LessonStatus] = ["pending", "learned"]


@dataclass(frozen=True)
class Rival:
    lesson: Lesson
    text: str
    # It was said, or was the answer, just before.
    adjacent: bool
    clash: Clash


class Rivals:
    def __init__(self, link: Link, ledger: Ledger) -> None:
        self._link = link
        self._ledger = ledger

    async def sort(self, *messages: Sequence[str]) -> list[list[SentenceKind]]:
        request = Sort(messages=list(map(list, messages)))
        return (
            (await self._link.ask([await self._link.replica()], request, Sorted)).messages if messages else []
        )

    async def compare(self, pairs: list[Pair]) -> list[Clash]:
        request = Compare(pairs=pairs)
        return (
            (await self._link.ask([await self._link.replica()], request, Compared)).clashes if pairs else []
        )

    async def near(
        self,
        adapter: str,
        text: str,
        kinds: list[LessonKind],
        context: Sequence[str] = (),
        recent: bool = True,
    ) -> list[tuple[Lesson, bool]]:
        """Lessons in force that are near in meaning, or in time, and whether each is adjacent."""
        nearest = [each for each, _ in (await self._route(adapter, text, _NEAREST)).nearest]
        behind = [(await self._route(adapter, each, 0)).lesson for each in context[-1:]]
        ids = [*nearest, *filter(None, behind)]
        query = ListLessons(adapter=adapter, statuses=_LIVE, lesson_kinds=kinds)
        found = await self._ledger.lessons(query.model_copy(update={"ids": ids})) if ids else []
        if recent:
            newest = await self._ledger.lessons(
                query.model_copy(update={"newest_first": True, "limit": _NEWEST})
            )
            # Recall knows neither what is pending, nor which preference is like which.
            unseen = [each for each in newest if each.status == "pending" or each.kind == "preference"]
            found += unseen[:_NEAREST] + [each for each in newest if each.said in context]
        # A question's lesson is the one that answered it. A statement's is its own, if it has one.
        told = any(each.said in context[-1:] for each in found)
        return [
            (each, each.said in context or (each.id in behind and not told))
            for each in {each.id: each for each in found if each.messages is None}.values()
        ]

    async def of(self, text: str, candidates: Sequence[tuple[Lesson, bool]]) -> list[Rival]:
        """The likeliest first."""
        short = [
            (each, note_of(each), adjacent) for each, adjacent in candidates if len(note_of(each)) <= LONGEST
        ]
        clashes = await self.compare(
            [Pair(new=text, old=old, adjacent=adjacent) for _, old, adjacent in short]
        )
        rivals = [
            Rival(*each, located(clash, text, each[1])) for each, clash in zip(short, clashes, strict=True)
        ]
        return sorted(rivals, key=lambda each: (-round(each.clash.score, 2), -each.lesson.id))

    async def _route(self, adapter: str, text: str, neighbours: int) -> Routed:
        if not (version := self._ledger.info(adapter).version):
            return Routed(lesson=None, nearest=[])
        messages = [Turn(role="user", content=text)]
        route = Route(adapter=adapter, version=version, messages=messages, neighbours=neighbours)
        return await self._link.ask([await self._link.replica()], route, Routed)
