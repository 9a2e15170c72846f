"""A model's matrices, kept as narrow as loses nothing, and widened inside the C library's kernels.

MLX sends only float32 products to BLAS. So each matrix gets a float32 stand-in of its shape, whose memory
starts with a header that our `cblas_sgemm` knows (product.h). MLX never looks inside an operand, and the
gradient of `x @ stand_in` is a product with the same memory, so gradients need no code of their own.
"""

import ctypes
import mmap
import secrets
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import mlx.core as mx
import mlx.nn as nn
import numpy as np
from mlx.utils import tree_flatten

from afterturn.actors.inference.model.cpu import blas
from afterturn.schemas.base import Array

_FLOATS = {mx.float32: 0, mx.bfloat16: 1, mx.float16: 2}
_BITS = {8: 3, 4: 4}
# In floats: a line of the cache, which is also a header. And the weights that a kernel widens together.
_LINE, _CHUNK = 16, 32
_KEY = [secrets.randbits(62) + 1, secrets.randbits(62)]
_MADV_HUGEPAGE = 14  # not every build of Python names it
_KINDS = (nn.Linear, nn.Embedding, nn.QuantizedLinear, nn.QuantizedEmbedding)


class Matrix:
    """One module's weight, with a row for each output."""

    def __init__(self, module: Any, memory: "_Memory") -> None:
        names = _stored(module)
        self.outputs, self.inputs = _shape(module)
        header = memory.take(_LINE)
        self.address: int = memory.floats[header:].ctypes.data
        # It claims more memory than there is, so nothing but a product may read it.
        self._stand_in = memory.view(header, self.inputs, self.outputs)
        mx.eval(self._stand_in)
        fields = memory.floats[header : header + _LINE].view(np.int64)
        kind = _BITS[module.bits] if len(names) > 1 else _FLOATS[module.weight.dtype]
        fields[:5] = [*_KEY, kind, self.outputs, self.inputs]
        if not self._narrow(module, memory):
            starts = [memory.place(module, name) for name in names]
            if len(names) > 1:
                fields[5:] = [module.group_size.bit_length() - 1, *(4 * (at - header) for at in starts[1:])]
        self._own = {name: module[name] for name in names}
        # Of the header and all that follows it.
        self.nbytes = 4 * (memory.take(0) - header)

    def _narrow(self, module: Any, memory: "_Memory") -> bool:
        """Holds bfloat16 in 12 bits, as narrow.c describes, if it can."""
        if module.weight.dtype != mx.bfloat16:
            return False
        values, narrow = np.ascontiguousarray(module.weight.view(mx.uint16)), _library().afterturn_narrow
        narrow.restype = ctypes.c_int64
        if used := narrow(ctypes.c_void_p(self.address), ctypes.c_void_p(values.ctypes.data)):
            memory.take(_floats(used))
            # MLX is lazy, so this is computed only for a model whose own code reads its weight.
            module.weight = (mx.eye(self.inputs) @ self._stand_in).T.astype(mx.bfloat16)
        return bool(used)

    def is_in(self, module: Any) -> bool:
        """Other weights may stand in for the module's while a graph is built."""
        return all(module[name] is value for name, value in self._own.items())

    @property
    def is_faster_rounded(self) -> bool:
        return bool(_library().afterturn_rounds(ctypes.c_void_p(self.address)))

    def times(self, x: mx.array) -> mx.array:
        return x.astype(mx.float32) @ self._stand_in

    def look_up(self, tokens: mx.array) -> mx.array:
        found = np.empty((*tokens.shape, self.inputs), np.float32)
        self._widen(np.ravel(tokens), found)
        return mx.array(found)

    def rows(self, indices: Array) -> mx.array:
        # A buffer of MLX's, in a size that it is likely to have kept: fresh pages cost more than the work.
        found = mx.zeros((-(-len(indices) // 1024) * 1024, self.inputs))
        self._widen(indices, np.asarray(found))
        return found[: len(indices)]

    def _widen(self, indices: Array, into: Array) -> None:
        chosen = np.arange(self.outputs, dtype=np.int64)[indices]
        pointers = map(ctypes.c_void_p, (self.address, chosen.ctypes.data, into.ctypes.data))
        _library().afterturn_rows(*pointers, len(chosen))


def hold(model: Any) -> None:
    """Makes the model compute in float32, and puts each matrix that the kernels can read in their hands."""
    modules = list({id(each): each for each in model.modules() if _fits(each) and _answers()}.values())
    stored = [module.weight for module in modules]
    model.set_dtype(mx.float32)  # lazily, so this costs nothing for the weights that are put back
    for module in modules:
        module.weight = stored.pop(0)
    if not modules:
        return
    sizes = [_floats(each[name].nbytes) for each in modules for name in _stored(each)]
    memory = _Memory(_LINE * len(modules) + sum(sizes))
    for module in modules:
        _route(module, Matrix(module, memory))


def settle(module: Any) -> None:
    """Computes the parameters, apart from those that only the kernels hold."""
    held = {id(each.weight) for each in module.modules() if matrix_of(each)}
    mx.eval([value for value in dict(tree_flatten(module.parameters())).values() if id(value) not in held])


def matrix_of(module: Any) -> Matrix | None:
    return getattr(type(module), "matrix", None)


class Parameters(Mapping[str, mx.array]):
    """A model's parameters in the types that it computes in. They are lazy: take values from `read`."""

    def __init__(self, model: Any) -> None:
        self.stored: dict[str, mx.array] = dict(tree_flatten(model.parameters()))
        self._matrices = {
            f"{path}.weight".lstrip("."): matrix_of(each) for path, each in model.named_modules()
        }

    def __getitem__(self, name: str) -> mx.array:
        value = self.stored[name]
        return value.astype(mx.float32) if self._matrices.get(name) and value.dtype in _FLOATS else value

    def read(self, name: str) -> mx.array:
        """For a caller that needs the values, which the kernels widen far sooner than MLX would."""
        matrix = self._matrices.get(name)
        return (
            matrix.rows(np.arange(matrix.outputs)) if matrix and self[name].dtype in _FLOATS else self[name]
        )

    def rows(self, name: str, indices: Array) -> mx.array:
        """Some rows of a parameter, to stand in for it."""
        matrix = self._matrices.get(name)
        return matrix.rows(indices) if matrix else self.stored[name][mx.array(indices)]

    def __iter__(self) -> Iterator[str]:
        return iter(self.stored)

    def __len__(self) -> int:
        return len(self.stored)


class _Memory:
    """One buffer for all the matrices, which can then lie in huge pages and start on a line of the cache."""

    def __init__(self, floats: int) -> None:
        self._buffer = mx.zeros((floats // mmap.PAGESIZE + 2, mmap.PAGESIZE))
        self.floats: Array = np.asarray(self._buffer).reshape(-1)
        start = self.floats.ctypes.data
        self._used = -start % mmap.PAGESIZE // 4
        pages = ctypes.c_void_p(start + 4 * self._used), ctypes.c_size_t(self.floats.nbytes - mmap.PAGESIZE)
        for advice in (_MADV_HUGEPAGE, mmap.MADV_DONTNEED):  # the small pages of zeros make way
            ctypes.CDLL(None).madvise(*pages, advice)

    def take(self, floats: int) -> int:
        self._used += floats
        return int(self._used - floats)

    def place(self, module: Any, name: str) -> int:
        """Moves one of the module's arrays here, where it stays an ordinary parameter."""
        values = np.asarray(module[name].view(mx.float32))
        start = self.take(_floats(module[name].nbytes))
        self.floats[start : start + values.size] = values.reshape(-1)
        module[name] = self.view(start, *values.shape).view(module[name].dtype)
        mx.eval(module[name])
        return start

    def view(self, start: int, rows: int, columns: int) -> mx.array:
        return mx.as_strided(self._buffer, (rows, columns), (columns, 1), start)


def _route(module: Any, matrix: Matrix) -> None:
    kind, is_embedding = type(module), hasattr(module, "as_linear")

    def stock(self: Any) -> Any:
        """Floats may stand in for a quantized weight."""
        if not mx.issubdtype(self.weight.dtype, mx.floating):
            return kind
        return nn.Embedding if is_embedding else nn.Linear

    def project(self: Any, x: mx.array) -> Any:
        if not matrix.is_in(self):
            return stock(self).__call__(self, x)
        return matrix.times(x) + self["bias"] if "bias" in self else matrix.times(x)

    def look_up(self: Any, tokens: mx.array) -> Any:
        return matrix.look_up(tokens) if matrix.is_in(self) else stock(self).__call__(self, tokens)

    def as_linear(self: Any, x: mx.array) -> Any:
        return matrix.times(x) if matrix.is_in(self) else stock(self).as_linear(self, x)

    calls = {"__call__": look_up, "as_linear": as_linear} if is_embedding else {"__call__": project}
    object.__setattr__(module, "__class__", type(kind.__name__, (kind,), {"matrix": matrix, **calls}))


def _fits(module: Any) -> bool:
    if type(module) not in _KINDS or module.weight.ndim != 2:
        return False
    outputs, inputs = _shape(module)
    if "scales" in module:
        return bool(module.mode == "affine" and module.bits in _BITS and outputs >= 4)
    return module.weight.dtype in _FLOATS and inputs % _CHUNK == 0 and min(outputs, inputs) >= 4


def _shape(module: Any) -> tuple[int, int]:
    outputs, inputs = module.weight.shape
    return outputs, inputs * 32 // module.bits if "scales" in module else inputs


def _stored(module: Any) -> list[str]:
    return ["weight", "scales", "biases"] if "scales" in module else ["weight"]


def _floats(nbytes: int) -> int:
    return -(-nbytes // (4 * _LINE)) * _LINE


def _library() -> Any:
    return blas.library()


@cache
def _answers() -> bool:
    """Whether MLX's products reach the kernels. Here the memory is as large as the stand-in claims."""
    library = blas.library()
    if library is None or mx.default_device() != mx.cpu:
        return False
    library.afterturn_set_key(*map(ctypes.c_uint64, _KEY))
    module = nn.Embedding(8, _CHUNK)
    module.weight = (mx.arange(8 * _CHUNK).reshape(8, -1) % 7).astype(mx.float16)
    matrix, exact = Matrix(module, _Memory(16 * _CHUNK)), module.weight.astype(mx.float32)
    for rows in (1, 2, 40):
        [y], [back] = mx.vjp(matrix.times, [mx.ones((1, rows, _CHUNK))], [mx.ones((1, rows, 8))])
        if not ((y == exact.sum(axis=1)).all() and (back == exact.sum(axis=0)).all()):
            return False
    return True
