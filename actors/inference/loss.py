"""The loss and its exact gradient with respect to the logits.

This is numpy, not MLX, because MLX's `exp` on a CPU is scalar and would cost as much as the model.
"""

from dataclasses import dataclass

import numpy as np

from afterturn.schemas.base import Array


@dataclass(frozen=True)
class RowLosses:
    losses: Array
    # Whether greedy decoding would pick the target token.
    right: Array
    gradient: Array


def log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    shifted -= np.log(_exp(shifted).sum(axis=-1, keepdims=True))
    return np.asarray(shifted)


def cross_entropy(logits: Array, targets: Array) -> RowLosses:
    rows = np.arange(len(targets))
    best = logits.argmax(axis=-1)
    shifted = logits - logits[rows, best][:, None]
    gradient = _exp(shifted)
    total = gradient.sum(axis=-1)
    gradient /= total[:, None]
    gradient[rows, targets] -= 1
    return RowLosses(np.log(total) - shifted[rows, targets], best == targets, gradient)


def kl_from(base_log_probs: Array, logits: Array) -> RowLosses:
    """KL(base ‖ adapted) for each row."""
    log_probs, base = log_softmax(logits), _exp(base_log_probs)
    losses = np.einsum("rv,rv->r", base, base_log_probs - log_probs)
    return RowLosses(losses, logits.argmax(axis=-1) == base.argmax(axis=-1), _exp(log_probs) - base)


def _exp(values: Array) -> Array:
    # The floor keeps results and their products out of the subnormal range, where a CPU is very slow.
    floored = np.maximum(values, -40)
    return np.asarray(np.exp(floored, out=floored))
