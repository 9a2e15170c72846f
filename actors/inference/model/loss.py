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
    return _softmax(logits)[1]


def cross_entropy(logits: Array, targets: Array, smoothing: float = 0.0) -> RowLosses:
    rows = np.arange(len(targets))
    best = logits.argmax(axis=-1)
    shifted = logits - logits[rows, best][:, None]
    gradient = _exp(shifted)
    total = gradient.sum(axis=-1)
    gradient /= total[:, None]
    gradient[rows, targets] -= 1 - smoothing
    losses = np.log(total) - (1 - smoothing) * shifted[rows, targets]
    if smoothing:
        gradient -= smoothing / logits.shape[1]
        losses -= smoothing * shifted.mean(axis=-1)
    return RowLosses(losses, best == targets, gradient)


def soft_cross_entropy(logits: Array, shares: Array, smoothing: float = 0.0) -> RowLosses:
    (probs, log_probs), wanted = _softmax(logits), (1 - smoothing) * shares + smoothing / logits.shape[1]
    right = shares[np.arange(len(shares)), logits.argmax(axis=-1)] == shares.max(axis=-1)
    return RowLosses(-(wanted * log_probs).sum(axis=-1), right, probs - wanted)


def binary_cross_entropy(logits: Array, shares: Array, smoothing: float = 0.0) -> RowLosses:
    """The mean over labels."""
    wanted, right = (1 - smoothing) * shares + smoothing / 2, ((logits > 0) == (shares >= 0.5)).all(axis=-1)
    losses = (np.logaddexp(0, logits) - wanted * logits).mean(axis=-1)
    return RowLosses(losses, right, (sigmoid(logits) - wanted) / logits.shape[1])


def sigmoid(logits: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))


def distillation(teacher_logits: Array, logits: Array, temperature: float) -> RowLosses:
    """T² · KL(teacher ‖ student) at temperature T. The T² keeps the gradient's size as T grows."""
    (wanted, log_wanted), (gradient, log_probs) = (
        _softmax(each, temperature) for each in (teacher_logits, logits)
    )
    log_wanted -= log_probs
    gradient -= wanted
    gradient *= temperature
    losses = temperature**2 * np.einsum("rv,rv->r", wanted, log_wanted)
    return RowLosses(losses, logits.argmax(axis=-1) == teacher_logits.argmax(axis=-1), gradient)


def mixed(first: RowLosses, second: RowLosses, share: float) -> RowLosses:
    """`share` is the second's."""
    losses = (1 - share) * first.losses + share * second.losses
    return RowLosses(losses, first.right, (1 - share) * first.gradient + share * second.gradient)


def _softmax(logits: Array, temperature: float = 1.0) -> tuple[Array, Array]:
    """The probabilities and their logarithms, from one `exp`."""
    shifted = logits - logits.max(axis=-1, keepdims=True)
    shifted /= temperature
    shares = _exp(shifted)
    total = shares.sum(axis=-1, keepdims=True)
    shares /= total
    shifted -= np.log(total)
    return shares, shifted


def _exp(values: Array) -> Array:
    # The floor keeps results and their products out of the subnormal range, where a CPU is very slow.
    floored = np.maximum(values, -40)
    return np.asarray(np.exp(floored, out=floored))
