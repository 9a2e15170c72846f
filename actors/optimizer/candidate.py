"""A block in training: its state, its revision, and the gradients that wait for an update."""

import math

from afterturn.actors.optimizer import adamw
from afterturn.schemas.base import Array
from afterturn.schemas.config import OptimizerConfig
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.messages.training import Update
from afterturn.schemas.versions import BlockState


class Candidate:
    def __init__(self, state: BlockState, trainer: str) -> None:
        self.state = state
        self.trainer = trainer
        # Every gradient and update that is taken in moves it on, so a repeated one is refused.
        self.revision = 0
        self.steps_taken = 0
        self._sum: Array | None = None
        self._tokens = 0
        self._finite = True

    def add(self, gradient: Array, tokens: int, loss: float) -> None:
        if gradient.shape != self.state.weights.shape or tokens < 1:
            raise InvalidInput("the gradient does not fit the candidate")
        self._tokens += tokens
        # A running mean, weighted by tokens, leaves a lone gradient exactly as it came.
        share = tokens / self._tokens
        self._sum = gradient if self._sum is None else self._sum + share * (gradient - self._sum)
        self._finite &= math.isfinite(loss)
        self.revision += 1

    def update(self, config: OptimizerConfig, update: Update) -> float | None:
        """The gradient's norm, or None if something was not finite and the state is as it was."""
        if self._sum is None:
            raise InvalidInput("there is no gradient to apply")
        gradient, finite = self._sum, self._finite
        self._sum, self._tokens, self._finite = None, 0, True
        self.revision += 1
        rate = config.learning_rate if update.learning_rate is None else update.learning_rate
        state = adamw.step(self.state, gradient, config, rate) if finite else None
        if state is None:
            return None
        self.state = state
        self.steps_taken += 1
        return adamw.norm(gradient)
