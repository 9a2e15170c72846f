"""Operations laid out for the C library, and one run of them. tape.h has the same records."""

import ctypes
from collections import defaultdict
from collections.abc import Collection, Generator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from afterturn.actors.inference.model.cpu import blas
from afterturn.actors.inference.model.cpu.past import LINE, Past, aligned
from afterturn.actors.inference.model.cpu.weights import Matrix
from afterturn.actors.inference.model.taps import Lora
from afterturn.schemas.base import Array

_OP = np.dtype("i8,i8,i8,i8,i8,i8,i8,f8,u8")
_PATCH = np.dtype(
    {"names": ["op", "first", "count", "rank", "scale", "a", "b"], "formats": [*["i8"] * 4, "f8", "u8", "u8"]}
)
# Multiplications between two pauses, in which a reply can be served: about 0.1 s on one core.
_UNIT = 4e9

Kind = IntEnum(
    "Kind",
    "EMBED PROJECT NORM ROTATE_HALVES ROTATE_PAIRS STORE ATTEND SIGMOID MULTIPLY ADD SCALE SHIFT SLICE "
    "GIVEN PROJECT_BACK NORM_BACK ATTEND_BACK SIGMOID_BACK PAD",
    start=0,
)


@dataclass(frozen=True)
class Op:
    """As in tape.h, but that `reads` names values by the operations that made them."""

    kind: Kind
    reads: tuple[int, ...]
    width: int
    size: int = 0
    index: int = 0
    number: float = 0.0
    data: Matrix | Array | None = None


@dataclass(frozen=True, eq=False)
class Segment:
    """The next tokens of one sequence."""

    tokens: Sequence[int]
    past: Past
    loras: Sequence[Lora] = ()
    # An earlier segment of the same run, with no past, whose first tokens are this one's past.
    parent: "Segment | None" = None


class Program:
    def __init__(
        self,
        ops: Sequence[Op],
        heads: int,
        sites: Mapping[str, Matrix],
        rounded: bool,
        kept: Collection[int] = (),
    ) -> None:
        """The results of the operations in `kept`, and of the last, outlast the run."""
        self.ops, self.heads, self.rounded = ops, heads, rounded
        self.places, self.room = _allocate(ops, kept)
        self.records = np.array([self._record(index, op) for index, op in enumerate(ops)], _OP)
        self.work = np.zeros(len(ops))
        self._uses = defaultdict(list)
        for index, op in enumerate(ops):
            if isinstance(op.data, Matrix) and op.kind != Kind.EMBED:
                self._uses[op.data].append(index)
                self.work[index] = op.data.inputs * op.data.outputs
        self._sites = sites
        # Each LoRA's patches, and the arrays that they point into.
        self._patches: WeakKeyDictionary[Lora, tuple[Array, list[Array]]] = WeakKeyDictionary()

    def patches(self, lora: Lora) -> Array:
        if lora not in self._patches:
            records, held = [], list[Array]()
            for name, (a, b) in lora.pairs.items():
                if (matrix := self._sites.get(name)) is None or matrix not in self._uses:
                    continue
                if (a.shape[1], b.shape[0]) != (matrix.inputs, matrix.outputs):
                    raise ValueError(f"the LoRA's {name} does not have the model's shape")
                held += [np.ascontiguousarray(each, np.float32) for each in (a, np.asarray(b).T)]
                pair = [each.ctypes.data for each in held[-2:]]
                for index in self._uses[matrix]:
                    pointers = pair if self.ops[index].kind == Kind.PROJECT else pair[::-1]
                    records.append((index, 0, 0, len(a), lora.spec.scale, *pointers))
            self._patches[lora] = np.array(records, _PATCH), held
        return self._patches[lora][0]

    def _record(self, index: int, op: Op) -> tuple[float, ...]:
        x, y, *_ = (*self.places[list(op.reads)], 0, 0)
        data = (
            op.data.address if isinstance(op.data, Matrix) else 0 if op.data is None else op.data.ctypes.data
        )
        return op.kind, self.places[index], x, y, op.width, op.size, op.index, op.number, data


class Playing:
    """It writes the segments' keys and values after their pasts, and leaves the pasts' lengths alone."""

    def __init__(self, program: Program, segments: Sequence[Segment]) -> None:
        self._program, self._segments, self._next = program, segments, 0
        tokens = np.array([token for each in segments for token in each.tokens], np.int64)
        for op in program.ops[:1]:
            if isinstance(op.data, Matrix) and not 0 <= tokens.min() <= tokens.max() < op.data.outputs:
                raise ValueError(f"the model's tokens run from 0 to {op.data.outputs - 1}")
        table, parts, self._rows = [], [np.empty(0, _PATCH)], 0
        for each in segments:
            count = len(each.tokens)
            parent = segments.index(each.parent) if each.parent else -1
            table.append((self._rows, count, each.past.length, *each.past.with_room(count), parent))
            for lora in each.loras:
                parts.append(program.patches(lora).copy())
                parts[-1]["first"], parts[-1]["count"] = self._rows, count
            self._rows += count
        patches = np.concatenate(parts)
        patches = patches[np.argsort(patches["op"], kind="stable")]
        self._values = aligned(self._rows * program.room)
        self._arrays = program.records, np.array(table, np.int64), patches, tokens, self._values
        counts = len(table), len(patches), self._rows, program.heads, program.rounded
        self._run = (ctypes.c_uint64 * 10)(*(each.ctypes.data for each in self._arrays), *counts)

    def __getitem__(self, op: int) -> Array:
        """An operation's result, with a row for each token."""
        start, width = self._rows * self._program.places[op], self._program.ops[op].width
        return self._values[start : start + self._rows * width].reshape(-1, width)

    def until(self, stop: int | None = None) -> Generator[None, None, None]:
        """Plays on, up to that operation or to the end. It pauses, if that takes long."""
        library: Any = blas.library()
        work = self._rows * np.cumsum(self._program.work[self._next : stop])
        cuts = self._next + 1 + np.flatnonzero(np.diff(work // _UNIT))
        for number, end in enumerate([*cuts.tolist(), self._next + len(work)]):
            if number:
                yield
            if not library.afterturn_play(self._run, self._next, end):
                raise MemoryError("no memory is left for a pass of the model")
            self._next = end


def _allocate(ops: Sequence[Op], kept: Collection[int]) -> tuple[Array, int]:
    """Where each result lies. A place is used again after its last reader, so that all stay in the cache."""
    last_reader = {read: index for index, op in enumerate(ops) for read in (index, *op.reads)}
    places, end = np.zeros(len(ops), np.int64), 0
    free: dict[int, list[int]] = defaultdict(list)
    for index, op in enumerate(ops):
        if not free[op.width]:
            free[op.width].append(end)
            end += -(-op.width // LINE) * LINE
        places[index] = free[op.width].pop()
        for read in {index, *op.reads}:
            if last_reader[read] == index and read not in kept:
                free[ops[read].width].append(places[read])
    return places, end
