"""Learning is a transaction: record, expand, train, verify, commit. A lesson arrives here recorded."""

from collections.abc import Sequence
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

    def grown(self) -> "Plan":
        """A second try for what did not fit: a larger block, trained more gently."""
        return replace(
            self, spec=self.spec.model_copy(update={"rank": 4 * self.spec.rank}), lr_scale=0.3 * self.lr_scale
        )


class Transaction:
    def __init__(self, link: Link, metrics: Metrics, config: Config) -> None:
        self.learning_rate = config.optimizer.learning_rate
        self._link = link
        self._metrics = metrics
        self._config = config.learning
        self._shares_blocks = config.lora.lessons_per_block > 1

    async def run(self, plan: Plan) -> None:
        held = {*(plan.entry.lessons if plan.entry else []), *([plan.new.id] if plan.new else [])}
        alone = len(held) == 1 and not (plan.always or self._shares_blocks)
        new = [expand(plan.new, alone)] if plan.new else []
        drill = Drill(new, [expand(lesson, alone) for lesson in plan.old], self._config)
        start = plan.entry.block if plan.entry and plan.new else None
        seed = plan.new.id if plan.new else 0
        async with Attempt(self._link, self._metrics, plan.frozen_adapter, plan.spec, start, seed) as attempt:
            while True:
                await self._train(attempt, drill, plan)
                verdict = await self._verify(attempt, drill, plan)
                if not drill.wrong():
                    await self._commit(attempt, verdict, plan)
                    return
                if drill.steps >= drill.step_limit:
                    raise NotLearned(_why_not(drill, plan))

    async def _train(self, attempt: Attempt, drill: Drill, plan: Plan) -> None:
        course = drill.course(lambda: self.learning_rate * plan.lr_scale, gated=not plan.always)
        try:
            async for [stepped] in train(attempt, course):
                drill.note(drill.in_step, stepped.scores)
        except Diverged as error:
            raise NotLearned(str(error)) from None

    async def _verify(self, attempt: Attempt, drill: Drill, plan: Plan) -> Verdict:
        verdict = await attempt.verify(
            version=plan.version,
            examples=examples_of(drill.all),
            cues=[material.cue for material in (drill.all[:1] if plan.new else [])],
            without=list(plan.supersedes),
            recheck=self._config.recheck,
        )
        drill.note(drill.all, verdict.scores)
        if plan.new and plan.new.id in verdict.misrouted:
            other = verdict.misrouted[plan.new.id]
            raise Overruled(other) if other else NotLearned("the gate does not open for its own question")
        return verdict

    async def _commit(self, attempt: Attempt, verdict: Verdict, plan: Plan) -> None:
        learned = [plan.new.id] if plan.new else []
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
