"""Where a lesson goes, what it supersedes, and which old lessons it puts at risk."""

from dataclasses import replace

from afterturn.pipeline.link.ledger import Ledger
from afterturn.pipeline.link.link import Link
from afterturn.pipeline.text.words import question_topic
from afterturn.pipeline.training.coach.transaction import Overruled, Plan
from afterturn.pipeline.training.examples import expand
from afterturn.schemas.config import Config
from afterturn.schemas.lessons import Lesson, Turn
from afterturn.schemas.lora import LoraSpec
from afterturn.schemas.messages.serving import Route, Routed
from afterturn.schemas.messages.storage import Entries, ListEntries, ListLessons
from afterturn.schemas.messages.training import FrozenAdapter
from afterturn.schemas.versions import Entry, VersionCause

_NEIGHBOURS = 16
# Characters. A longer answer starts in a larger block, as a first try that fails would take minutes.
_LONG_ANSWER = 800


def frozen_adapter(adapter: str, served: Entries) -> FrozenAdapter:
    return FrozenAdapter(adapter=adapter, origin=served.origin.block if served.origin else None)


def _asks_the_same(one: Lesson, other: Lesson) -> bool:
    """Format 1 made its topics in another way, so the questions themselves are compared."""
    if one.question and other.question:
        return one.speaker == other.speaker and question_topic(one.question) == question_topic(other.question)
    return bool(one.messages and other.messages and one.topic) and one.topic == other.topic


class Planner:
    def __init__(self, link: Link, ledger: Ledger, config: Config, spec: LoraSpec) -> None:
        self._link = link
        self._ledger = ledger
        self._config = config
        self._spec = spec

    async def for_lesson(self, lesson: Lesson) -> list[Plan]:
        """The plans to try, in order."""
        name, always = lesson.adapter, self._config.gate == "always"
        held = await self._link.store(ListEntries(adapter=name, holding=lesson.id), Entries)
        neighbours = await self._neighbours(lesson, held.version)
        supersedes = await self._superseded(lesson, neighbours)
        cause: VersionCause = "repair" if held.entries else "learn"
        fresh = Plan(
            frozen_adapter(name, held), held.version, cause, self._spec, always, lesson, supersedes=supersedes
        )
        entry = held.entries[0] if held.entries else await self._open_block(name, always)
        if entry is None:
            first = fresh.grown() if len(expand(lesson).cue.answer) > _LONG_ANSWER else fresh
            return [first, first.grown()]
        old = await self._at_risk(lesson, entry, [each.id for each in neighbours], supersedes)
        shared = replace(fresh, entry=entry, old=old, always=entry.always)
        return [shared] if always else [shared, fresh]

    async def for_rebuild(self, name: str) -> Plan | None:
        stale = await self._link.store(ListEntries(adapter=name, stale=True, limit=1), Entries)
        if not stale.entries:
            return None
        entry = stale.entries[0]
        old = await self._ledger.lessons(ListLessons(adapter=name, ids=entry.lessons))
        spec = self._spec.model_copy(update={"reach": "all" if entry.always else "reply"})
        return Plan(
            frozen_adapter(name, stale), stale.version, "rebuild", spec, entry.always, None, old, entry
        )

    async def _open_block(self, name: str, always: bool) -> Entry | None:
        room = self._config.lora.lessons_per_block
        if always:
            query = ListEntries(adapter=name, always=True)
        elif room > 1:
            query = ListEntries(
                adapter=name, always=False, stale=False, fewer_than=room, shape=self._spec.shape
            )
        else:
            return None
        entries = (await self._link.store(query, Entries)).entries
        return entries[-1] if entries else None

    async def _neighbours(self, lesson: Lesson, version: int) -> list[Lesson]:
        """The served lessons that are nearest in meaning, nearest first."""
        cue = expand(lesson).cue
        asked = [Turn(role="user", content=cue.statement or cue.questions[0])]
        route = Route(adapter=lesson.adapter, version=version, messages=asked, neighbours=_NEIGHBOURS)
        nearest = [
            each for each, _ in (await self._link.ask([await self._link.replica()], route, Routed)).nearest
        ]
        found = await self._ledger.lessons(ListLessons(adapter=lesson.adapter, ids=nearest))
        return sorted(found, key=lambda each: nearest.index(each.id))

    async def _superseded(self, lesson: Lesson, neighbours: list[Lesson]) -> list[int]:
        query = ListLessons(adapter=lesson.adapter, topic=lesson.topic, statuses=["pending", "learned"])
        others = {
            each.id: each
            for each in [*neighbours, *(await self._ledger.lessons(query) if lesson.topic else [])]
        }
        for other in others.values():
            if other.id > lesson.id and other.status == "learned" and _asks_the_same(other, lesson):
                raise Overruled(other.id)
        older = {each.id for each in others.values() if each.id < lesson.id and _asks_the_same(lesson, each)}
        return sorted(older | {*lesson.replaces, lesson.corrects or 0} - {0})

    async def _at_risk(
        self, lesson: Lesson, entry: Entry, nearest: list[int], gone: list[int]
    ) -> list[Lesson]:
        """A bounded number of the block's lessons: the nearest in meaning, and then the newest."""
        limit, members = self._config.learning.recheck, set(entry.lessons) - {lesson.id, *gone}
        close = [each for each in nearest if each in members][: limit // 2]
        chosen = list(dict.fromkeys([*close, *sorted(members, reverse=True)]))[:limit]
        return await self._ledger.lessons(ListLessons(adapter=lesson.adapter, ids=chosen))
