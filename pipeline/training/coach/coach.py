"""Takes the adapters in turn, one lesson or rebuild each, and decides what a failure means."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Sequence

from afterturn.pipeline.link.ledger import Ledger
from afterturn.pipeline.link.link import ActorLost, Link
from afterturn.pipeline.link.metrics import Metrics
from afterturn.pipeline.training.coach.planner import Planner
from afterturn.pipeline.training.coach.sweeper import Sweeper
from afterturn.pipeline.training.coach.transaction import NotLearned, Overruled, Plan, Transaction
from afterturn.schemas.config import Config
from afterturn.schemas.errors import AfterturnError, Conflict, Damaged, NotFound, StorageError, Unavailable
from afterturn.schemas.lessons import Lesson
from afterturn.schemas.lora import LoraSpec
from afterturn.schemas.messages.serving import Erase
from afterturn.schemas.messages.storage import Changed, ListLessons, Mark, Recover

log = logging.getLogger(__name__)

# Deaths of one actor while it has one lesson in hand, after which the lesson is held to be the cause.
_MAX_CRASHES = 4
_RETRY_SECONDS = 0.2
_STALLED_SECONDS = 3.0
_IDLE_SECONDS = 0.5


class Coach:
    def __init__(self, link: Link, ledger: Ledger, metrics: Metrics, config: Config, spec: LoraSpec) -> None:
        self.transaction = Transaction(link, metrics, config)
        self._link = link
        self._ledger = ledger
        self._metrics = metrics
        self._planner = Planner(link, ledger, config, spec)
        self._sweeper = Sweeper(link, ledger)
        self._last_turn: dict[str, float] = {}
        self._crashes: dict[str, Counter[tuple[object, ...]]] = {}

    async def run(self) -> None:
        ledger = self._ledger
        while True:
            now = time.monotonic()
            resting = {
                name for name in ledger.stalled if now - self._last_turn.get(name, 0) < _STALLED_SECONDS
            }
            due = [name for name in ledger.due() if name not in resting]
            name = (
                min(due, key=lambda each: self._last_turn.get(each, 0)) if due else self._sweeper.due(resting)
            )
            if name is None and not ledger.outdated:
                await ledger.next_change(_STALLED_SECONDS if resting else None)
                continue
            try:
                await self._take_turn(name, bool(due))
            except (
                Unavailable,
                Conflict,
                NotFound,
            ) as error:  # the version changed, so plan again
                log.info("%s: will try again: %s", name, error)
                ledger.outdated = True
                await asyncio.sleep(_RETRY_SECONDS)
            except Exception as error:  # the coach must outlive any one adapter's trouble
                log.warning("%s: %s", name, error, exc_info=not isinstance(error, AfterturnError))
                if name is not None:
                    self._last_turn[name] = time.monotonic()
                    ledger.stall(name, error if isinstance(error, AfterturnError) else AfterturnError(error))
                await asyncio.sleep(_RETRY_SECONDS)

    async def _take_turn(self, name: str | None, is_due: bool) -> None:
        if name is None or self._ledger.outdated:
            await self._ledger.refresh()
            return
        try:
            if is_due:
                self._last_turn[name] = time.monotonic()
                await self._work_on(name)
            elif time.monotonic() - self._last_turn.get(name, 0) < _IDLE_SECONDS:
                await self._ledger.next_change(_IDLE_SECONDS)
            else:
                await self._sweeper.sweep_a_little(name)
        except Damaged:
            await self._link.store(Recover(adapter=name, again=True), Changed)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _work_on(self, name: str) -> None:
        # A forgotten lesson leaves the weights before anything more is built on them.
        rebuild = await self._planner.for_rebuild(name) if self._ledger.info(name).stale_blocks else None
        query = ListLessons(adapter=name, statuses=["pending"], limit=1, urgent_first=True)
        lessons = list(rebuild.old) if rebuild else await self._ledger.lessons(query)
        if not lessons:
            await self._ledger.refresh()
            return
        try:
            await (self._rebuild(rebuild) if rebuild else self._learn(lessons[0]))
        except ActorLost as lost:
            crashes = self._crashes.setdefault(name, Counter())
            crashes[lost.actor, lessons[0].id] += 1
            if crashes[lost.actor, lessons[0].id] < _MAX_CRASHES:
                raise
            await self._fail(
                lessons, f"the {lost.actor} actor crashed {_MAX_CRASHES} times while it was learned"
            )
        except (Unavailable, Conflict, NotFound, Damaged):
            raise
        except Overruled as overruled:
            mark = Mark(
                adapter=name, lessons=[lessons[0].id], status="superseded", superseded_by=overruled.by
            )
            await self._link.store(mark, Changed)
        except AfterturnError as error:
            if rebuild and isinstance(error, StorageError):  # these were learned, and wait for room
                raise
            await self._fail(lessons, str(error))
        self._crashes.pop(name, None)

    async def _learn(self, lesson: Lesson) -> None:
        plans = await self._planner.for_lesson(lesson)
        await self._first_that_works(plans)
        if plans[0].cause == "learn":
            self._sweeper.note_new_lesson(lesson.adapter)
            self._metrics.record("lessons", label="learned")
            self._metrics.record("learn_seconds", time.time() - lesson.created)

    async def _rebuild(self, plan: Plan) -> None:
        await self._first_that_works([plan, plan.grown()])
        if plan.entry and plan.entry.trained != plan.entry.lessons:  # the old card held a lesson that is gone
            for replica in self._link.roster.replicas:
                self._link.tell(replica, Erase())

    async def _first_that_works(self, plans: Sequence[Plan]) -> None:
        for plan in plans:
            try:
                await self.transaction.run(plan)
                return
            except NotLearned as error:
                if plan is plans[-1] or isinstance(error, Overruled):
                    raise

    async def _fail(self, lessons: Sequence[Lesson], reason: str) -> None:
        ids = [lesson.id for lesson in lessons]
        await self._link.store(
            Mark(adapter=lessons[0].adapter, lessons=ids, status="failed", error=reason), Changed
        )
        self._metrics.record("lessons", len(ids), "failed")
