"""Stands in for the Neural Engine: runs the MIL that aneforge emits, by the hardware's reported rules.

It takes the place of `E5RT.compile`, the one call in aneforge that needs a Mac.
"""

import re
import threading
from pathlib import Path

import numpy as np

MAX_DIMENSION = 16_384
ALIGNMENT = 32
OVERFLOW = 32_768
SMALLEST_NORMAL = 2.0**-14
MAX_LOADED = 128
MAX_COMPILES = 119

_FUNCTION = re.compile(r"func main<ios18>\((.*?)\) \{\n(.*)\n\s*\} -> \((.*?)\);", re.DOTALL)
_TENSOR = r"tensor<(\w+), \[([\d, ]*)\]> (\w+)"
_STATEMENT = re.compile(rf"{_TENSOR} = (\w+)\((.*?)\)\[(.*)\];")
_ARGUMENT = re.compile(r"(\w+) = (?:bool\((\w+)\)|(\w+))")


class Engine:
    """One process's view of the device."""

    def __init__(self):
        self.compiles = self.loaded = self.dispatches = self.overflows = 0
        self._thread = None

    def compile(self, mil_path, *, inputs, outputs, device_mask, **_):
        self.check_thread()
        assert device_mask == 0x4, "only the Neural Engine may be asked for"
        self.compiles += 1
        if self.compiles > MAX_COMPILES or self.loaded >= MAX_LOADED:
            raise RuntimeError("ane_e5rt_program_compile failed: out of programs")
        program = Program(self, Path(mil_path).read_text())
        assert program.inputs == inputs
        assert {name: program.shapes[name] for name in program.outputs} == outputs
        self.loaded += 1
        return program

    def check_thread(self):
        self._thread = self._thread or threading.get_ident()
        assert self._thread == threading.get_ident(), "the device belongs to one thread"


class Program:
    def __init__(self, engine, text):
        self._engine = engine
        signature, body, results = _FUNCTION.search(text).groups()
        declared = re.findall(_TENSOR, signature)
        assert {dtype for dtype, _, _ in declared} == {"fp16"}
        self.inputs = {name: _numbers(shape) for _, shape, name in declared}
        self.outputs = results.split(", ")
        self.shapes = dict(self.inputs)
        self._constants, self._operations = {}, []
        for line in body.splitlines():
            self._read(*_STATEMENT.fullmatch(line.strip()).groups())
        if any(size > MAX_DIMENSION for shape in self.shapes.values() for size in shape):
            raise RuntimeError("ane_e5rt_program_compile failed: a dimension is over the limit")
        self._buffers = {name: np.zeros(self.shapes[name], np.float16) for name in self.outputs}

    def eval(self, inputs):
        """As in aneforge, the next call overwrites the results."""
        self._engine.check_thread()
        assert self._buffers is not None, "the program was released"
        assert {name: value.shape for name, value in inputs.items()} == self.inputs
        assert all(value.dtype == np.float16 for value in inputs.values())
        self._engine.dispatches += 1
        values = self._constants | {name: _stored(value) for name, value in inputs.items()}
        with np.errstate(all="ignore"):
            for name, operation, arguments in self._operations:
                values[name] = operation(**{key: values[each] for key, each in arguments.items()})
                assert values[name].shape == self.shapes[name]
        for name, buffer in self._buffers.items():
            buffer[:] = values[name]
        self._engine.overflows += any(np.isinf(buffer).any() for buffer in self._buffers.values())
        return self._buffers

    def release(self):
        self._engine.loaded -= self._buffers is not None
        self._buffers = None

    def _read(self, dtype, shape, name, operation, arguments, attributes):
        if operation == "const":
            # Only permutations: a weight that was baked in would need a compile for each update.
            assert dtype == "int32"
            self._constants[name] = _numbers(re.search(r"val = .*\(\[(.*)\]\)", attributes)[1])
            return
        assert dtype == "fp16"
        self._constants |= {"true": True, "false": False}
        self.shapes[name] = _numbers(shape)
        named = {key: flag or variable for key, flag, variable in _ARGUMENT.findall(arguments)}
        self._operations.append((name, {"transpose": _transpose, "matmul": _matmul}[operation], named))


def _transpose(x, perm):
    return x.transpose(perm)


def _matmul(x, y, transpose_x, transpose_y):
    x, y = x.mT if transpose_x else x, y.mT if transpose_y else y
    product = x @ y  # the accumulator is wider than fp16
    if x.shape[-1] % ALIGNMENT:
        return np.zeros_like(product)
    return _stored(np.where(np.abs(product) >= OVERFLOW, np.copysign(np.inf, product), product))


def _stored(values):
    """Rounded to fp16, with no subnormals and no NaN. Held as float32, for numpy's BLAS."""
    values = values.astype(np.float16).astype(np.float32)
    values[np.abs(values) < SMALLEST_NORMAL] = 0
    values[np.isnan(values)] = np.inf
    return values


def _numbers(text):
    return tuple(int(number) for number in text.split(","))
