"""Batches as one list of tokens for a tape: no padding, and a start that rows share only once."""

from collections.abc import Sequence

import mlx.core as mx
import numpy as np

from afterturn.actors.inference.model.cpu.past import Past
from afterturn.actors.inference.model.cpu.program import Segment
from afterturn.actors.inference.model.cpu.tape import Tape
from afterturn.actors.inference.model.network import Lora, Network
from afterturn.actors.inference.model.prefixes import shared_length
from afterturn.actors.inference.training.batch import Batch
from afterturn.schemas.base import Array


class Packing:
    def __init__(self, network: Network, tape: Tape, batches: Sequence[Batch], loras: Sequence[Lora]) -> None:
        self.segments: list[Segment] = []
        self.count = 0
        self._batches = batches
        # For each batch and row: where each of its tokens lies in the list.
        self._places: list[list[Array]] = []
        empty, below = network.new_cache(), list[Array]()
        for batch in batches:
            first, start = len(self.segments), self.count
            self._places.append([])
            for index, row in enumerate(batch.rows):
                past = Past(batch.cache or empty, tape.heads, len(row.tokens), batch.skip, index)
                shares = index and not batch.cache
                shared = shared_length(batch.rows[0].tokens, row.tokens[:-1]) if shares else 0
                past.length += shared
                own, parent = row.tokens[shared:], self.segments[first] if shared else None
                self.segments.append(Segment(own, past, [*batch.frozen, *loras], parent))
                self._places[-1].append(np.r_[start : start + shared, self.count : self.count + len(own)])
                self.count += len(own)
                if batch.skip:
                    below.append(np.asarray(batch.skipped)[index, shared : len(row.tokens)])
        # The frozen layers' output, if the pass starts above them.
        self.below: Array = np.concatenate(below) if below else np.empty(0)

    def padded(self, states: Array) -> list[mx.array]:
        """Padding repeats a row's last state."""
        return [
            mx.array(
                states[np.array([row[np.minimum(np.arange(batch.shape[1]), len(row) - 1)] for row in rows])]
            )
            for batch, rows in zip(self._batches, self._places, strict=True)
        ]

    def summed(self, gradients: Sequence[mx.array]) -> Array:
        """A token that rows share gets the gradients of them all."""
        total = np.zeros((self.count, gradients[0].shape[-1]), np.float32)
        for gradient, rows in zip(gradients, self._places, strict=True):
            for own, row in zip(np.asarray(gradient), rows, strict=True):
                total[row] += own[: len(row)]
        return total
