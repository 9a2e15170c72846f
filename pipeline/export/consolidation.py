"""Trains one plain LoRA on all of an adapter's lessons, for runtimes that have no gate.

With no gate, only the weights can tell a lesson's question from any other. So nearly half of each
step is ordinary prompts, with a KL term far heavier than a gated block needs.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from afterturn.pipeline.export.formats.model import Model
from afterturn.pipeline.export.habits import wanted_row
from afterturn.pipeline.text.words import question_topic
from afterturn.pipeline.training.attempt import Attempt
from afterturn.pipeline.training.examples import anchors, expand, quiz
from afterturn.pipeline.training.loop import Diverged, train
from afterturn.schemas.errors import AfterturnError, InvalidInput
from afterturn.schemas.export import ExportBody
from afterturn.schemas.lessons import Example, Lesson, Turn
from afterturn.schemas.lora import LoraSpec, top_sites
from afterturn.schemas.messages.training import Score, Step, Update

_LAYERS = 4
_TARGETS = ("gate_proj", "up_proj", "down_proj")
_RANK, _LESSONS_AT_RANK, _MAX_RANK = 16, 100, 256
_SCALE = 2.0
_LESSONS_A_STEP = 5
_ANCHORS_A_STEP = 4
_USES_A_STEP = 4
_KL_WEIGHT = 2.0
_LEARNING_RATE = 4e-3
_WARM_UP_STEPS = 5
# The chance of a lesson to be in a step goes with its last loss, held between these.
_LOSS_RANGE = (0.15, 3.0)
# The chance of each other wording to stand in for the taught one, and of any of them.
_REWORDED_SHARE, _MOST_REWORDED = 0.25, 0.6
# Of the steps. The last ones see all tokens, and so hold down any that rose outside the shortlists.
_SHORTLISTED_SHARE = 0.8
_REPAIR_ROUNDS, _FEWEST_REPAIR_STEPS = 10, 8
_REPAIR_LR_SCALE = 0.3


def default_steps(lessons: int, uses: int = 0) -> int:
    """With enough to see each use twice."""
    return 30 + max(2 * lessons, 2 * uses // _USES_A_STEP)


def spec_for(lessons: int, body: ExportBody, model: Model, configured: LoraSpec) -> LoraSpec:
    offered = top_sites(model.sites, layers := body.layers or _LAYERS, ["all"])
    for target in body.targets or []:
        if not any(site.matches(target) for site in offered):
            names = ", ".join(sorted({site.name.rsplit(".", 1)[-1] for site in offered}))
            raise InvalidInput(
                f"targets: {target!r} matches no projection in the chosen layers, which have: {names}"
            )
    sites = top_sites(offered, layers, body.targets or _TARGETS) or configured.sites
    # vLLM takes only powers of two, and by default none over 16.
    rank = body.rank or min(_RANK * 2 ** max(0, math.ceil(math.log2(lessons / _LESSONS_AT_RANK))), _MAX_RANK)
    return LoraSpec(sites=sites, rank=rank, scale=_SCALE, reach="all")


def anchor_pool() -> list[Example]:
    """Lessons mostly look like quiz questions, so these do too. Every sixth is an ordinary prompt.

    What follows a reply is held too, or an export would run on where the base model stops.
    """
    rows = [
        Example(prompt=[Turn(role="user", content=question)], answer=reply, anchor=True)
        for question, reply in quiz()
    ]
    return [each for index, other in enumerate(anchors()) for each in (*rows[5 * index :][:5], other)]


class Consolidation:
    def __init__(
        self,
        attempt: Attempt,
        lessons: Sequence[Lesson],
        pool: Sequence[Example],
        manners: Sequence[Example] = (),
        uses: Sequence[Example] = (),
    ) -> None:
        """`manners`, and the `uses` that study found, are trained too, but need not come out right."""
        self._attempt = attempt
        self._checked = len(lessons)
        self._wordings = [*map(_wordings, lessons), *([row] for row in manners)]
        self._losses = np.full(len(self._wordings), math.inf)
        self._random = np.random.default_rng(0)
        self._anchors = self._shuffled(_unless_taught(pool, self._wordings))
        self._uses = self._shuffled(uses)
        self._chosen: list[int] = []
        rows = itertools.chain(*self._wordings, uses, pool)
        self._answers = list(dict.fromkeys(row.answer for row in rows if row.answer))

    async def run(self, steps: int, on_step: Callable[[int], None]) -> None:
        """After `steps`, it goes on gently for as long again while any lesson is wrong."""
        scales = (min((step + 1) / _WARM_UP_STEPS, 1, 0.1 + 2 * (1 - step / steps)) for step in range(steps))
        shortlisted = int(_SHORTLISTED_SHARE * steps)
        await self._train((self._step(each, at < shortlisted) for at, each in enumerate(scales)), on_step)
        for _ in range(_REPAIR_ROUNDS):
            if not await self._count_wrong():
                return
            repairs = max(math.ceil(steps / 10), _FEWEST_REPAIR_STEPS)
            await self._train(self._step(_REPAIR_LR_SCALE) for _ in range(repairs))

    async def _train(self, steps: Iterable[Step], on_step: Callable[[int], None] = lambda _: None) -> None:
        done = itertools.count(1)
        try:
            async for [stepped] in train(self._attempt, ([step] for step in steps)):
                self._losses[self._chosen] = [_need(score) for score in stepped.scores[: len(self._chosen)]]
                on_step(next(done))
        except Diverged:
            raise AfterturnError("consolidation failed: its loss or gradient was not finite") from None

    def _step(self, lr_scale: float, shortlist: bool = False) -> Step:
        chances = np.clip(self._losses, *_LOSS_RANGE)
        count = min(_LESSONS_A_STEP, len(chances))
        self._chosen = list(
            self._random.choice(len(chances), count, replace=False, p=chances / chances.sum())
        )
        held = [each.weighted(_KL_WEIGHT) for each in itertools.islice(self._anchors, _ANCHORS_A_STEP)]
        return Step(
            examples=[*map(self._wording, self._chosen), *itertools.islice(self._uses, _USES_A_STEP), *held],
            shortlist=shortlist,
            shortlisted=self._answers if shortlist else [],
            update=Update(learning_rate=_LEARNING_RATE * lr_scale),
        )

    async def _count_wrong(self) -> int:
        taught = [each[0] for each in self._wordings[: self._checked]]
        scores = (await self._attempt.verify(examples=taught)).scores
        self._losses[: self._checked] = [_need(score) for score in scores]
        return sum(not score.right for score in scores)

    def _wording(self, index: int) -> Example:
        taught, *others = self._wordings[index]
        if others and self._random.random() < min(_REWORDED_SHARE * len(others), _MOST_REWORDED):
            return others[self._random.integers(len(others))]
        return taught

    def _shuffled(self, pool: Sequence[Example]) -> Iterator[Example]:
        while pool:
            yield from (pool[index] for index in self._random.permutation(len(pool)))


def _need(score: Score) -> float:
    return score.worst if score.right else math.inf


def _wordings(lesson: Lesson) -> list[Example]:
    """As taught, then reworded. A dialogue has all its turns."""
    if row := wanted_row(lesson):
        return [row]
    material = expand(lesson)
    if lesson.messages:
        return material.examples
    taught, *_, casual = material.examples
    prompts = ([Turn(role="user", content=question)] for question in material.cue.questions[1:])
    return [taught, casual, *(Example(prompt=prompt, answer=taught.answer) for prompt in prompts)]


def _unless_taught(pool: Sequence[Example], wordings: Sequence[Sequence[Example]]) -> list[Example]:
    """A question that a lesson answers anew must be free to change."""
    taught = {question_topic(each.prompt[-1].content) for examples in wordings for each in examples} - {""}
    return [each for each in pool if question_topic(each.prompt[-1].content) not in taught]
