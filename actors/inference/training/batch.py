"""Rows that go through the model together, with all that the frozen part of it has computed for them."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import mlx.core as mx
import numpy as np
from mlx.utils import tree_flatten

from afterturn.actors.inference.model.network import Cache, Lora, Network, Pass
from afterturn.actors.inference.training.rows import TokenRow, padded
from afterturn.schemas.base import Array

# Jitter's size, in standard deviations: over a batch's positions, and between its prompts at one position.
_NOISE, _PROMPT_NOISE = 0.5, 1.5


@dataclass
class Batch:
    rows: list[TokenRow]
    # The prompts' keys and values, where the LoRA reaches only the reply. The rows then hold only that.
    cache: Cache | None = None
    frozen: Sequence[Lora] = ()
    # The output of the lowest `skip` layers.
    skip: int = 0
    skipped: Any = None
    # For each row that has a teacher, by its index: the teacher's last layer's output at the answer.
    teacher_states: dict[int, Array] = field(default_factory=dict)
    # Logits are as wide as the vocabulary, so they are kept only for a short answer.
    teacher_logits: dict[int, Array] = field(default_factory=dict)
    # For each row: its shortlist of tokens, once a step has asked for one.
    likely: dict[int, Array] = field(default_factory=dict)
    # Which of the step's examples the rows are.
    examples: Sequence[int] = ()

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), max(len(row.tokens) for row in self.rows)

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def nbytes(self) -> int:
        layers = {id(layer): layer for layer in self.cache or []}.values()
        parts = [*layers, *self.teacher_states.values(), *self.teacher_logits.values()]
        parts += dict(tree_flatten([self.skipped])).values()
        return sum(getattr(part, "nbytes", 0) for part in parts)

    def hidden(self, network: Network, run: Pass) -> mx.array:
        """The last layer's output. The pass starts above the frozen layers, unless it names its start."""
        if not run.skip:
            run.skip, run.skipped = self.skip, self.skipped
        run.frozen = self.frozen
        # A pass appends to the caches of the layers that it runs, so those get copies.
        cache = self.cache and [*self.cache[: self.skip], *copy.deepcopy(self.cache[self.skip :])]
        return network.hidden(padded(self.rows), cache, run)

    def at_answers(self, hidden: mx.array) -> mx.array:
        """The positions that have a target, row after row."""
        spans = [row.answer_positions for row in self.rows]
        if all(span == spans[0] for span in spans):
            return hidden[:, spans[0]].reshape(-1, hidden.shape[-1])
        places = [row * hidden.shape[1] + np.arange(at.start, at.stop) for row, at in enumerate(spans)]
        return hidden.reshape(-1, hidden.shape[-1])[mx.array(np.concatenate(places))]

    def jittered(self, random: np.random.Generator) -> "Batch":
        """Stands in for prompts that were never run, by noise in the directions in which these differ."""
        if self.teacher_states or self.cache is None or not isinstance(self.skipped, mx.array):
            return self
        states, rows = np.array(self.skipped.astype(mx.float32)), len(self.rows)
        states += _NOISE * states.std(axis=(0, 1)) * random.standard_normal(states.shape, np.float32)
        blend = random.standard_normal((rows, rows, states.shape[1]), np.float32) / rows**0.5
        states += _PROMPT_NOISE * np.einsum("ijt,jtw->itw", blend, states - states.mean(axis=0))
        return replace(self, skipped=mx.array(states, self.skipped.dtype))


def stacked(singles: Sequence[Batch]) -> Batch:
    """Batches of one whole row each, as one."""
    batch = replace(
        singles[0],
        rows=[each.rows[0] for each in singles],
        examples=[each.examples[0] for each in singles],
        teacher_states={at: one for at, each in enumerate(singles) for one in each.teacher_states.values()},
        teacher_logits={at: one for at, each in enumerate(singles) for one in each.teacher_logits.values()},
        likely={at: one for at, each in enumerate(singles) for one in each.likely.values()},
    )
    if batch.skip:
        # Padding repeats a real state: a norm's gradient at zero is so steep that float16 overflows.
        positions = mx.arange(batch.shape[1])
        batch.skipped = mx.concatenate(
            [each.skipped[:, mx.minimum(positions, each.shape[1] - 1)] for each in singles]
        )
    return batch
