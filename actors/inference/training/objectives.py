"""A run's losses. Each takes the last layer's output for some rows, and adds to the tally.

Given somewhere to put gradients, it also returns the gradient of its summed loss at that output, and adds
those of the tensors that lie above it: a head's, or a fully tuned model's last norm and output weights.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import mlx.core as mx
import numpy as np

from afterturn.actors.footprint import HEAD_ROWS
from afterturn.actors.inference.model import loss
from afterturn.actors.inference.model.loss import RowLosses
from afterturn.actors.inference.model.methods import Tensors
from afterturn.actors.inference.model.network import Lora, Network
from afterturn.actors.inference.training import heads
from afterturn.actors.inference.training.rows import Row
from afterturn.actors.inference.training.teacher import Teacher
from afterturn.schemas.base import Array
from afterturn.schemas.lora import HEAD, Head
from afterturn.schemas.messages.runs import Setup


@dataclass
class Tally:
    loss: float = 0.0
    count: int = 0
    right: int = 0
    divergence: float = 0.0
    probabilities: list[Array] = field(default_factory=list)
    # None only scores. Gradients are of the loss times `scale`, which keeps float16 from underflow.
    gradients: dict[str, Array] | None = None
    scale: float = 1.0

    def add(self, found: RowLosses) -> None:
        self.loss += float(found.losses.sum(dtype=np.float64))
        self.count += len(found.losses)
        self.right += int(found.right.sum())

    def pull(
        self, top: Callable[[mx.array, Tensors], mx.array], at: mx.array, own: Tensors, slope: mx.array
    ) -> Array:
        """Carries `slope` back through `top`, to its input and its tensors."""
        assert self.gradients is not None

        def call(states: mx.array, *values: mx.array) -> mx.array:
            return top(states, dict(zip(own, values, strict=True)))

        below, *found = mx.vjp(call, [at, *own.values()], [slope])[1]
        for name, gradient in zip(own, found, strict=True):
            self.gradients[name] += np.asarray(gradient)
        return np.asarray(below.astype(mx.float32))


@dataclass
class Answers:
    """Cross-entropy over answer tokens. In training it is smoothed, and mixed with a teacher's KL term."""

    network: Network
    lora: Lora
    weights: Tensors
    setup: Setup
    teacher: Teacher | None
    tally: Tally

    def guide(self, rows: Sequence[Row]) -> Array | None:
        """Called before the student's pass, so that the two are not in memory together."""
        needed = self.setup.teacher and (self.setup.teacher.alpha or self.tally.gradients is None)
        return self.teacher.states(rows) if self.teacher and needed else None

    def __call__(self, hidden: Array, rows: Sequence[Row], guide: Array | None) -> Array:
        owners = np.repeat(np.arange(len(rows)), [len(row.targets) for row in rows])
        places = np.concatenate([np.arange(-len(row.targets), 0) + len(row.tokens) for row in rows])
        targets, slope = np.concatenate([row.targets for row in rows]), np.zeros_like(hidden)
        outer = {each.name for each in self.lora.spec.extras if each.layer is None}
        own = {
            name: value
            for name, value in self.lora.extras.items()
            if name in outer and not name.startswith(HEAD)
        }
        for start in range(0, len(targets), HEAD_ROWS):
            part = slice(start, start + HEAD_ROWS)
            states = mx.array(hidden[owners[part], places[part]], self.network.dtype_under(self.weights))
            logits = self._logits(states, {})
            taught = (
                self.teacher.logits(guide[part], logits.shape[1])
                if self.teacher and guide is not None
                else None
            )
            found = self._losses(np.asarray(logits.astype(mx.float32)), targets[part], taught)
            self.tally.add(found)
            if self.tally.gradients is not None:
                above = (mx.array(found.gradient) * self.tally.scale).astype(logits.dtype)
                slope[owners[part], places[part]] = self.tally.pull(self._logits, states, own, above)
        return slope

    def _logits(self, states: mx.array, own: Tensors) -> mx.array:
        return self.network.head(states, [self.lora.with_extras(own)], self.weights)

    def _losses(self, logits: Array, targets: Array, taught: Array | None) -> RowLosses:
        if self.tally.gradients is None:
            if taught is not None:
                self.tally.divergence += float(loss.distillation(taught, logits, 1.0).losses.sum())
            return loss.cross_entropy(logits, targets)
        found, settings = loss.cross_entropy(logits, targets, self.setup.label_smoothing), self.setup.teacher
        if taught is None or settings is None:
            return found
        return loss.mixed(found, loss.distillation(taught, logits, settings.temperature), settings.alpha)


@dataclass
class Labels:
    """Cross-entropy with hard or soft labels, or with several, the mean binary one over all labels."""

    head: Head
    lora: Lora
    smoothing: float
    tally: Tally

    def guide(self, rows: Sequence[Row]) -> None:
        return None

    def __call__(self, hidden: Array, rows: Sequence[Row], guide: Array | None) -> Array:
        head, tally = self.head, self.tally

        def top(states: mx.array, own: Tensors) -> mx.array:
            return heads.logits(head, self.lora.extras | own, heads.pooled(head, states, rows))

        states, labels = mx.array(hidden), np.array([row.labels for row in rows], np.float32)
        logits = np.asarray(top(states, {}))
        measure = loss.binary_cross_entropy if head.multiple else loss.soft_cross_entropy
        found = measure(logits, labels, 0.0 if tally.gradients is None else self.smoothing)
        tally.add(found)
        if tally.gradients is None:
            tally.probabilities += list(heads.probabilities(head, logits))
            return hidden
        names = [f"{HEAD}{head.name}.{part}" for part in ("weight", "bias")]
        own = {name: self.lora.extras[name] for name in names}
        return tally.pull(top, states, own, mx.array(found.gradient * tally.scale, mx.float32))
