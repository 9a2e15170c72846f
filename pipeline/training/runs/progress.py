"""Where a run stands. It is stored with each checkpoint, and a resumed run goes on from it."""

import hashlib
import math
from collections.abc import Sequence
from typing import Any

import orjson
from pydantic import BaseModel

from afterturn.pipeline.training.runs.data import Task
from afterturn.schemas.errors import Conflict
from afterturn.schemas.runs import RunConfig

_SMOOTHING = 0.9
# What a plan may choose or lower, and so what a resumed run takes from its checkpoint.
_FITTED = {"batch", "accumulate", "max_tokens", "checkpointing", "cache_megabytes"}
# Stored checkpoints were hashed over just these.
_FINGERPRINTED = {"prompt", "answer", "ends", "head", "labels"}


class Progress(BaseModel):
    fingerprint: str
    config: RunConfig
    changes: list[str] = []
    steps: list[dict[str, Any]] = []
    validations: list[dict[str, Any]] = []
    baseline: dict[str, Any] | None = None
    best_step: int | None = None
    best_merit: float | None = None
    # The merit at the last gain of `min_gain` or more, and the validations since.
    mark: float | None = None
    waited: int = 0
    joules: float = 0.0
    peak_megabytes: float = 0.0
    mlflow_run: str | None = None

    @property
    def step(self) -> int:
        return len(self.steps)

    def smoothed(self, loss: float) -> float:
        """An exponential moving average, which is a plain mean while there are few steps."""
        before = self.steps[-1]["smoothed_loss"] if self.steps else None
        if before is None or not math.isfinite(before):
            return loss
        share = max(1 - _SMOOTHING, 1 / (self.step + 1))
        return float(before + share * (loss - before) if math.isfinite(loss) else before)

    def note_merit(self, merit: float, min_gain: float) -> bool:
        """Whether it is the best so far."""
        gained = self.mark is None or merit > self.mark + min_gain
        self.mark, self.waited = (merit, 0) if gained else (self.mark, self.waited + 1)
        if self.best_merit is not None and merit <= self.best_merit:
            return False
        self.best_merit, self.best_step = merit, self.step
        return True

    def resumed(self, fingerprint: str, config: RunConfig) -> RunConfig:
        """The config as it now is, with the shape that the run had."""
        if fingerprint != self.fingerprint:
            raise Conflict(
                "the checkpoint is of a run with other data, or another seed, method, optimizer, teacher or "
                "monitor: restore those, or train without resuming"
            )
        old = self.config
        tasks = [
            new.model_copy(update={"batch": was.batch})
            for new, was in zip(config.tasks, old.tasks, strict=True)
        ]
        training = config.training.model_copy(update=old.training.model_dump(include=_FITTED))
        return config.model_copy(update={"method": old.method, "training": training, "tasks": tasks})


def fingerprint_of(config: RunConfig, tasks: Sequence[Task]) -> str:
    """Of what a resumed run cannot change. Its length, rates, budget and tracking it can."""
    fixed = [config.seed, config.method.model_dump(), config.optimizer.kind, config.evaluation.monitor]
    digest = hashlib.sha256(orjson.dumps([*fixed, config.teacher and config.teacher.model]))
    for task in tasks:
        digest.update(orjson.dumps([task.name, task.config.kind, task.config.threshold, task.labels]))
        for item in (*task.splits["train"], *task.splits["validation"]):
            digest.update(item.sample.model_dump_json(include=_FINGERPRINTED).encode())
    return digest.hexdigest()
