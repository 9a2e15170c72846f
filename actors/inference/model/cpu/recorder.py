"""Records a model's own forward pass as a list of operations, by running it once on placeholders.

A `Value` offers only what tape.c can do. Anything else that the model asks of it, or of a cache, raises,
and that model is run by MLX as before. A position is opaque, so no choice that depends on it is recorded.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any
from unittest import mock

import mlx.core as mx
import numpy as np

from afterturn.actors.inference.model.cpu.program import Kind, Op
from afterturn.actors.inference.model.cpu.weights import Matrix
from afterturn.schemas.base import Array

# The sequences and tokens of the recorded call. The operations are the same for any others.
SHAPE = (2, 3)
_TOKENS = math.prod(SHAPE)
_WIDEST_VECTOR = 16


@dataclass(frozen=True, eq=False)
class Value(str):
    """An operation's result, seen through `places`: where each element lies in its rows, one a token.

    It is a string because `mx.compile` hands those on as they are, and no operation of MLX takes one.
    """

    ops: list[Op]
    op: int
    places: Array
    dtype = mx.float32

    def __new__(cls, *_: Any, **__: Any) -> "Value":
        return super().__new__(cls)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.places.shape

    @property
    def ndim(self) -> int:
        return self.places.ndim

    @property
    def width(self) -> int:
        return self.ops[self.op].width

    def reshape(self, *shape: Any) -> "Value":
        return replace(self, places=self.places.reshape(*shape))

    def transpose(self, *axes: Any) -> "Value":
        return replace(self, places=self.places.transpose(*axes))

    def swapaxes(self, first: int, second: int) -> "Value":
        return replace(self, places=self.places.swapaxes(first, second))

    def astype(self, dtype: mx.Dtype) -> "Value":
        _need(dtype == mx.float32)
        return self

    def then(self, kind: Kind, *others: "Value", **fields: Any) -> "Value":
        """A result of the same shape."""
        _need(all(np.array_equal(self.places, other.places) for other in others))
        self.ops.append(Op(kind, tuple(each.op for each in (self, *others)), self.width, **fields))
        return replace(self, op=len(self.ops) - 1)

    def in_rows(self) -> "Value":
        _need(np.array_equal(self.places, _places(self.width)))
        return self

    def in_heads(self) -> "Value":
        _need(
            np.array_equal(
                self.places, _places(self.width).reshape(*SHAPE, -1, self.shape[-1]).swapaxes(1, 2)
            )
        )
        return self

    def __add__(self, other: Any) -> "Value":
        if isinstance(other, Value):
            return self.then(Kind.ADD, other)
        return self.in_rows().then(Kind.SHIFT, data=_constant(other, self.width))

    def __mul__(self, other: Any) -> "Value":
        if isinstance(other, Value):
            return self.then(Kind.MULTIPLY, other)
        return self if float(other) == 1 else self.then(Kind.SCALE, number=float(other))

    def __truediv__(self, other: Any) -> "Value":
        return self * (1 / float(other))

    def __bool__(self) -> bool:
        raise TypeError("a placeholder has no value")

    __radd__, __rmul__ = __add__, __mul__


class _Position:
    def __bool__(self) -> bool:
        raise TypeError("a placeholder has no value")

    def __eq__(self, other: object) -> bool:
        return bool(self)


@dataclass(eq=False)
class _Stored:
    """Stands for one layer's cache, and for the keys and values that it gives back."""

    layer: int
    keys_shape: tuple[int, ...] = ()
    offset: _Position = field(default_factory=_Position)

    def make_mask(self, length: int, return_array: bool = False, window_size: int | None = None) -> str:
        _need(not return_array and window_size is None)
        return "causal"

    def update_and_fetch(self, keys: Value, values: Value) -> tuple["_Stored", "_Stored"]:
        _need(not self.keys_shape and keys.shape[-1] % _WIDEST_VECTOR == 0)
        self.keys_shape = (
            keys.in_heads().then(Kind.STORE, values, size=keys.shape[-1], index=self.layer).shape
        )
        return self, self


