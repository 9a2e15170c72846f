"""A block in training: its state, its revision, and the gradients that wait for an update."""

import math

import numpy as np

from afterturn.actors.optimizer import adamw
from afterturn.schemas.base import Array
from afterturn.schemas.config import OptimizerConfig
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lora import Slot
from afterturn.schemas.messages.training import Stepped, Update
from afterturn.schemas.versions import BlockState


class _Mean:
    """A running weighted mean, which leaves a lone gradient exactly as it came."""

    def __init__(self) -> None:
        self.values: Array | None = None
        self._weight = 0.0

    def add(self, values: Array, weight: float) -> None:
        self._weight += weight
        if self.values is None:
            self.values = values
            return
        if self.values.base is not None:  # a view of what the sender owns
            self.values = self.values.copy()
        for part in adamw.chunks(0, len(values)):
            self.values[part] += weight / self._weight * (values[part] - self.values[part])


class Candidate:
    """An update follows the weighted mean over tasks of each task's mean over tokens."""

    def __init__(self, state: BlockState, trainer: str, steps_taken: int = 0) -> None:
        self.state = state
        self.trainer = trainer
        # Every gradient and update that is taken in moves it on, so a repeated one is refused.
        self.revision = 0
        self.steps_taken = steps_taken
        # Where its weights were last shared.
        self.slot: Slot | None = None
        self._tasks, self._tokens = _Mean(), _Mean()
        self._task = ("", 1.0)
        self._finite = True

    @property
    def weights(self) -> Array:
        """What is shared and committed. A lesson's are rounded, so that 16 bits store what was verified."""
        weights = self.state.weights
        if self.state.spec.reach != "reply" or np.abs(weights).max(initial=0) > np.finfo(np.float16).max:
            return weights
        return weights.astype(np.float16).astype(np.float32)

    def add(self, gradient: Array, progress: Stepped) -> None:
        """One task's gradients come one after another."""
        if gradient.shape != self.state.weights.shape or progress.tokens < 1 or progress.weight <= 0:
            raise InvalidInput("the gradient does not fit the candidate")
        if (progress.task, progress.weight) != self._task:
            self._close_task()
            self._task = (progress.task, progress.weight)
        self._tokens.add(gradient[:], progress.tokens)
        self._finite &= math.isfinite(progress.loss)
        self.revision += 1

    def update(self, config: OptimizerConfig, update: Update) -> float | None:
        """The gradient's norm, or None if something was not finite and the state is as it was."""
        self._close_task()
        gradient, finite = self._tasks.values, self._finite
        if gradient is None:
            raise InvalidInput("there is no gradient to apply")
        self._tasks, self._finite = _Mean(), True
        self.revision += 1
        config = update.optimizer or config
        rate = config.learning_rate if update.learning_rate is None else update.learning_rate
        state = adamw.step(self.state, gradient, config, rate, update.head_learning_rate) if finite else None
        if state is None:
            return None
        self.state = state
        self.steps_taken += 1
        return adamw.norm(gradient)

    def _close_task(self) -> None:
        if self._tokens.values is not None:
            self._tasks.add(self._tokens.values, self._task[1])
        self._tokens = _Mean()
