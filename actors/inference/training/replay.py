"""Rows that come back in many steps, each time among other rows.

Each is kept alone, without the keys and values of the system prompt, which a job's rows share. A step
stacks them, so that the weights are read once a pass and not once a row.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import mlx.core as mx
import numpy as np
from mlx_lm.models.cache import KVCache

from afterturn.actors.inference.model.network import Cache, merge
from afterturn.actors.inference.model.prefixes import shared_length
from afterturn.actors.inference.training.batch import Batch, stacked
from afterturn.actors.inference.training.rows import in_passes

# For each trained layer: keys and values.
_Layers = list[tuple[mx.array, mx.array]]


@dataclass(frozen=True)
class Stem:
    """One prompt, whose start the job's other prompts have too."""

    tokens: tuple[int, ...]
    layers: _Layers

    @classmethod
    def of(cls, prompt: tuple[int, ...], batch: Batch) -> "Stem":
        return cls(prompt, _part(batch, 0, len(prompt)))

    @property
    def nbytes(self) -> int:
        return _size(self.layers)


@dataclass(frozen=True)
class KeptRow:
    # Of one row, with no cache.
    batch: Batch
    stem: Stem
    # How many of the prompt's tokens are the stem's.
    shared: int
    rest: _Layers

    @classmethod
    def of(cls, prompt: tuple[int, ...], batch: Batch, stem: Stem) -> "KeptRow":
        shared = shared_length(prompt, stem.tokens)
        return cls(replace(batch, cache=None), stem, shared, _part(batch, shared, len(prompt)))

    @property
    def nbytes(self) -> int:
        return self.batch.nbytes + _size(self.rest)

    def cache(self) -> Cache:
        layers = []
        for stem, rest in zip(self.stem.layers, self.rest, strict=True):
            layers.append(KVCache())
            layers[-1].keys, layers[-1].values = (
                mx.concatenate([start[:, :, : self.shared], end], axis=2)
                for start, end in zip(stem, rest, strict=True)
            )
            layers[-1].offset = layers[-1].keys.shape[2]
        return layers


def can_keep(cache: Cache) -> bool:
    """Sliding windows and recurrent state cannot be cut in two."""
    return all(type(layer) is KVCache for layer in cache)


def stacked_passes(kept: Sequence[KeptRow]) -> list[list[Batch]]:
    passes = []
    for group in in_passes([each.batch.rows[0] for each in kept]):
        batch = stacked([replace(kept[index].batch, examples=[index]) for index in group])
        trained = merge([kept[index].cache() for index in group])
        mx.eval([(layer.keys, layer.values) for layer in trained])
        # A skipped layer's cache is read only for the model's masks.
        batch.cache = [trained[0]] * batch.skip + trained
        passes.append([batch])
    return passes


def _part(batch: Batch, start: int, end: int) -> _Layers:
    def copied(values: mx.array) -> mx.array:  # a slice would keep the whole cache alive
        return mx.array(np.array(values[:, :, start:end].astype(mx.float32)), values.dtype)

    return [(copied(layer.keys), copied(layer.values)) for layer in (batch.cache or [])[batch.skip :]]


def _size(layers: _Layers) -> int:
    return sum(keys.nbytes + values.nbytes for keys, values in layers)
