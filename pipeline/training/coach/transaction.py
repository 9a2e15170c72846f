"""Learning is a transaction: record, expand, train, verify, commit. A lesson arrives here recorded."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from afterturn.pipeline.link.link import Link
from afterturn.pipeline.link.metrics import Metrics
from afterturn.pipeline.training.attempt import Attempt
from afterturn.pipeline.training.coach.drill import Drill, examples_of
from afterturn.pipeline.training.examples import expand
from afterturn.pipeline.training.loop import Diverged, train
from afterturn.schemas.config import Config
from afterturn.schemas.errors import AfterturnError
from afterturn.schemas.lessons import Lesson
from afterturn.schemas.lora import LoraSpec
from afterturn.schemas.messages.training import FrozenAdapter, Verdict
from afterturn.schemas.versions import Entry, VersionCause

log = logging.getLogger(__name__)


class NotLearned(AfterturnError):
    """The candidate did not pass, and the served version is as it was."""


class Overruled(NotLearned):
    def __init__(self, by: int) -> None:
        super().__init__(f"lesson {by} is newer and answers the same question")
        self.by = by


@dataclass(frozen=True)
class Plan:
    frozen_adapter: FrozenAdapter
    version: int
    cause: VersionCause
    spec: LoraSpec
    always: bool
    # None in a rebuild, which has only old lessons.
    new: Lesson | None
    # The lessons of the same block that are replayed and checked.
    old: Sequence[Lesson] = ()
    # The block to go on from or, in a rebuild, to take the place of.
    entry: Entry | None = None
    supersedes: Sequence[int] = ()
    # Scales the configured learning rate.
    lr_scale: float = 1.0

    def trains_like(self, other: "Plan") -> bool:
        """What it supersedes, and in which version, matters only once it is trained."""
        return replace(self, version=other.version, supersedes=other.supersedes) == other

    def grown(self) -> "Plan":
        """A second try for what did not fit: a larger block, trained more gently."""
        return replace(
            self, spec=self.spec.model_copy(update={"rank": 4 * self.spec.rank}), lr_scale=0.3 * self.lr_scale
        )


@dataclass
class Trial:
    """One plan's candidate. Whoever made it ends its attempt."""

    plan: Plan
    attempt: Attempt
    drill: Drill
    learning_rate: Callable[[], float]
    begun: bool = False

    async def train(self, may_go: asyncio.Event | None = None) -> None:
        if not self.begun:
            await self.attempt.__aenter__()
            self.begun = True
        course = self.drill.course(self.learning_rate, gated=not self.plan.always)
        try:
            async for [stepped] in train(self.attempt, course):
                self.drill.note(self.drill.in_step, stepped.scores)
                if may_go:
                    await may_go.wait()
        except Diverged as error:
            raise NotLearned(str(error)) from None


class Transaction:
    def __init__(self, link: Link, metrics: Metrics, config: Config) -> None:
        self.learning_rate = config.optimizer.learning_rate
        self._link = link
        self._metrics = metrics
        self._config = config.learning
        self._shares_blocks = config.lora.lessons_per_block > 1
        self._limits_memory = config.limits.memory_megabytes > 0

    def can_run_ahead(self, plan: Plan) -> bool:
        """Whether the next lessons will get blocks of their own, as this one does, and there is room."""
        alone = not (plan.entry or plan.always or self._shares_blocks)
        return alone and plan.lr_scale == 1 and not self._limits_memory

    def begin(self, plan: Plan) -> Trial:
        held = {*(plan.entry.lessons if plan.entry else []), *([plan.new.id] if plan.new else [])}
        alone = len(held) == 1 and not (plan.always or self._shares_blocks)
        new = [expand(plan.new, alone)] if plan.new else []
        drill = Drill(new, [expand(lesson, alone) for lesson in plan.old], self._config)
        start = plan.entry.block if plan.entry and plan.new else None
        seed = plan.new.id if plan.new else 0
        attempt = Attempt(self._link, self._metrics, plan.frozen_adapter, plan.spec, start, seed)
        return Trial(plan, attempt, drill, lambda: self.learning_rate * plan.lr_scale)

    async def run(self, plan: Plan, begun: Trial | None = None) -> None:
        trial = begun or self.begin(plan)
        drill = trial.drill
        try:
            while True:
                await trial.train()
                verdict = await self._verify(trial.attempt, drill, plan)
                spent = drill.steps >= drill.step_limit
                if drill.learned or (spent and not drill.wrong()):
                    await self._commit(trial.attempt, verdict, plan)
                    return
                if spent:
                    raise NotLearned(_why_not(drill, plan))
        finally:
            trial.attempt.end()

    async def _verify(self, attempt: Attempt, drill: Drill, plan: Plan) -> Verdict:
        verdict = await attempt.verify(
            version=plan.version,
            examples=examples_of(drill.all),
            cues=[material.cue for material in (drill.all[:1] if plan.new else [])],
            without=list(plan.supersedes),
            recheck=self._config.recheck,
        )
        drill.note_verified(verdict.scores)
        if plan.new and plan.new.id in verdict.misrouted:
            other = verdict.misrouted[plan.new.id]
            raise Overruled(other) if other else NotLearned("the gate does not open for its own question")
        return verdict

    async def _commit(self, attempt: Attempt, verdict: Verdict, plan: Plan) -> None:
        learned = [plan.new.id] if plan.new else []
        # It is still found as it was taught, so to refuse the new lesson would only lose more.
        for lesson, found in verdict.missed.items():
            instead = f"lesson {found}" if found else "nothing"
            log.warning(
                "%s: lesson %d in other words recalls %s", plan.frozen_adapter.adapter, lesson, instead
            )
            self._metrics.record("recall_misses")
        # An old lesson whose every question now leads to the new one has been answered anew.
        shadowed = [old for old, found in verdict.misrouted.items() if found in learned]
        supersedes = {old: new for new in learned for old in (*plan.supersedes, *shadowed)}
        held = {*(plan.entry.lessons if plan.entry else []), *learned}
        await attempt.commit(
            base=plan.version,
            cause=plan.cause,
            replaces=plan.entry and plan.entry.block,
            always=plan.always,
            lessons=sorted(held - set(supersedes)),
            learned=learned,
            supersedes=supersedes,
            card=verdict.card,
        )


def _why_not(drill: Drill, plan: Plan) -> str:
    cure = "raise lora.rank, lora.layers or learning.max_steps"
    if plan.entry is not None:
        return f"the adapter is full: its lessons did not all fit in {drill.steps} steps; {cure}"
    return f"it was not learned in {drill.steps} steps: {cure}"
