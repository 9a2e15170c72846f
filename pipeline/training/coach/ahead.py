"""Trains a file's next lessons beside the one whose turn it is, so that their steps share passes.

Only training runs ahead. Each lesson is still planned, verified and committed in its own turn, and
takes over its candidate only if it and its plan have stayed the same.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from afterturn.pipeline.link.link import Link
from afterturn.pipeline.training.coach.transaction import Plan, Trial
from afterturn.schemas.errors import Unavailable
from afterturn.schemas.lessons import Lesson
from afterturn.schemas.messages.storage import Lessons, ListLessons

_AT_ONCE = 8
# Characters of a lesson. A longer one fills a pass by itself.
_SHORT = 200
# A candidate that no turn has come for is ended after this long.
_KEPT_SECONDS = 20.0


@dataclass
class _Line:
    """One adapter's candidates. They take steps only in its turns, so other adapters do not wait for them."""

    trials: dict[int, tuple[Trial, asyncio.Task[None]]] = field(default_factory=dict)
    in_turn: asyncio.Event = field(default_factory=asyncio.Event)
    expiry: asyncio.TimerHandle | None = None
    # After a crash, lessons up to this one train alone, so that the next crash has one cause.
    alone_until: int = 0

    def drop(self, lesson: int) -> None:
        trial, task = self.trials.pop(lesson)
        if not task.cancel() and not task.cancelled():
            task.exception()  # it will be met again in the lesson's own turn
        trial.attempt.end()

    def clear(self) -> None:
        for lesson in list(self.trials):
            self.drop(lesson)


class Ahead:
    def __init__(self, link: Link, begin: Callable[[Plan], Trial]) -> None:
        self._link = link
        self._begin = begin
        self._lines: dict[str, _Line] = {}

    @asynccontextmanager
    async def turn(self, plan: Plan, lesson: Lesson) -> AsyncIterator[Trial | None]:
        """Gives the lesson's trial, if that was begun ahead. `plan` is for a new block of its own."""
        line = self._lines.setdefault(lesson.adapter, _Line())
        if line.expiry:
            line.expiry.cancel()
        line.in_turn.set()
        try:
            await self._top_up(line, plan, lesson)
            trial = None
            if lesson.id in line.trials:
                trial, task = line.trials[lesson.id]
                await asyncio.wait([task])
                if isinstance(error := task.exception(), Unavailable):
                    raise error
                trial = None if error else trial
            yield trial
        except Unavailable:
            line.alone_until = max([line.alone_until, *line.trials])
            line.clear()
            raise
        except asyncio.CancelledError:
            line.clear()
            raise
        finally:
            line.in_turn.clear()
            if lesson.id in line.trials:
                line.drop(lesson.id)
            if line.trials:
                line.expiry = asyncio.get_running_loop().call_later(_KEPT_SECONDS, line.clear)
            elif line.alone_until < lesson.id:
                del self._lines[lesson.adapter]

    async def _top_up(self, line: _Line, plan: Plan, lesson: Lesson) -> None:
        query = ListLessons(adapter=lesson.adapter, statuses=["pending"], limit=_AT_ONCE, urgent_first=True)
        pending = (await self._link.store(query, Lessons)).lessons if lesson.id > line.alone_until else []
        alike = {each.id: replace(plan, new=each) for each in (*pending, lesson) if _alike(each, lesson)}
        for number, (trial, _) in list(line.trials.items()):
            if number not in alike or not trial.plan.trains_like(alike[number]):
                line.drop(number)
        for number in alike.keys() - line.trials.keys() - {lesson.id}:
            trial = self._begin(alike[number])
            line.trials[number] = trial, asyncio.ensure_future(trial.train(line.in_turn))


def _alike(one: Lesson, other: Lesson) -> bool:
    """Of one file, and as far on: a statement that is yet to be rewritten would be trained in vain."""
    fields = ("batch", "kind", "form", "refined", "version")
    short = not one.messages and len(one.answer or one.statement or "") <= _SHORT
    return short and all(getattr(one, name) == getattr(other, name) for name in fields)
