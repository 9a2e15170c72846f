"""The kernels on numpy's BLAS."""

import numpy as np

from afterturn.actors.kernel.backends.base import Backend
from afterturn.actors.kernel.formulas import Kernel, Sites, shape, sizes_of
from afterturn.schemas.base import Array


class NumpyBackend(Backend):
    device = "cpu"

    def run(self, kernels: tuple[Kernel, ...], operands: dict[str, Sites]) -> list[Array]:
        sizes = sizes_of(operands)
        results = [np.empty(shape(kernel.axes, sizes), np.float32) for kernel in kernels]
        # Site by site: at a low rank, stacking the activations would cost as much as the products.
        with np.errstate(all="ignore"):
            for index in range(sizes["s"]):
                site = {name: sites[index] for name, sites in operands.items()}
                for kernel, result in zip(kernels, results, strict=True):
                    result[index] = kernel(np.transpose, site)
        return results