def record(forward: Callable[[mx.array, list[Any]], Any], layers: int) -> tuple[Value, tuple[int, int]]:
    """The logits, and the number and size of each layer's heads of keys."""
    cache = [_Stored(layer) for layer in range(layers)]
    with _recording([]):
        logits = forward(mx.zeros(SHAPE, mx.int32), cache)
    [(_, heads, _, size)] = {layer.keys_shape for layer in cache}
    return logits.in_rows(), (heads, size)


@contextmanager
def _recording(ops: list[Op]) -> Iterator[None]:
    frequencies: dict[bytes, Array] = {}

    def made(op: Op) -> Value:
        ops.append(op)
        return Value(ops, len(ops) - 1, _places(op.width))

    def embed(matrix: Matrix, tokens: mx.array) -> Value:
        return made(Op(Kind.EMBED, (), matrix.inputs, data=matrix))

    def project(matrix: Matrix, x: Value) -> Value:
        _need(x.in_rows().width == matrix.inputs)
        return made(Op(Kind.PROJECT, (x.op,), matrix.outputs, data=matrix))

    def split(x: Value, cuts: Any, axis: int = 0) -> list[Value]:
        _need(axis in (-1, 2))
        parts = np.split(np.arange(x.in_rows().width), cuts)
        return [made(Op(Kind.SLICE, (x.op,), len(part), x.width, part[0])) for part in parts]

    def rope(
        x: Value, dims: int, *, traditional: bool, base: Any, scale: float, offset: Any, freqs: Any = None
    ) -> Value:
        _need(isinstance(offset, _Position) and dims % 2 == 0 and dims <= x.shape[-1])
        half = dims // 2  # as MLX computes them, to the last bit
        steps = mx.arange(0, -half, -1, dtype=mx.float32)
        own = _constant(mx.exp(steps * (math.log(base) / half)) if freqs is None else 1 / freqs, half)
        kind, shared = (
            Kind.ROTATE_PAIRS if traditional else Kind.ROTATE_HALVES,
            frequencies.setdefault(own.tobytes(), own),
        )
        return x.in_heads().then(kind, size=x.shape[-1], index=dims, number=scale, data=shared)

    with ExitStack() as patches:
        for owner, name, function in (
            (Matrix, "look_up", embed),
            (Matrix, "times", project),
            (mx, "split", split),
            (mx, "sigmoid", lambda x: x.then(Kind.SIGMOID)),
            (mx.fast, "rms_norm", _norm),
            (mx.fast, "rope", rope),
            (mx.fast, "scaled_dot_product_attention", _attention),
        ):
            patches.enter_context(mock.patch.object(owner, name, function))
        yield


def _norm(x: Value, weight: mx.array | None, eps: float) -> Value:
    size = x.shape[-1]
    _need(x.width % size == 0 and (x.places - np.arange(size) == x.places[..., :1] // size * size).all())
    return x.then(Kind.NORM, size=size, number=eps, data=None if weight is None else _constant(weight, size))


def _attention(
    q: Value, keys: _Stored, values: _Stored, *, scale: float, mask: Any, sinks: Any = None
) -> Value:
    _, heads, _, size = keys.keys_shape
    _need(keys is values and mask == "causal" and sinks is None)
    _need(q.shape[-1] == size and q.shape[1] % heads == 0)
    return q.in_heads().then(Kind.ATTEND, size=size, index=keys.layer, number=scale)


def _places(width: int) -> Array:
    return np.arange(_TOKENS * width).reshape(*SHAPE, width)


def _constant(values: mx.array, width: int) -> Array:
    _need(values.shape == (width,))
    return np.array(values.astype(mx.float32))


def _need(condition: Any) -> None:
    if not condition:
        raise TypeError("tape.c has no such operation")
