"""The steps that train a habit: new feedback, with replayed feedback and ordinary rows in every one."""

import random
from collections.abc import Callable, Iterator, Sequence

from afterturn.pipeline.training.attempt import Attempt
from afterturn.pipeline.training.habits.guard import Guard
from afterturn.pipeline.training.habits.ordinary import beside_a_manner, beside_labels, frame_of, in_frame
from afterturn.pipeline.training.habits.replay import Difficulty, few
from afterturn.pipeline.training.habits.rows import Baseline, are_labels, feedback_of, row_of
from afterturn.pipeline.training.loop import train
from afterturn.schemas.config import HabitsConfig
from afterturn.schemas.habits import system_of
from afterturn.schemas.lessons import Example, Lesson
from afterturn.schemas.messages.training import Step, Update

_ORDINARY_A_STEP = 2
_GUARDED_FEEDBACK, _GUARDED_ORDINARY = 4, 3
_FEWEST_STEPS = 2
# A rating's gradient is noisy, and at the full rate a few free replies are learned by heart.
_GENTLE = 0.5
_FEWEST_REBUILD_STEPS = 12


class Practice:
    def __init__(self, lessons: Sequence[Lesson], difficulty: Difficulty, config: HabitsConfig) -> None:
        """`lessons` are some of one job's, oldest first."""
        baseline = Baseline.of(lessons)
        self._rows = {each.id: row for each in lessons if (row := row_of(each, baseline))}
        # Lowering a reply has no floor, so a bad one is trained on once and never replayed.
        self._good = {lesson: row for lesson, row in self._rows.items() if row.weight > 0}
        self._rated = {each.id for each in lessons if not feedback_of(each).wanted}
        self._labels = are_labels([*self._good.values()])
        system = system_of(lessons[-1].messages or [])
        shown = [row.answer or "" for each, row in self._good.items() if each not in self._rated]
        start, end = ("", "") if self._labels else frame_of(shown)
        self._framed = bool(start or end)
        beside = beside_labels if self._labels else beside_a_manner
        self._ordinary = in_frame(system, start, end) if self._framed else beside(system)
        self._difficulty = difficulty
        self._config = config
        self._chance = random.Random(lessons[-1].id)
        self._in_step: dict[int, Example] = {}
        self._right = False

    def guard(self, new: Lesson) -> Guard:
        others = [each for each in self._good.items() if each[0] != new.id]
        earlier = few(dict(self._chance.sample(others, len(others))), _GUARDED_FEEDBACK)
        groups = {
            "earlier feedback": [*earlier.values()],
            "ordinary prompts": self._chance.sample(self._ordinary, _GUARDED_ORDINARY),
        }
        return Guard(groups, self._config.margin)

    async def learn(self, attempt: Attempt, new: Lesson, lr_scale: float) -> None:
        def course() -> Iterator[Step]:
            if new.id not in self._rows:  # it was judged just as the baseline expects
                return
            if new.id in self._rated:
                yield self._step(new.id, lr_scale)
                return
            # A known label that stays wrong may be a slip of the user's, so it is not insisted on.
            known = sum(row.answer == self._rows[new.id].answer for row in self._good.values()) > 1
            insists = not (known and self._labels)
            for done in range(self._config.max_steps):
                if done < _FEWEST_STEPS or (insists and not self._right):
                    yield self._step(new.id, lr_scale)

        await self._train(attempt, course)

    async def relearn(self, attempt: Attempt) -> None:
        """From zero: every row in order, and the good ones again if they are few."""
        order = [*self._rows, *self._good] if len(self._good) < 4 * _FEWEST_REBUILD_STEPS else [*self._rows]
        while self._good and len(order) < _FEWEST_REBUILD_STEPS:
            order += self._good

        def course() -> Iterator[Step]:
            for done, lesson in enumerate(order):
                yield self._step(lesson, min(1.0, 0.2 + 3 * (1 - done / len(order))))

        await self._train(attempt, course)

    async def _train(self, attempt: Attempt, course: Callable[[], Iterator[Step]]) -> None:
        async for [stepped] in train(attempt, ([step] for step in course())):
            self._right = stepped.scores[0].right
            for lesson, score in zip(self._in_step, stepped.scores, strict=False):
                if lesson in self._good:
                    self._difficulty.note(lesson, score)

    def _step(self, lesson: int, lr_scale: float) -> Step:
        others = {each: row for each, row in self._good.items() if each != lesson}
        replayed = self._difficulty.draw(others, self._config.replay, self._chance)
        self._in_step = {lesson: self._rows[lesson]} | replayed
        if lesson in self._rated or not (self._labels or self._framed):
            lr_scale *= _GENTLE
        weight, count = self._config.kl_weight, _ORDINARY_A_STEP * (1 if self._labels else 2)
        held = [row.weighted(weight * row.weight) for row in self._chance.sample(self._ordinary, count)]
        return Step(
            examples=[*self._in_step.values(), *(held if weight else [])],
            shortlist=True,
            update=Update(learning_rate=self._config.learning_rate * lr_scale),
        )
