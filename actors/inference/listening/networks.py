"""The classifier and the matcher. `xp` is numpy here, and PyTorch in benchmarks/listening_fit.py.

Token states are padded to [texts, tokens, width], with a mask of [texts, tokens, 1].
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from afterturn.actors.inference.recall.encoder import Encoding
from afterturn.actors.inference.recall.weights import linear
from afterturn.schemas.base import Array

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

Weights = Mapping[str, Any]

# How sharply a token attends to its likeness in the other text.
_SHARPNESS = 12.0
_LONG_MESSAGE = 12


def states(encoding: Encoding) -> Array:
    """Each token's middle and last state, both scaled to unit variance."""
    layers = (encoding.middle, encoding.last)
    return np.concatenate([each / each.std(axis=-1, keepdims=True) for each in layers], axis=-1)


def padded(rows: Sequence[Array]) -> tuple[Array, Array]:
    values = np.zeros((len(rows), max(map(len, rows)), *rows[0].shape[1:]), rows[0].dtype)
    mask = np.zeros((*values.shape[:2], 1), np.float32)
    for index, row in enumerate(rows):
        values[index, : len(row)], mask[index, : len(row)] = row, 1
    return values, mask


def layout(sentences: Sequence[str]) -> Array:
    """Where each sentence stands in its message, and how it ends."""
    size = math.log(min(len(sentences), _LONG_MESSAGE))
    return np.array(
        [
            (size, index == 0, each.endswith("\n"), each.rstrip().endswith(":"), each.rstrip().endswith("?"))
            for index, each in enumerate(sentences)
        ],
        np.float32,
    )


def sentence_vectors(xp: Any, weights: Weights, tokens: Any, mask: Any) -> Any:
    hidden = linear(weights, "token", tokens).clip(min=0) * mask
    whole = linear(weights, "whole", _mean(tokens * mask, mask)).clip(min=0)
    return linear(weights, "sentence", xp.concatenate([whole, *_pooled(xp, hidden, mask)], -1)).clip(min=0)


def kind_logits(xp: Any, weights: Weights, sentences: Any, places: Any) -> Any:
    """Sentences are [messages, sentences, width], and zero where padded.

    The same words are a fact alone and none in a puzzle, so each sees those before it and after it.
    """
    count = sentences.shape[1]
    earlier = xp.tril(xp.ones((count, count), dtype=sentences.dtype), -1)[:, :, None]
    signs = linear(weights, "sign", sentences).clip(min=0) * (xp.amax(sentences, -1) > 0)[..., None]
    before, after = (xp.amax(signs[:, None] * each, 2) for each in (earlier, earlier.swapaxes(0, 1)))
    context = xp.concatenate([sentences, _shifted(xp, signs, 1), before, after, places], -1)
    return linear(weights, "kind", linear(weights, "context", context).clip(min=0)) + linear(
        weights, "alone", sentences
    )


def clash_logits(
    xp: Any, weights: Weights, new: Sequence[Any], old: Sequence[Any], adjacent: Any
) -> tuple[Any, Any, Any]:
    """Whether the new text replaces the old, and for each token of each whether it is the value that changes.

    A side is its states, mask and token ids. This is Parikh et al.'s decomposable attention: each token is
    compared with its likeness in the other text, which tells "my sister" from "my brother" as no cosine does.
    """
    half = new[0].shape[-1] // 2
    likeness = [
        new[0][..., part] @ old[0][..., part].swapaxes(1, 2) / half
        for part in (slice(half), slice(half, None))
    ]
    likeness.append((new[2][:, :, None] == old[2][:, None, :]) * old[1].swapaxes(1, 2) * new[1])
    projected = [linear(weights, "project", side[0]) for side in (new, old)]
    sides = (
        _compared(xp, weights, "new", projected, likeness, new[1], old[1]),
        _compared(
            xp, weights, "old", projected[::-1], [each.swapaxes(1, 2) for each in likeness], old[1], new[1]
        ),
    )
    # How alike the texts are as a whole holds for topics that were never trained on.
    overall = [4 * _mean(_mean(each * new[1], new[1])[..., None] * old[1], old[1]) for each in likeness[:2]]
    pooled, windows = [adjacent[:, None], *overall], {}
    # A word that differs is the value, or sets two things apart ("gym locker"). Its neighbours tell which.
    for name, hidden, mask in zip(("new", "old"), sides, (new[1], old[1]), strict=True):
        window = xp.concatenate([_shifted(xp, hidden, 1), hidden, _shifted(xp, hidden, -1)], -1)
        windows[name] = linear(weights, f"{name}_window", window)
        pooled += [*_pooled(xp, hidden, mask), *_pooled(xp, windows[name].clip(min=0) * mask, mask)]
    both = linear(weights, "both", xp.concatenate(pooled, -1)).clip(min=0)
    values = []
    for name, window in windows.items():
        inner = window + linear(weights, f"{name}_hint", both)[:, None]
        values.append(linear(weights, f"{name}_value", inner.clip(min=0))[..., 0])
    return linear(weights, "clash", both)[:, 0], values[0], values[1]


def _compared(
    xp: Any,
    weights: Weights,
    name: str,
    projected: list[Any],
    likeness: list[Any],
    mask: Any,
    other_mask: Any,
) -> Any:
    own, other = projected
    attention = xp.exp(_SHARPNESS * (likeness[0] + likeness[1] - 2) / 2) * other_mask.swapaxes(1, 2)
    aligned = attention @ other / (attention.sum(-1)[..., None] + 1e-12)
    best = [4 * xp.amax(each, -1)[..., None] - 2 for each in likeness]
    features = xp.concatenate([own, aligned, abs(own - aligned), own * best[0], *best], -1)
    return linear(weights, name, features).clip(min=0) * mask


def _mean(x: Any, mask: Any) -> Any:
    return x.sum(1) / mask.sum(1)


def _pooled(xp: Any, hidden: Any, mask: Any) -> tuple[Any, Any]:
    return _mean(hidden, mask), xp.amax(hidden, 1)


def _shifted(xp: Any, x: Any, by: int) -> Any:
    edge = x[:, :1] * 0
    return xp.concatenate([edge, x[:, :-1]] if by > 0 else [x[:, 1:], edge], 1)
