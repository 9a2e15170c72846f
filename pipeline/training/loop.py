"""The one training loop. Lessons, study, habits, consolidation and runs differ only in their course."""

from collections.abc import AsyncGenerator, Iterable, Sequence

from afterturn.pipeline.training.attempt import Attempt
from afterturn.schemas.errors import AfterturnError
from afterturn.schemas.messages.training import Step, Stepped

_MAX_SKIPS = 5

# For each update, the steps whose gradients it adds up. Only the last of them has an `update`.
Course = Iterable[Sequence[Step]]


class Diverged(AfterturnError):
    def __init__(self) -> None:
        super().__init__("its loss or gradient is not finite: lower optimizer.learning_rate")


async def train(attempt: Attempt, course: Course) -> AsyncGenerator[list[Stepped], None]:
    """Yields each update's results. The course is read only as needed, so it can depend on them."""
    skips = 0
    for steps in course:
        results = [await attempt.step(step) for step in steps]
        yield results
        skips = skips + 1 if results[-1].skipped else 0
        if skips == _MAX_SKIPS:
            raise Diverged
