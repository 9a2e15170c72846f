"""Training passes on a tape, which takes all of a pass's rows at once and none of their padding."""

import itertools
from collections.abc import Callable, Generator, Sequence

import mlx.core as mx
import numpy as np

from afterturn.actors.inference.model.cpu.past import Past
from afterturn.actors.inference.model.cpu.program import Segment
from afterturn.actors.inference.model.cpu.tape import Tape
from afterturn.actors.inference.model.network import Lora, Network, Pass
from afterturn.actors.inference.model.playback import tape_for
from afterturn.actors.inference.training.batch import Batch
from afterturn.schemas.base import Array


def hidden(network: Network, batch: Batch, run: Pass) -> Generator[None, None, mx.array]:
    """As `Batch.hidden`, but it may pause."""
    loras, stop = [run.lora] if run.lora else [], run.stop or network.depth
    tape = None if run.weights or batch.skip == stop else tape_for(network, [*batch.frozen, *loras])
    if tape is None:
        return batch.hidden(network, run)
    segments = _segments(network, tape, [batch], loras)
    states = yield from tape.states(segments, range(batch.skip, stop), _below([batch]))
    [run.outputs[stop - 1]] = _padded([batch], states)
    found: mx.array = run.outputs[stop - 1]
    return found


def differentiated(
    network: Network,
    tape: Tape,
    batches: Sequence[Batch],
    lora: Lora,
    gradient_at: Callable[[list[mx.array]], list[mx.array] | None],
) -> Generator[None, None, dict[str, tuple[Array, Array]]]:
    """Each site's `x` and `g`. `gradient_at` is given the last layer's output, and may decline."""
    segments = _segments(network, tape, batches, [lora])
    halfway = yield from tape.forward(segments, batches[0].skip, _below(batches), tuple(lora.pairs))
    yield
    gradients = gradient_at(_padded(batches, halfway.states))
    if gradients is None:
        return {}
    yield  # a reply need not wait for the backward half
    return (yield from halfway.backward(_unpadded(batches, gradients)))


def _segments(network: Network, tape: Tape, batches: Sequence[Batch], loras: Sequence[Lora]) -> list[Segment]:
    empty = network.new_cache()
    return [
        Segment(
            row.tokens,
            Past(batch.cache or empty, tape.heads, len(row.tokens), batch.skip, index),
            [*batch.frozen, *loras],
        )
        for batch in batches
        for index, row in enumerate(batch.rows)
    ]


def _below(batches: Sequence[Batch]) -> Array | None:
    return _unpadded(batches, [batch.skipped for batch in batches]) if batches[0].skip else None


def _unpadded(batches: Sequence[Batch], arrays: Sequence[mx.array]) -> Array:
    return np.concatenate(
        [
            states[: len(row.tokens)]
            for batch, array in zip(batches, arrays, strict=True)
            for row, states in zip(batch.rows, np.asarray(array), strict=True)
        ]
    )


def _padded(batches: Sequence[Batch], states: Array) -> list[mx.array]:
    """Padding repeats a row's last state."""
    starts = itertools.accumulate((len(row.tokens) for batch in batches for row in batch.rows), initial=0)
    places = (
        [next(starts) + np.minimum(np.arange(batch.shape[1]), len(row.tokens) - 1) for row in batch.rows]
        for batch in batches
    )
    return [mx.array(states[np.array(each)]) for each in places]
