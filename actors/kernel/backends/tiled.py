"""Running any shape on programs of a few fixed shapes.

All the tiles of one call have one shape, so a call needs exactly one program. Weights are among its
inputs, so an update never compiles.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from afterturn.actors.kernel.backends.base import Backend
from afterturn.actors.kernel.backends.programs import Program, Programs
from afterturn.actors.kernel.formulas import AXES, Kernel, Sites, Sizes, shape, sizes_of
from afterturn.schemas.base import Array

TOKEN_BUCKETS = (32, 64, 128, 256)
# Bounds a program's buffers, however many layers are adapted.
MAX_SITES = 8


class TiledBackend(Backend):
    programs: Programs
    # Widths and ranks are padded to a multiple of the first, and split past the second.
    alignment = 1
    max_width = 2**30

    def compile(self, kernels: tuple[Kernel, ...], names: str, tile: Sizes) -> Program:
        raise NotImplementedError

    def run_tile(
        self, program: Program, kernels: tuple[Kernel, ...], tiles: dict[str, Array], filled: Sizes
    ) -> list[Array]:
        """`filled` is the part of the tiles that is not padding. The tiles may be overwritten."""
        return program.run(tiles)

    def run(self, kernels: tuple[Kernel, ...], operands: dict[str, Sites]) -> list[Array]:
        sizes = sizes_of(operands)
        tile = {axis: self._tile_size(axis, size) for axis, size in sizes.items()}
        key = (kernels, *sorted(tile.items()))
        program = self.programs.get(key, lambda: self.compile(kernels, "".join(operands), tile))
        results = [np.zeros(shape(kernel.axes, sizes), np.float32) for kernel in kernels]
        with np.errstate(all="ignore"):
            for window in _windows(sizes, tile):
                filled = {axis: part.stop - part.start for axis, part in window.items()}
                tiles = {name: _cut(sites, AXES[name], window, tile) for name, sites in operands.items()}
                parts = self.run_tile(program, kernels, tiles, filled)
                for kernel, result, part in zip(kernels, results, parts, strict=True):
                    unpadded = part[tuple(map(slice, shape(kernel.axes, filled)))]
                    result[tuple(window[axis] for axis in "s" + kernel.axes)] += unpadded
        return results

    def _tile_size(self, axis: str, size: int) -> int:
        limit = {"s": MAX_SITES, "t": TOKEN_BUCKETS[-1]}.get(axis, self.max_width)
        share = math.ceil(size / math.ceil(size / limit)) if size else 1
        if axis == "t":
            return next(bucket for bucket in TOKEN_BUCKETS if bucket >= share)
        return share if axis == "s" else math.ceil(share / self.alignment) * self.alignment


def _windows(sizes: Sizes, tile: Sizes) -> Iterator[dict[str, slice]]:
    cuts = [
        [slice(start, min(start + tile[axis], size)) for start in range(0, size, tile[axis])]
        for axis, size in sizes.items()
    ]
    return (dict(zip(sizes, parts, strict=True)) for parts in itertools.product(*cuts))


def _cut(sites: Sites, axes: str, window: dict[str, slice], tile: Sizes) -> Array:
    padded = np.zeros(shape(axes, tile), np.float32)
    for index, site in enumerate(sites[window["s"]]):
        piece = site[window[axes[0]], window[axes[1]]]
        padded[index, : piece.shape[0], : piece.shape[1]] = piece
    return padded
