"""The kernels on the Apple Neural Engine, through `aneforge`, which calls private Apple APIs.

`compile_multi` and `_targets` are not public in `aneforge` either, which is why its version is pinned.
Use an instance from one thread only.
"""

import os
import warnings

import aneforge
import platformdirs
from aneforge import _targets
from aneforge._compile import compile_multi

from afterturn.actors.kernel.backends import half
from afterturn.actors.kernel.backends.programs import Program, Programs
from afterturn.actors.kernel.backends.tiled import TiledBackend
from afterturn.actors.kernel.formulas import AXES, Kernel, Sizes, random_operands, relative_error, shape
from afterturn.schemas.base import Array
from afterturn.schemas.config import KernelConfig
from afterturn.schemas.errors import AfterturnError


class AneBackend(TiledBackend):
    tolerance = 5e-3
    # An inner dimension that is no multiple of this is reported to give zeros, and no error.
    alignment = 32

    def __init__(self, config: KernelConfig) -> None:
        # Left alone, aneforge makes a folder ~/Models.
        os.environ.setdefault("ANEFORGE_CACHE_DIR", str(platformdirs.user_cache_path("afterturn") / "ane"))
        with warnings.catch_warnings(action="ignore"):  # a chip that it does not know gets the M1's limits
            self._family = _targets.detect_family()
        self.max_width = _targets.limit("max_tensor_dim", self._family)
        self.device = f"Neural Engine ({_targets.arch_for_family(self._family)})"
        self.programs = Programs(config.loaded_programs, config.compile_budget)

    def compile(self, kernels: tuple[Kernel, ...], names: str, tile: Sizes) -> Program:
        inputs = {name: aneforge.input(shape(AXES[name], tile)) for name in names}
        outputs = [kernel(lambda each: each.transpose((0, 2, 1)), inputs) for kernel in kernels]
        for output in outputs:  # `compile_multi` does not look at the chip's limits
            report = _targets.preflight(output, self._family)
            if refused := report.reject + report.oversize:
                raise AfterturnError(f"the {self.device} cannot run a {refused[0].op} of {refused[0].shape}")
        model = compile_multi(outputs)

        def run(tiles: dict[str, Array]) -> list[Array]:
            results = model(*(tiles[name] for name in names))  # in the order in which the inputs were made
            return [results[port] for _, port in model.output_ports]

        program = Program(run, model.release)
        try:
            self._try_out(program, kernels, names, tile)
        except BaseException:
            program.release()
            raise
        return program

    def run_tile(
        self, program: Program, kernels: tuple[Kernel, ...], tiles: dict[str, Array], filled: Sizes
    ) -> list[Array]:
        return half.run_scaled(program, kernels, tiles, filled)

    def _try_out(self, program: Program, kernels: tuple[Kernel, ...], names: str, tile: Sizes) -> None:
        """The hardware can be silently wrong for one shape and right for the next, so each is checked."""
        operands = random_operands(names, tile)
        results = self.run_tile(program, kernels, {name: operands[name].copy() for name in names}, tile)
        error = max(relative_error(*pair, operands) for pair in zip(results, kernels, strict=True))
        if error > self.tolerance:
            raise AfterturnError(
                f"the {self.device} gives wrong results for the sizes {tile}: relative error {error:.1e}"
            )
