"""Learning a lesson's exact block, and rebuilding one that is stale."""

from collections.abc import Sequence

from afterturn.pipeline.link.link import Link
from afterturn.pipeline.training.coach.ahead import Ahead
from afterturn.pipeline.training.coach.planner import Planner
from afterturn.pipeline.training.coach.sweeper import Sweeper
from afterturn.pipeline.training.coach.transaction import NotLearned, Overruled, Plan, Transaction, Trial
from afterturn.schemas.lessons import Lesson
from afterturn.schemas.messages.serving import Erase
from afterturn.schemas.versions import Entry


class Facts:
    def __init__(self, link: Link, planner: Planner, transaction: Transaction, sweeper: Sweeper) -> None:
        self._link = link
        self._planner = planner
        self._transaction = transaction
        self._sweeper = sweeper
        self._ahead = Ahead(link, transaction.begin)

    async def learn(self, lesson: Lesson) -> None:
        plans = await self._planner.for_lesson(lesson)
        if self._transaction.can_run_ahead(plans[0]):
            async with self._ahead.turn(plans[0], lesson) as begun:
                await self._first_that_works(plans, begun)
        else:
            await self._first_that_works(plans)
        if plans[0].cause == "learn":
            self._sweeper.note_new_lesson(lesson.adapter)

    async def rebuild(self, adapter: str, entry: Entry) -> None:
        if (plan := await self._planner.for_rebuild(adapter)) is None:
            return
        await self._first_that_works([plan, plan.grown()])
        if entry.trained != entry.lessons:  # the old block, which is cached, held a lesson that is gone
            for replica in self._link.roster.replicas:
                self._link.tell(replica, Erase(adapter=adapter))

    async def _first_that_works(self, plans: Sequence[Plan], begun: Trial | None = None) -> None:
        for plan in plans:
            try:
                await self._transaction.run(plan, begun if plan is plans[0] else None)
                return
            except NotLearned as error:
                if plan is plans[-1] or isinstance(error, Overruled):
                    raise
