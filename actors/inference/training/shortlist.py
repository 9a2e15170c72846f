"""A softmax over the few tokens that matter. The output head is a large part of a small model's step.

The model's own head still runs: some rows of its weights stand in for all of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import mlx.core as mx
import numpy as np

from afterturn.actors.footprint import HEAD_ROWS
from afterturn.actors.inference.model.methods import Tensors
from afterturn.actors.inference.model.network import Network, Pass
from afterturn.actors.inference.model.prefixes import finish
from afterturn.actors.inference.training import played
from afterturn.actors.inference.training.batch import Batch
from afterturn.schemas.base import Array

_TOKENS_A_ROW = 1024


@dataclass(frozen=True)
class Shortlist:
    # In ascending order.
    tokens: Array
    weights: Tensors


def note_likely(network: Network, batch: Batch) -> None:
    """Finds each row's targets, and the tokens that come nearest to the lead anywhere in its answer."""
    hidden = finish(played.hidden(network, batch, Pass()))
    parts = [(index, hidden[index, row.answer_positions]) for index, row in enumerate(batch.rows)]
    for index, row in enumerate(batch.rows):
        if row.teacher and row.teacher.prompt is not None:
            parts.append((index, mx.array(batch.teacher_states[index], hidden.dtype)))
    owners = np.repeat([index for index, _ in parts], [len(part) for _, part in parts])
    states, gaps = mx.concatenate([part for _, part in parts]), dict[int, Array]()
    for start in range(0, len(states), HEAD_ROWS):
        logits = np.asarray(network.head(states[start : start + HEAD_ROWS], batch.frozen).astype(mx.float32))
        for index, each in zip(owners[start:].tolist(), logits, strict=False):
            gaps[index] = np.minimum(each.max() - each, gaps.get(index, np.inf))
    for index, gap in gaps.items():
        count = min(_TOKENS_A_ROW, len(gap))
        batch.likely[index] = np.union1d(np.argpartition(gap, count - 1)[:count], batch.rows[index].targets)


def shortlist_of(network: Network, batches: Sequence[Batch]) -> Shortlist | None:
    """None where the head's weights cannot be told from the model's others."""
    frozen, likely = batches[0].frozen, [each for batch in batches for each in batch.likely.values()]
    if not likely or not network.splits_head or any(lora.spec.method == "full" for lora in frozen):
        return None
    tokens = np.unique(np.concatenate(likely))
    outer = {name: each for name, each in network.weights.stored.items() if network.layer_of(name) is None}
    width = max((each.shape[0] for each in outer.values() if each.ndim == 2), default=0)
    if width <= tokens[-1]:
        return None
    names = [name for name, each in outer.items() if each.shape[:1] == (width,)]
    return Shortlist(tokens, {name: network.weights.rows(name, tokens) for name in names})
