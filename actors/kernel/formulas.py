"""The four LoRA kernels, written once for every back end. None applies the LoRA's scale.

Axes are letters: `s` sites, `t` tokens, `i` inputs, `o` outputs and `r` rank. Each kernel is linear in
each operand, so it can be cut into tiles along any axis, and a factor can be taken out of any operand.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from afterturn.schemas.base import Array

# One float32 matrix for each site, all of one shape: a list, or a stacked array.
Sites = Sequence[Array] | Array
Sizes = dict[str, int]

AXES = {"x": "ti", "h": "tr", "g": "to", "a": "ri", "b": "or"}


@dataclass(frozen=True)
class Kernel:
    operands: str
    axes: str
    # Takes a function that swaps the last two axes, and then the operands.
    formula: Callable[..., Any]

    def __call__(self, flip: Callable[[Any], Any], operands: Mapping[str, Any]) -> Any:
        return self.formula(flip, *(operands[name] for name in self.operands))


DOWN = Kernel("xa", "tr", lambda flip, x, a: x @ flip(a))
UP = Kernel("hb", "to", lambda flip, h, b: h @ flip(b))
GRADIENT_A = Kernel("gbx", "ri", lambda flip, g, b, x: flip(g @ b) @ x)
GRADIENT_B = Kernel("gxa", "or", lambda flip, g, x, a: flip(g) @ (x @ flip(a)))


def sizes_of(operands: Mapping[str, Sites]) -> Sizes:
    sizes: Sizes = {}
    for name, sites in operands.items():
        for site in sites:
            found = dict(zip("s" + AXES[name], (len(sites), *site.shape), strict=True))
            if any(sizes.setdefault(axis, size) != size for axis, size in found.items()):
                raise ValueError(f"{name} has the sizes {found}, where the other operands have {sizes}")
    return sizes


def shape(axes: str, sizes: Sizes) -> tuple[int, ...]:
    return tuple(sizes[axis] for axis in "s" + axes)


def random_operands(names: str, sizes: Sizes) -> dict[str, Array]:
    random = np.random.default_rng(0)
    return {name: random.standard_normal(shape(AXES[name], sizes), np.float32) for name in names}


def relative_error(found: Array, kernel: Kernel, operands: Mapping[str, Sites]) -> float:
    """Of the worst site, against float64, in the Frobenius norm. Infinity if `found` is not finite."""
    if not np.isfinite(found).all():
        return np.inf
    worst = 0.0
    for index, values in enumerate(found):
        site = {name: operands[name][index].astype(np.float64) for name in kernel.operands}
        exact = kernel(np.transpose, site)
        if miss := np.linalg.norm(values - exact):
            worst = max(worst, float(miss / np.linalg.norm(exact)) if exact.any() else np.inf)
    return worst
