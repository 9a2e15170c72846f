"""Which rows each step trains on, and at what rate. Both follow from the step's number, so a run resumes."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from afterturn.pipeline.training.runs.data import Item, Task
from afterturn.schemas.runs import RunConfig, ScheduleConfig


class Order:
    """Every step has `accumulate` batches of each task. An epoch is the longest task's; the others cycle."""

    def __init__(self, config: RunConfig, tasks: Sequence[Task]) -> None:
        training = config.training
        self.batch = {task.name: task.batch or training.batch for task in config.tasks}
        self._config = config
        self.per_epoch = max(self._steps_of(task) for task in tasks)
        self.steps = training.max_steps or training.epochs * self.per_epoch
        self._shuffled = functools.lru_cache(2 * len(tasks))(self._shuffle)

    def batches(self, task: Task, step: int) -> list[list[Item]]:
        """`step` counts from 0."""
        items, size = task.splits["train"], self.batch[task.name]
        count = min(size * self._config.training.accumulate, len(items))
        if self._steps_of(task) == self.per_epoch:
            epoch, within = divmod(step, self.per_epoch)
            start = epoch * len(items) + within * count
            places = range(start, min(start + count, (epoch + 1) * len(items)))
        else:
            places = range(step * count, (step + 1) * count)
        rounds = (divmod(place, len(items)) for place in places)
        chosen = [items[self._shuffled(task.name, len(items), lap)[index]] for lap, index in rounds]
        return [chosen[start : start + size] for start in range(0, len(chosen), size)]

    def _steps_of(self, task: Task) -> int:
        return math.ceil(
            len(task.splits["train"]) / (self.batch[task.name] * self._config.training.accumulate)
        )

    def _shuffle(self, name: str, length: int, lap: int) -> list[int]:
        return list(np.random.default_rng([self._config.seed, lap, *name.encode()]).permutation(length))


def lr_scale(schedule: ScheduleConfig, step: int, steps: int) -> float:
    """The share of the learning rate for a step, counted from 0. The warm-up starts above zero."""
    warmup = schedule.warmup if isinstance(schedule.warmup, int) else round(schedule.warmup * steps)
    if step < warmup:
        return (step + 1) / (warmup + 1)
    if schedule.kind == "constant":
        return 1.0
    period = math.ceil((steps - warmup) / (schedule.restarts + 1))
    done = (step - warmup) % period / period
    left = 1 - done if schedule.kind == "linear" else (1 + math.cos(math.pi * done)) / 2
    return schedule.floor + (1 - schedule.floor) * left
