"""The steps that train a habit: new feedback, with replayed feedback and ordinary rows in every one."""

import random
from collections.abc import Callable, Iterator, Sequence

from afterturn.pipeline.training.attempt import Attempt
from afterturn.pipeline.training.habits.guard import Guard
from afterturn.pipeline.training.habits.recipe import recipe_for
from afterturn.pipeline.training.habits.replay import Difficulty, few
from afterturn.pipeline.training.habits.rows import feedback_of, raised, rows_by_lesson
from afterturn.pipeline.training.loop import train
from afterturn.schemas.config import HabitsConfig
from afterturn.schemas.lessons import Example, Lesson
from afterturn.schemas.messages.training import Step, Update

_FEWEST_STEPS = 2
_FEWEST_REBUILD_STEPS = 12


class Practice:
    def __init__(self, lessons: Sequence[Lesson], difficulty: Difficulty, config: HabitsConfig) -> None:
        """`lessons` are some of one job's, oldest first."""
        rows = rows_by_lesson(lessons)
        good = raised(lessons, rows)
        self._recipe = recipe_for(lessons, good)
        self._rated = {each.id for each in lessons if not feedback_of(each).wanted}
        self._rows = {at: self._recipe.row(row, at in self._rated, at in good) for at, row in rows.items()}
        # Lowering a reply has no floor, so a bad one is trained on once and never replayed.
        self._good = {each: self._rows[each] for each in good}
        self._difficulty = difficulty
        self._config = config
        self._chance = random.Random(lessons[-1].id)
        self._in_step: dict[int, Example] = {}
        self._right = False

    @property
    def is_manner(self) -> bool:
        return bool(self._good) and not self._recipe.labels

    def guard(self, new: Lesson) -> Guard:
        others, count = [each for each in self._good.items() if each[0] != new.id], self._recipe.guarded
        earlier = few(dict(self._chance.sample(others, len(others))), count)
        groups = {
            "earlier feedback": [*earlier.values()],
            "ordinary prompts": self._chance.sample(self._recipe.ordinary, count),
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
            insists = not (known and self._recipe.labels)
            for done in range(self._config.max_steps):
                if done < _FEWEST_STEPS or (insists and not self._right):
                    yield self._step(new.id, lr_scale * self._recipe.lr_decay**done)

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
                # A free reply that is hard to predict is only an odd one.
                if lesson in self._good and self._recipe.labels:
                    self._difficulty.note(lesson, score)

    def _step(self, lesson: int, lr_scale: float) -> Step:
        recipe, config = self._recipe, self._config
        others = {each: row for each, row in self._good.items() if each != lesson}
        count = min(config.replay, recipe.most_replayed or config.replay)
        self._in_step = {lesson: self._rows[lesson]} | self._difficulty.draw(others, count, self._chance)
        held = recipe.held(self._chance) if config.kl_weight else []
        taught = recipe.hindsight(self._rows[lesson]) if lesson in self._rated else []
        lr_scale *= recipe.rated_lr_scale if lesson in self._rated else recipe.lr_scale
        return Step(
            examples=[*self._in_step.values(), *taught, *(row.weighted(config.kl_weight) for row in held)],
            shortlist=True,
            update=Update(learning_rate=config.learning_rate * lr_scale),
        )
