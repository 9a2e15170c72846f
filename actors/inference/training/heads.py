"""Classification heads: a linear map of the standardized mean of the last layer's output."""

from collections.abc import Sequence

import mlx.core as mx
import numpy as np

from afterturn.actors.inference.model.loss import log_softmax, sigmoid
from afterturn.actors.inference.model.methods import Tensors, unit
from afterturn.actors.inference.training.rows import TokenRow
from afterturn.schemas.base import Array
from afterturn.schemas.errors import InvalidInput, NotFound
from afterturn.schemas.lora import HEAD, Head, LoraSpec


def find(spec: LoraSpec, name: str | None) -> Head:
    names = [head.name for head in spec.heads]
    if name is None and len(names) > 1:
        raise InvalidInput(f"name the task to classify by: {', '.join(names)}")
    if not names or name not in (None, *names):
        raise NotFound(
            f"the adapter has no classifier {name or 'at all'}; it has: {', '.join(names) or 'none'}"
        )
    return spec.heads[names.index(name) if name else 0]


def pooled(head: Head, hidden: mx.array, rows: Sequence[TokenRow]) -> mx.array:
    """The opening token is left out, since a model parks its attention there."""
    shares = np.zeros((len(rows), 1 + head.context, hidden.shape[1]), np.float32)
    for share, row in zip(shares, rows, strict=True):
        start = 1 + row.context
        share[0, start : len(row.tokens)] = 1 / (len(row.tokens) - start)
        share[1:, 1:start] = 1 / max(row.context, 1)
    return (mx.array(shares) @ unit(hidden)).reshape(len(rows), -1)


def logits(head: Head, tensors: Tensors, features: mx.array) -> mx.array:
    weight, bias, centre, gain = (
        tensors[f"{HEAD}{head.name}.{part}"] for part in ("weight", "bias", "centre", "gain")
    )
    return ((features - centre) * gain) @ weight.T + bias


def probabilities(head: Head, values: Array) -> Array:
    return sigmoid(values) if head.multiple else np.exp(log_softmax(values))


def calibrate(head: Head, values: dict[str, Array], features: Array, labels: Array) -> None:
    """A model's outputs share one large direction, which would take a head many steps to see past."""
    name, variance = f"{HEAD}{head.name}", features.var(axis=0)
    values[f"{name}.centre"][:] = features.mean(axis=0)
    values[f"{name}.gain"][:] = 1 / np.sqrt(variance + 0.05 * variance.mean() + 1e-4)
    if head.multiple:
        prior = (labels.sum(axis=0) + 0.5) / (len(labels) + 1)
        values[f"{name}.bias"][:] = np.log(prior / (1 - prior))
