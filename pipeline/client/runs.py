"""What `Adapter.train` and `Adapter.classify` give."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class RunEvent:
    """`type` is `plan`, `step`, `validation`, `checkpoint` or `end`. `values` are as in `metrics.json`."""

    type: str
    step: int
    steps: int
    values: dict[str, Any]


# One that returns True stops the run before its next step, with `last` saved.
Callback = Callable[[RunEvent], bool | None]


@dataclass(frozen=True)
class RunResult:
    """`status` is `finished` or `stopped_early`, which serve a `version`, or else `planned` (a dry run),
    `interrupted`, `over_budget` or `diverged`. `metrics` is what `metrics.json` in `output` holds.
    """

    status: str
    reason: str | None
    version: int | None
    output: Path
    metrics: dict[str, Any]


@dataclass(frozen=True)
class Classification:
    """The labels that apply, the likeliest first, and every label's probability."""

    labels: list[str]
    scores: dict[str, float]

    @property
    def label(self) -> str | None:
        return self.labels[0] if self.labels else None
