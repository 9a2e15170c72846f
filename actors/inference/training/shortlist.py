"""A softmax over the few tokens that matter. The output head is a large part of a small model's step.

The model's own head still runs: some rows of its weights stand in for all of them.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass

import mlx.core as mx
import numpy as np

from afterturn.actors.footprint import HEAD_ROWS
from afterturn.actors.inference.model.methods import Tensors
from afterturn.actors.inference.model.network import Network, Pass
from afterturn.actors.inference.training import played
from afterturn.actors.inference.training.batch import Batch
from afterturn.schemas.base import Array

_TOKENS_A_ROW = 1024


@dataclass(frozen=True)
class Shortlist:
    # In ascending order.
    tokens: Array
    weights: Tensors


def note_likely(network: Network, batches: Sequence[Batch]) -> Generator[None, None, None]:
    """Finds each row's targets, and the tokens that come nearest to the lead anywhere in its answer."""
    rows, parts = list[tuple[Batch, int]](), list[mx.array]()
    for batch in batches:
        hidden = yield from played.hidden(network, batch, Pass())
        for index, row in enumerate(batch.rows):
            own = [hidden[index, row.answer_positions]]
            if row.teacher and row.teacher.prompt is not None:
                own.append(mx.array(batch.teacher_states[index], hidden.dtype))
            rows.append((batch, index))
            parts.append(mx.concatenate(own))
        mx.eval(parts)
        yield
    if not rows:
        return
    owners = np.repeat(np.arange(len(rows)), [len(part) for part in parts])
    states, gaps = mx.concatenate(parts), dict[int, Array]()
    for start in range(0, len(states), HEAD_ROWS):
        logits = network.head(states[start : start + HEAD_ROWS], batches[0].frozen).astype(mx.float32)
        for owner, each in zip(owners[start:].tolist(), np.asarray(logits), strict=False):
            gaps[owner] = np.minimum(each.max() - each, gaps.get(owner, np.inf))
        del logits
        yield
    for owner, gap in gaps.items():
        (batch, index), count = rows[owner], min(_TOKENS_A_ROW, len(gap))
        batch.likely[index] = np.union1d(np.argpartition(gap, count - 1)[:count], batch.rows[index].targets)


def shortlist_of(network: Network, batches: Sequence[Batch], also: Array) -> Shortlist | None:
    """None where the head's weights cannot be told from the model's others."""
    frozen, likely = batches[0].frozen, [each for batch in batches for each in batch.likely.values()]
    if not likely or not network.splits_head or any(lora.spec.method == "full" for lora in frozen):
        return None
    tokens = np.unique(np.concatenate([*likely, also]))
    outer = {name: each for name, each in network.weights.stored.items() if network.layer_of(name) is None}
    width = max((each.shape[0] for each in outer.values() if each.ndim == 2), default=0)
    if width <= tokens[-1]:
        return None
    names = [name for name, each in outer.items() if each.shape[:1] == (width,)]
    return Shortlist(tokens, {name: network.weights.rows(name, tokens) for name in names})
