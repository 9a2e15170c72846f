"""A run at a glance, for a list of runs."""

from typing import Any

from afterturn.pipeline.training.runs.progress import Progress
from afterturn.schemas.base import Record

_CURVE_POINTS = 200


class RunSummary(Record):
    adapter: str
    # `running`, or how it ended. Of a run from before this launch, only the checkpoint is known: `saved`.
    status: str
    reason: str | None = None
    started: float | None = None
    version: int | None = None
    tasks: list[str] = []
    step: int = 0
    steps: int | None = None
    # Steps with their smoothed loss.
    loss: list[tuple[int, float | None]] = []


def figures(progress: Progress) -> dict[str, Any]:
    thinned = progress.steps[:: -(1 + progress.step // _CURVE_POINTS)][::-1]
    return {
        "tasks": [task.name for task in progress.config.tasks],
        "step": progress.step,
        "loss": [(each["step"], each["smoothed_loss"]) for each in thinned],
    }
