"""What one adapter needs next, who does it, and what a failure means."""

import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Protocol

from afterturn.pipeline.link.ledger import Ledger
from afterturn.pipeline.link.link import ActorLost, Link
from afterturn.pipeline.link.metrics import Metrics
from afterturn.pipeline.training.coach.transaction import Overruled
from afterturn.schemas.errors import AfterturnError, Conflict, Damaged, NotFound, StorageError, Unavailable
from afterturn.schemas.lessons import Lesson, LessonKind
from afterturn.schemas.messages.storage import Changed, Entries, ListEntries, ListLessons, Mark
from afterturn.schemas.versions import Entry, Role

# Deaths of one actor while it has one lesson in hand, after which the lesson is held to be the cause.
_MAX_CRASHES = 4
# After a new origin, old lessons get one turn for so many new ones.
_LESSONS_PER_REBUILD = 4


class Learner(Protocol):
    async def learn(self, lesson: Lesson) -> None: ...


class Rebuilder(Protocol):
    async def rebuild(self, adapter: str, entry: Entry, /) -> None: ...


class Agenda:
    def __init__(self, link: Link, ledger: Ledger, metrics: Metrics) -> None:
        self.learners: dict[LessonKind, Learner] = {}
        self.rebuilders: dict[Role, Rebuilder] = {}
        # Each sees a lesson before its learner does, and returns True if it changed it.
        self.before_learning: list[Callable[[Lesson], Awaitable[bool]]] = []
        self.crashes: dict[str, Counter[tuple[str, int]]] = {}
        self._link = link
        self._ledger = ledger
        self._metrics = metrics
        self._overtaken: Counter[str] = Counter()

    async def work_on(self, name: str, hold: Callable[[Sequence[int]], None]) -> None:
        """One lesson or rebuild. `hold` is told which lessons that is for."""
        stale = await self._stale(name)
        query = ListLessons(adapter=name, statuses=["pending"], limit=1, urgent_first=True)
        pending = [] if stale and self._goes_first(name, stale) else await self._ledger.lessons(query)
        if pending:
            self._overtaken[name] += stale is not None
            ids, work = [pending[0].id], partial(self._learn, pending[0])
        elif stale:
            del self._overtaken[name]
            ids, work = stale.lessons, partial(self.rebuilders[stale.role].rebuild, name, stale)
        else:
            await self._ledger.refresh()
            return
        hold(ids)
        try:
            await work()
        except ActorLost as lost:
            crashes = self.crashes.setdefault(name, Counter())
            crashes[lost.actor, ids[0]] += 1
            if crashes[lost.actor, ids[0]] < _MAX_CRASHES:
                raise
            await self._fail(
                name, ids, f"the {lost.actor} actor crashed {_MAX_CRASHES} times while it was learned"
            )
        except (Unavailable, Conflict, NotFound, Damaged):
            raise
        except Overruled as overruled:
            mark = Mark(adapter=name, lessons=ids[:1], status="superseded", superseded_by=overruled.by)
            await self._link.store(mark, Changed)
        except AfterturnError as error:
            if not pending and isinstance(error, StorageError):  # these were learned, and wait for room
                raise
            await self._fail(name, ids, str(error))
        self.crashes.pop(name, None)

    async def _stale(self, name: str) -> Entry | None:
        if not self._ledger.info(name).stale_blocks:
            return None
        found = await self._link.store(ListEntries(adapter=name, stale=True, role=None, limit=1), Entries)
        return found.entries[0] if found.entries else None

    def _goes_first(self, name: str, stale: Entry) -> bool:
        """A forgotten lesson leaves the weights at once, and nothing is built on a stale block."""
        return stale.trained != stale.lessons or stale.always or self._overtaken[name] >= _LESSONS_PER_REBUILD

    async def _learn(self, lesson: Lesson) -> None:
        for hook in self.before_learning:
            if await hook(lesson):
                return
        await self.learners[lesson.kind].learn(lesson)
        if lesson.version is None:
            self._metrics.record("lessons", label="learned")
            self._metrics.record("learn_seconds", time.time() - lesson.created)

    async def _fail(self, name: str, ids: list[int], reason: str) -> None:
        await self._link.store(Mark(adapter=name, lessons=ids, status="failed", error=reason), Changed)
        self._metrics.record("lessons", len(ids), "failed")
