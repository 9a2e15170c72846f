"""A recorded forward pass, which the C library plays with no graph to build and no gradient.

One run takes any number of sequences, each with its own length, past and LoRAs.
"""

import ctypes
import weakref
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import mlx.core as mx
import numpy as np

from afterturn.actors.inference.model.cpu import blas
from afterturn.actors.inference.model.cpu.recorder import Kind, Op
from afterturn.actors.inference.model.cpu.weights import Matrix
from afterturn.actors.inference.model.taps import Lora
from afterturn.schemas.base import Array

# The records of tape.h.
_OP, _PATCH = np.dtype("i8,i8,i8,i8,i8,i8,i8,f8,u8"), np.dtype("i8,i8,i8,i8,f8,u8,u8")
# Floats in a line of the cache, and the tokens by which a past grows at least.
_LINE, _GROWTH = 16, 64


class Past:
    """One sequence's keys and values. The tape appends in place, so they are a copy of the cache's."""

    def __init__(self, cache: Sequence[Any], heads: tuple[int, int], room: int) -> None:
        self.length: int = cache[0].offset
        self.values = _aligned(len(cache), 2, heads[0], self.length + room, heads[1])
        for own, layer in zip(self.values, cache if self.length else [], strict=False):
            own[0, :, : self.length] = np.asarray(layer.keys)[0, :, : self.length]
            own[1, :, : self.length] = np.asarray(layer.values)[0, :, : self.length]

    def make_room(self, tokens: int) -> None:
        before, (*outer, capacity, size) = self.values, self.values.shape
        if self.length + tokens > capacity:
            self.values = _aligned(*outer, self.length + max(tokens, _GROWTH, capacity // 4), size)
            self.values[..., : self.length, :] = before[..., : self.length, :]

    def into(self, cache: list[Any]) -> list[Any]:
        for own, layer in zip(self.values if self.length else [], cache, strict=False):
            layer.keys, layer.values = (mx.array(part[None, :, : self.length]) for part in own)
            layer.offset = self.length
        return cache


@dataclass(frozen=True)
class Segment:
    tokens: Sequence[int]
    past: Past
    loras: Sequence[Lora] = ()


class Tape:
    def __init__(
        self,
        ops: list[Op],
        heads: tuple[int, int],
        outputs: Sequence[int],
        sites: Mapping[str, Matrix | None],
    ) -> None:
        """`outputs` are the operations that give each layer's output, and then the logits."""
        self.heads = heads
        self._ops, self._outputs = ops, outputs
        self._library: Any = blas.library()
        self._places = _allocate(ops)
        self._records = np.array([self._record(index, op) for index, op in enumerate(ops)], _OP)
        self._room = np.maximum.accumulate(self._places + np.array([_padded(op.width) for op in ops]))
        self._last_store = max(index for index, op in enumerate(ops) if op.kind == Kind.STORE)
        self._vocabulary = min(
            op.data.outputs for op in ops if op.kind == Kind.EMBED and isinstance(op.data, Matrix)
        )
        uses = defaultdict(list)
        for index, op in enumerate(ops):
            uses[id(op.data)].append(index)
        self._sites = {name: uses[id(matrix)] for name, matrix in sites.items() if matrix}
        # Each LoRA's patches, and the arrays that they point into.
        self._patches: weakref.WeakKeyDictionary[Lora, tuple[Array, list[Array]]] = (
            weakref.WeakKeyDictionary()
        )

    def fill(self, segments: Sequence[Segment]) -> None:
        """Only adds the tokens to each past."""
        self._play(segments, self._last_store)

    def logits(self, segments: Sequence[Segment]) -> Array:
        """A row for each token, which is added to its past."""
        return self._play(segments, self._outputs[-1])

    def states(self, segments: Sequence[Segment], layers: int) -> Array:
        """The output of the lowest `layers` layers. The pasts then lack the others' keys and values."""
        return self._play(segments, self._outputs[layers - 1])

    def _play(self, segments: Sequence[Segment], last: int) -> Array:
        tokens = np.array([token for each in segments for token in each.tokens], np.int64)
        if tokens.min() < 0 or tokens.max() >= self._vocabulary:
            raise ValueError(f"the model's tokens run from 0 to {self._vocabulary - 1}")
        table, parts, rows = [], [np.empty(0, _PATCH)], 0
        for each in segments:
            past, count = each.past, len(each.tokens)
            past.make_room(count)
            table.append((rows, count, past.length, past.values.shape[-2], past.values.ctypes.data))
            for lora in each.loras:
                parts.append(self._patches_of(lora).copy())
                parts[-1]["f1"], parts[-1]["f2"] = rows, count
            rows += count
        patches = np.concatenate(parts)
        patches = patches[np.argsort(patches["f0"], kind="stable")]
        values = _aligned(rows * self._room[last])
        arrays = self._records, np.array(table, np.uint64), patches, tokens, values
        counts = last + 1, len(table), len(patches), rows, self.heads[0]
        if not self._library.afterturn_play(
            (ctypes.c_uint64 * 10)(*(each.ctypes.data for each in arrays), *counts)
        ):
            raise MemoryError("no memory is left for attention")
        for each in segments:
            each.past.length += len(each.tokens)
        start, width = rows * self._places[last], self._ops[last].width
        return values[start : start + rows * width].reshape(rows, width)

    def _patches_of(self, lora: Lora) -> Array:
        if lora not in self._patches:
            records, held = [], list[Array]()
            for name, (a, b) in lora.pairs.items():
                pair = np.ascontiguousarray(a, np.float32), np.ascontiguousarray(np.asarray(b).T, np.float32)
                held += pair
                for index in self._sites.get(name, ()):
                    matrix: Any = self._ops[index].data
                    if (a.shape[1], b.shape[0]) != (matrix.inputs, matrix.outputs):
                        raise ValueError(f"the LoRA's {name} does not have the model's shape")
                    records.append(
                        (index, 0, 0, len(a), lora.spec.scale, *(each.ctypes.data for each in pair))
                    )
            self._patches[lora] = np.array(records, _PATCH), held
        return self._patches[lora][0]

    def _record(self, index: int, op: Op) -> tuple[float, ...]:
        x, y, *_ = (*self._places[list(op.reads)], 0, 0)
        data = (
            op.data.address if isinstance(op.data, Matrix) else 0 if op.data is None else op.data.ctypes.data
        )
        return op.kind, self._places[index], x, y, op.width, op.size, op.index, op.number, data


def _allocate(ops: Sequence[Op]) -> Array:
    """Where each result lies. A place is used again after its last reader, so that all stay in the cache."""
    last_reader = {read: index for index, op in enumerate(ops) for read in (index, *op.reads)}
    places, end = np.zeros(len(ops), np.int64), 0
    free: dict[int, list[int]] = defaultdict(list)
    for index, op in enumerate(ops):
        if not free[op.width]:
            free[op.width].append(end)
            end += _padded(op.width)
        places[index] = free[op.width].pop()
        for read in {index, *op.reads}:
            if last_reader[read] == index:
                free[ops[read].width].append(places[read])
    return places


def _padded(floats: int) -> int:
    return -(-floats // _LINE) * _LINE


def _aligned(*shape: int) -> Array:
    count = int(np.prod(shape))
    values = np.empty(count + _LINE, np.float32)
    return values[-values.ctypes.data % (4 * _LINE) // 4 :][:count].reshape(shape)
