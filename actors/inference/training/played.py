"""Training passes on a tape, which takes all of a pass's rows at once and none of their padding."""

import itertools
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any

import mlx.core as mx
import numpy as np

from afterturn.actors.inference.model.cpu.tape import Tape
from afterturn.actors.inference.model.methods import Tensors
from afterturn.actors.inference.model.network import Lora, Network, Pass
from afterturn.actors.inference.model.playback import tape_for
from afterturn.actors.inference.training.batch import Batch
from afterturn.actors.inference.training.packing import Packing
from afterturn.schemas.base import Array

# As many as the kernels take at once.
_SHARED_TOKENS = 192

# Each site's `x` and `g`.
Captures = dict[str, tuple[Array, Array]]


def hidden(network: Network, batch: Batch, run: Pass) -> Generator[None, None, mx.array]:
    """As `Batch.hidden`, but it may pause."""
    loras, stop = [run.lora] if run.lora else [], run.stop or network.depth
    tape = None if run.weights or batch.skip == stop else tape_for(network, [*batch.frozen, *loras])
    if tape is None:
        return batch.hidden(network, run)
    rows = Packing(network, tape, [batch], loras)
    states = yield from tape.states(rows.segments, range(batch.skip, stop), rows.below)
    [run.outputs[stop - 1]] = rows.padded(states)
    found: mx.array = run.outputs[stop - 1]
    return found


def outputs(
    network: Network, batches: Sequence[Batch], layers: int, weights: Tensors
) -> Generator[None, None, list[Any]]:
    """Each batch's output of the lowest `layers` layers, as the layer gives it. Small ones share a pass."""
    first = batches[0]
    tape = None if weights or first.skip == layers else tape_for(network, first.frozen)
    found = []
    if tape is None:
        for batch in batches:
            batch.hidden(network, run := Pass(stop=layers, weights=weights))
            found.append(run.outputs[layers - 1])
            del run  # it holds the output of every layer
            mx.eval(found[-1])
            yield
        return found
    for group in _small_groups(batches):
        rows = Packing(network, tape, group, [])
        found += rows.padded((yield from tape.states(rows.segments, range(first.skip, layers), rows.below)))
    return found


def _small_groups(batches: Sequence[Batch]) -> list[list[Batch]]:
    groups: list[list[Batch]] = []
    for batch in batches:
        if not groups or sum(each.size for each in (*groups[-1], batch)) > _SHARED_TOKENS:
            groups.append([])
        groups[-1].append(batch)
    return groups


@dataclass(eq=False)
class Part:
    """One step's rows in a pass. `gradient_at` is given their last layer's output, and may decline."""

    batches: Sequence[Batch]
    lora: Lora
    gradient_at: Callable[[list[mx.array]], list[mx.array] | None]
    outcome: Captures | Exception | None = None
    work: Generator[None, None, None] | None = None

    @property
    def tokens(self) -> int:
        return sum(len(row.tokens) for batch in self.batches for row in batch.rows)

    @property
    def form(self) -> tuple[int, tuple[str, ...]]:
        return self.batches[0].skip, tuple(self.lora.pairs)


class SharedPasses:
    """Small steps of different candidates that are ready together go through the weights together."""

    def __init__(self) -> None:
        self._waiting: list[Part] = []

    def differentiate(self, network: Network, tape: Tape, own: Part) -> Generator[None, None, Captures]:
        self._waiting.append(own)
        try:
            yield  # for the others to arrive
        finally:
            self._waiting = [each for each in self._waiting if each is not own]
        if own.work is None and own.outcome is None:
            parts = [own]
            for other in self._waiting:
                if other.form == own.form and sum(each.tokens for each in (*parts, other)) <= _SHARED_TOKENS:
                    parts.append(other)
            self._waiting = [each for each in self._waiting if each not in parts]
            work = _play(network, tape, parts)
            for each in parts:
                each.work = work
        # Each of its steps moves the pass on, so none depends on another's being run.
        while own.work is not None:
            next(own.work, None)
            yield
        if isinstance(own.outcome, Exception):
            raise own.outcome
        return own.outcome or {}


def _play(network: Network, tape: Tape, parts: Sequence[Part]) -> Generator[None, None, None]:
    skip, sites = parts[0].form
    try:
        rows = {part: Packing(network, tape, part.batches, [part.lora]) for part in parts}
        ends = itertools.accumulate(each.count for each in rows.values())
        spans = {part: slice(end - rows[part].count, end) for part, end in zip(parts, ends, strict=True)}
        below = np.concatenate([each.below for each in rows.values()])
        segments = [segment for each in rows.values() for segment in each.segments]
        halfway = yield from tape.forward(segments, skip, below, sites)
        above, going = np.zeros_like(halfway.states), []
        for part, span in spans.items():
            yield  # a reply need not wait for the rest
            try:
                if gradients := part.gradient_at(rows[part].padded(halfway.states[span])):
                    above[span] = rows[part].summed(gradients)
                    going.append(part)
            except Exception as error:  # it ends that step alone
                part.outcome = error
        if going:
            yield
            found = yield from halfway.backward(above)
            for part in going:
                part.outcome = {name: (x[spans[part]], g[spans[part]]) for name, (x, g) in found.items()}
    except Exception as error:  # every step in the pass is told
        for part in parts:
            part.outcome = error
    for part in parts:
        part.work = None
        part.outcome = part.outcome or {}
