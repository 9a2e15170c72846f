"""The check before a habit's commit: earlier feedback and ordinary prompts must not get much worse."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from afterturn.pipeline.training.attempt import Attempt
from afterturn.pipeline.training.coach.transaction import NotLearned
from afterturn.schemas.lessons import Example
from afterturn.schemas.messages.training import Score


class HeldBack(NotLearned):
    pass


class Guard:
    def __init__(self, groups: Mapping[str, Sequence[Example]], margin: float) -> None:
        """`groups` has the rows of each thing that is guarded, under the words for it."""
        self._groups = {
            name: [row.model_copy(update={"weight": 1.0}) for row in rows]
            for name, rows in groups.items()
            if rows
        }
        self._margin = margin
        self._before: dict[str, float] = {}

    async def start(self, attempt: Attempt) -> None:
        self._before = self._before or await self._losses(attempt)

    async def check(self, attempt: Attempt) -> None:
        for name, after in (await self._losses(attempt)).items():
            if not after <= self._before[name] + self._margin:  # so that NaN is held back too
                raise HeldBack(
                    f"held back: it would raise the loss on {name} from {self._before[name]:.2f} to "
                    f"{after:.2f} a token, and habits.margin is {self._margin:g}"
                )

    async def _losses(self, attempt: Attempt) -> dict[str, float]:
        verdict = await attempt.verify(examples=[row for rows in self._groups.values() for row in rows])
        scores = iter(verdict.scores)
        return {name: fmean(_loss(row, next(scores)) for row in rows) for name, rows in self._groups.items()}


def _loss(row: Example, score: Score) -> float:
    return score.divergence if row.teacher and row.teacher.share == 1 else score.loss
