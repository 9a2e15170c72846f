"""The kernels through `mx.compile`, on the GPU where there is one.

The graphs hold only products and transposes. With nothing elementwise to fuse, MLX's CPU build never
calls a C++ compiler for them.
"""

import mlx.core as mx
import numpy as np

from afterturn.actors.kernel.backends.programs import Program, Programs
from afterturn.actors.kernel.backends.tiled import TiledBackend
from afterturn.actors.kernel.formulas import Kernel, Sizes
from afterturn.schemas.base import Array
from afterturn.schemas.config import KernelConfig


class MlxBackend(TiledBackend):
    def __init__(self, config: KernelConfig) -> None:
        kind = "cpu" if mx.default_device() == mx.cpu else "gpu"
        self.device = f"{kind} ({mx.device_info().get('device_name', 'unnamed')})"
        self.programs = Programs(config.loaded_programs)

    def compile(self, kernels: tuple[Kernel, ...], names: str, tile: Sizes) -> Program:
        # MLX drops a trace together with its function, so each program has a function of its own.
        @mx.compile
        def graph(operands: dict[str, mx.array]) -> list[mx.array]:
            return [kernel(lambda each: each.swapaxes(1, 2), operands) for kernel in kernels]

        def run(tiles: dict[str, Array]) -> list[Array]:
            results = graph({name: mx.array(tiles[name]) for name in names})
            mx.eval(results)
            return [np.asarray(result) for result in results]

        return Program(run)
