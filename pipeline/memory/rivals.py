"""The lessons that a new sentence may contradict or ask to forget, and how likely each is."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from afterturn.pipeline.link.ledger import Ledger
from afterturn.pipeline.link.link import Link
from afterturn.pipeline.memory.faithful import located
from afterturn.pipeline.memory.rewriting import LONGEST
from afterturn.pipeline.text.languages import language_of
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
    # It was the whole passage that was compared.
    in_passage: bool = False
    # The new value is in another sentence of the passage, which will make the change.
    elsewhere: bool = False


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
        request = Compare(pairs=await asyncio.to_thread(lambda: list(map(_with_language, pairs))))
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

    async def of(
        self, text: str, candidates: Sequence[tuple[Lesson, bool]], passage: str | None = None
    ) -> list[Rival]:
        """The likeliest first. "We've moved! Hello from York." is a change only as a passage."""
        short = [
            (each, note_of(each), adjacent) for each, adjacent in candidates if len(note_of(each)) <= LONGEST
        ]
        pairs = [
            Pair(
                new=passage if passage and (each.said or old) not in passage else text,
                old=old,
                adjacent=adjacent,
            )
            for each, old, adjacent in short
        ]
        found = zip(short, pairs, await self.compare(pairs), strict=True)
        rivals = [_rival(each, text, pair, clash) for (each, *_), pair, clash in found]
        return sorted(rivals, key=lambda each: (-round(each.clash.score, 2), -each.lesson.id))

    async def _route(self, adapter: str, text: str, neighbours: int) -> Routed:
        if not (version := self._ledger.info(adapter).version):
            return Routed(lesson=None, nearest=[])
        messages = [Turn(role="user", content=text)]
        route = Route(adapter=adapter, version=version, messages=messages, neighbours=neighbours)
        return await self._link.ask([await self._link.replica()], route, Routed)


def _with_language(pair: Pair) -> Pair:
    return pair.model_copy(update={"english": language_of(f"{pair.old} {pair.new}") == "en"})


def _rival(lesson: Lesson, text: str, pair: Pair, clash: Clash) -> Rival:
    """With the new value's place in the sentence, not in the passage."""
    start = pair.new.index(text)
    first, last = (each - start for each in clash.new or (start, start))
    elsewhere = not 0 <= first < len(text)
    new = (first, min(last, len(text))) if clash.new and not elsewhere else None
    clash = located(clash.model_copy(update={"new": new}), text, pair.old)
    return Rival(lesson, pair.old, pair.adjacent, clash, pair.new != text, elsewhere)
