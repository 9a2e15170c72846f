"""Whether each habit is working: the running share of a job's replies that were right.

It is read from the lessons, so it outlasts a restart, and what is undone or forgotten leaves it.
"""

import asyncio
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

from afterturn.pipeline.link.ledger import Ledger
from afterturn.pipeline.link.metrics import Metrics
from afterturn.schemas.errors import AfterturnError
from afterturn.schemas.habits import Habit, system_of
from afterturn.schemas.lessons import Lesson
from afterturn.schemas.messages.storage import ListLessons
from afterturn.schemas.versions import AdapterInfo

_RUNNING, _OUTCOMES, _LESSONS = 32, 200, 1000
_SYSTEM_CHARACTERS = 60
_READ_SECONDS = 0.5


@dataclass
class _Tally:
    # How many of the adapter's lessons there were in all, and how many had been taken back.
    counts: tuple[int, int, int] = (0, 0, 0)
    newest: int = 0
    systems: dict[str, str] = field(default_factory=dict)
    outcomes: dict[str, deque[bool]] = field(default_factory=dict)

    def add(self, lesson: Lesson) -> None:
        self.newest = lesson.id
        if feedback := lesson.feedback:
            system = " ".join(turn.content for turn in system_of(lesson.messages or []))
            self.systems[feedback.job] = " ".join(system.split())[:_SYSTEM_CHARACTERS]
            outcomes = self.outcomes.setdefault(feedback.job, deque(maxlen=_OUTCOMES))
            outcomes.extend([] if feedback.right is None else [feedback.right])

    def habits(self) -> list[Habit]:
        return [
            Habit(
                job=job,
                system=self.systems[job],
                judged=len(outcomes),
                right=sum(outcomes),
                outcomes=list(outcomes),
                share=sum(list(outcomes)[-_RUNNING:]) / max(min(len(outcomes), _RUNNING), 1),
            )
            for job, outcomes in self.outcomes.items()
        ]


class Progress:
    def __init__(self, ledger: Ledger, metrics: Metrics) -> None:
        self._ledger = ledger
        self._metrics = metrics
        self._tallies: dict[str, _Tally] = {}
        self._reading = asyncio.Lock()

    async def of(self, name: str) -> list[Habit]:
        async with self._reading:
            await self._read(name)
        return self._tallies[name].habits() if name in self._tallies else []

    async def of_all(self) -> dict[str, list[Habit]]:
        """Never waits long for the checkpoint actor: what cannot be read now is given as it last was."""
        with suppress(AfterturnError, TimeoutError):
            async with asyncio.timeout(_READ_SECONDS), self._reading:
                for name in {*self._ledger.adapters, *self._tallies}:
                    await self._read(name)
        habits = {name: tally.habits() for name, tally in self._tallies.items() if tally.outcomes}
        shares = {f"{name}/{each.job}": each.share for name in habits for each in habits[name] if each.judged}
        for job, share in shares.items():
            self._metrics.record("habit_accuracy", share, job)
        return habits

    async def _read(self, name: str) -> None:
        counts, tally = _counts(self._ledger.info(name)), self._tallies.get(name, _Tally())
        if not counts[0]:
            self._tallies.pop(name, None)
        elif counts != tally.counts:
            only_added = counts[0] > tally.counts[0] and counts[1:] == tally.counts[1:]
            query = ListLessons(
                adapter=name,
                lesson_kinds=["example"],
                statuses=["pending", "learned", "failed", "superseded"],
            )
            if only_added and tally.newest and counts[0] - tally.counts[0] < _LESSONS:
                lessons = await self._ledger.lessons(query.model_copy(update={"after": tally.newest}))
            else:
                newest = query.model_copy(update={"newest_first": True, "limit": _LESSONS})
                lessons, tally = (await self._ledger.lessons(newest))[::-1], _Tally()
            for lesson in lessons:
                tally.add(lesson)
            tally.counts, self._tallies[name] = counts, tally


def _counts(info: AdapterInfo) -> tuple[int, int, int]:
    return sum(info.lessons.values()), info.lessons.get("undone", 0), info.lessons.get("forgotten", 0)
