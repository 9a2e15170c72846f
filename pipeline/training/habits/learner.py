"""Feedback as a transaction: gather, train, guard, commit. A lesson arrives here recorded."""

import asyncio
from collections.abc import Sequence

from afterturn.actors.lru import Lru
from afterturn.pipeline.link.ledger import Ledger
from afterturn.pipeline.link.link import Link
from afterturn.pipeline.link.metrics import Metrics
from afterturn.pipeline.training.attempt import Attempt
from afterturn.pipeline.training.coach.planner import frozen_adapter
from afterturn.pipeline.training.coach.transaction import Overruled
from afterturn.pipeline.training.habits.guard import HeldBack
from afterturn.pipeline.training.habits.practice import Practice
from afterturn.pipeline.training.habits.remarks import revision
from afterturn.pipeline.training.habits.replay import Difficulty
from afterturn.pipeline.training.habits.rows import BASELINE, feedback_of
from afterturn.schemas.config import HabitsConfig
from afterturn.schemas.lessons import Draft, Lesson
from afterturn.schemas.lora import LoraSpec, top_sites
from afterturn.schemas.messages.serving import Description
from afterturn.schemas.messages.storage import Changed, Entries, ListEntries, ListLessons, Refine
from afterturn.schemas.versions import Entry

# An update that the guard holds back is tried once more, gently.
_LR_SCALES = (1.0, 0.25)
_AT_RANDOM = 24
# A rebuild trains on the newest of a job's feedback, and no more.
_MOST_RELEARNED = 512
_JOBS_IN_MEMORY = 256


def habit_spec(model: Description, config: HabitsConfig, labels: bool = False) -> LoraSpec:
    """It acts only on the reply, so a prompt's keys and values stay valid while the habit changes.

    The top layers can only favour words. That is enough for labels, but it makes free replies loop.
    """
    depth = max(site.layer for site in model.sites) + 1
    layers = max(config.layers, 0 if labels else round(config.manner_depth * depth))
    sites = top_sites(model.sites, layers, config.targets)
    return LoraSpec(sites=sites or model.spec.sites, rank=config.rank, scale=2.0, reach="reply")


class Habits:
    def __init__(
        self, link: Link, ledger: Ledger, metrics: Metrics, config: HabitsConfig, model: Description
    ) -> None:
        self._link = link
        self._ledger = ledger
        self._metrics = metrics
        self._config = config
        self._shallow, self._deep = habit_spec(model, config, labels=True), habit_spec(model, config)
        self._difficulties: Lru[tuple[str, str], Difficulty] = Lru(_JOBS_IN_MEMORY)

    async def learn(self, lesson: Lesson) -> None:
        name, feedback = lesson.adapter, feedback_of(lesson)
        query = ListEntries(adapter=name, role="habit", job=feedback.job, brief=True)
        served = await self._link.store(query, Entries)
        superseded = await self._superseded(lesson)
        earlier = [each for each in await self._pool(lesson) if each.id not in (*superseded, lesson.id)]
        if feedback.needs_revision:
            await self._revise(lesson, earlier, served)
            return
        practice = Practice([*earlier, lesson], self._difficulty(name, feedback.job), self._config)
        spec = self._spec(practice)
        if served.entries and served.entries[0].shape == self._shallow.shape != spec.shape:
            # The job began as if it were one of labels.
            await self._relearn(name, ListEntries(adapter=name, role="habit", job=feedback.job), spec)
            served = await self._link.store(query, Entries)
        block = served.entries[0].block if served.entries else None
        guard = practice.guard(lesson)
        for lr_scale in _LR_SCALES:
            async with self._attempt(name, served, spec, block) as attempt:
                await guard.start(attempt)
                await practice.learn(attempt, lesson, lr_scale)
                try:
                    await guard.check(attempt)
                except HeldBack:
                    if lr_scale == _LR_SCALES[-1]:
                        raise
                    continue
                await attempt.commit(
                    base=served.version,
                    cause="learn",
                    role="habit",
                    job=feedback.job,
                    replaces=block,
                    always=False,
                    lessons=[lesson.id],
                    learned=[lesson.id],
                    supersedes=dict.fromkeys(superseded, lesson.id),
                    card=None,
                )
                return

    async def rebuild(self, name: str, stale: Entry) -> None:
        await self._relearn(name, ListEntries(adapter=name, role="habit", job=stale.job, stale=True))

    async def _relearn(self, name: str, query: ListEntries, spec: LoraSpec | None = None) -> None:
        """From zero and with no guard, since what was forgotten has to go whatever that costs."""
        served = await self._link.store(query, Entries)
        if not served.entries:
            return
        entry = served.entries[0]
        lessons = await self._ledger.lessons(ListLessons(adapter=name, ids=entry.lessons[-_MOST_RELEARNED:]))
        practice = Practice(lessons, Difficulty(), self._config)
        spec = spec or self._spec(practice)
        async with self._attempt(name, served, spec) as attempt:
            await practice.relearn(attempt)
            await attempt.commit(
                base=served.version,
                cause="rebuild",
                role="habit",
                job=entry.job,
                replaces=entry.block,
                always=False,
                lessons=entry.lessons,
                learned=[],
                supersedes={},
                card=None,
            )

    async def _revise(self, lesson: Lesson, earlier: Sequence[Lesson], served: Entries) -> None:
        """Stores what the teacher makes of the comment, so that it is written once and can be seen."""
        feedback = feedback_of(lesson)
        async with self._attempt(lesson.adapter, served, self._shallow) as base:
            revised = await revision(base, lesson, earlier)
        change = {"revised": revised, "revision_tried": True}
        draft = Draft.model_validate(dict(lesson) | {"feedback": feedback.model_copy(update=change)})
        await self._link.store(Refine(adapter=lesson.adapter, lesson=lesson.id, drafts=[draft]), Changed)

    async def _superseded(self, lesson: Lesson) -> list[int]:
        query = ListLessons(adapter=lesson.adapter, topic=lesson.topic, statuses=["learned"])
        rivals = [each.id for each in await self._ledger.lessons(query)] if lesson.topic else []
        if max(rivals, default=0) > lesson.id:
            raise Overruled(max(rivals))
        return [each for each in rivals if each != lesson.id]

    async def _pool(self, lesson: Lesson) -> list[Lesson]:
        """The newest of the job's feedback, the hardest, and some at random. Oldest first."""
        name, job = lesson.adapter, feedback_of(lesson).job
        queries = [
            ListLessons(adapter=name, habit=job, newest_first=True, limit=BASELINE),
            ListLessons(adapter=name, habit=job, ids=self._difficulty(name, job).hardest()),
            ListLessons(adapter=name, habit=job, sample=lesson.id, limit=_AT_RANDOM),
        ]
        found = await asyncio.gather(*map(self._ledger.lessons, queries))
        pool = {each.id: each for lessons in found for each in lessons if each.feedback}
        return [pool[each] for each in sorted(pool)]

    def _spec(self, practice: Practice) -> LoraSpec:
        return self._deep if practice.is_manner else self._shallow

    def _difficulty(self, name: str, job: str) -> Difficulty:
        known = self._difficulties
        return known[name, job] if (name, job) in known else known.put((name, job), Difficulty())

    def _attempt(self, name: str, served: Entries, spec: LoraSpec, block: str | None = None) -> Attempt:
        return Attempt(self._link, self._metrics, frozen_adapter(name, served), spec, block)
