"""Keys and values as the C library reads them, and their way from and to mlx-lm's caches."""

import math
from collections.abc import Sequence
from typing import Any

import mlx.core as mx
import numpy as np

from afterturn.schemas.base import Array

# Floats in a line of the processor's cache.
LINE = 16
_LEAST_GROWTH = 64


class Past:
    """One sequence's, from layer `first` on. The library appends in place, so they are a copy."""

    def __init__(
        self, cache: Sequence[Any], heads: tuple[int, int], room: int, first: int = 0, row: int = 0
    ) -> None:
        """A cache of several rows is padded on the left."""
        layers, self._first = cache[first:], first
        end, padding = layers[0].size(), getattr(layers[0], "left_padding", None)
        start = 0 if padding is None else int(np.asarray(padding)[row])
        self.length: int = end - start
        self._values = aligned(len(layers), 2, heads[0], self.length + room, heads[1])
        for own, layer in zip(self._values, layers if self.length else [], strict=False):
            own[0, :, : self.length] = np.asarray(layer.keys)[row, :, start:end]
            own[1, :, : self.length] = np.asarray(layer.values)[row, :, start:end]

    def with_room(self, tokens: int) -> tuple[int, int]:
        """Its capacity in tokens, and where layer 0 would lie."""
        before, (*outer, capacity, size) = self._values, self._values.shape
        if self.length + tokens > capacity:
            capacity = self.length + max(tokens, _LEAST_GROWTH, capacity // 4)
            self._values = aligned(*outer, capacity, size)
            self._values[..., : self.length, :] = before[..., : self.length, :]
        return capacity, self._values.ctypes.data - self._first * self._values[0].nbytes

    def into(self, cache: list[Any]) -> list[Any]:
        for own, layer in zip(self._values if self.length else [], cache[self._first :], strict=False):
            layer.keys, layer.values = (mx.array(part[None, :, : self.length]) for part in own)
            layer.offset = self.length
        return cache


def aligned(*shape: int) -> Array:
    count = math.prod(shape)
    values = np.empty(count + LINE, np.float32)
    return values[-values.ctypes.data % (4 * LINE) // 4 :][:count].reshape(shape)
