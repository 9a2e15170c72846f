"""Float32 results from a device that has only fp16, overflows at 2**15 and flushes to zero under 2**-14.

Every factor here is a power of two, so that scaling adds no rounding of its own.
"""

import math

import numpy as np

from afterturn.actors.kernel.backends.programs import Program
from afterturn.actors.kernel.formulas import AXES, Kernel, Sizes
from afterturn.schemas.base import Array
from afterturn.schemas.errors import AfterturnError

OVERFLOW = 32_768
# Each retry lowers every operand by this many bits. After the last, Cauchy-Schwarz rules out an overflow
# at the largest tile: the operands' norms then multiply to 2**38 / 2**30 at most.
_RETRY_BITS, _RETRIES = 2, 5
# Powers of two beyond this are not normal float32 numbers.
_MAX_EXPONENT = 126


def run_scaled(
    program: Program, kernels: tuple[Kernel, ...], tiles: dict[str, Array], filled: Sizes
) -> list[Array]:
    """Overwrites the tiles. A site's result is NaN if one of its operands is not finite."""
    token_factors = level_tokens(tiles["x" if "x" in tiles else "h"])
    if "g" in tiles:  # a gradient sums x times g over tokens, so g can take over what x gave up
        tiles["g"] *= token_factors
    exponents, finite = {}, {}
    for name, tile in tiles.items():
        exponents[name], finite[name] = normalize(tile, math.prod(filled[axis] for axis in AXES[name]))
    results, lowered = _run_without_overflow(program, tiles)
    restored = []
    for kernel, result in zip(kernels, results, strict=True):
        exponent = sum(exponents[name] + lowered for name in kernel.operands)
        result = np.ldexp(result * token_factors if "t" in kernel.axes else result, exponent)
        result[~np.all([finite[name] for name in kernel.operands], axis=0)] = np.nan
        restored.append(result)
    return restored


def level_tokens(tile: Array) -> Array:
    """Raises each token's row to the level of its site's largest, and returns the factors that undo it.

    A model's first token can be thousands of times the size of the others, which would then be flushed.
    """
    peaks = np.abs(tile).max(axis=2, keepdims=True)
    gaps = _exponent(peaks.max(axis=1, keepdims=True)) - _exponent(peaks)
    factors = _power(-np.clip(gaps, 0, _MAX_EXPONENT // 2))
    tile /= factors
    return factors * (peaks != 0)


def normalize(tile: Array, count: int) -> tuple[Array, Array]:
    """Brings the root mean square of each site's `count` values to [0.5, 1).

    Returns the exponents that undo it, and which sites are finite. The others are zeroed.
    """
    peaks = np.abs(tile).max(axis=(1, 2), keepdims=True)
    finite = np.isfinite(peaks).ravel()
    tile[~finite] = 0
    coarse = _exponent(peaks)
    tile *= _power(-coarse)  # first, as the squares could leave float32's range
    fine = _exponent(np.sqrt(np.einsum("sij,sij->s", tile, tile) / count)).reshape(coarse.shape)
    tile *= _power(-fine)
    return coarse + fine, finite


def _run_without_overflow(program: Program, tiles: dict[str, Array]) -> tuple[list[Array], Array]:
    """The results, and by how many bits each site's operands had to be lowered."""
    lowered = np.zeros((len(next(iter(tiles.values()))), 1, 1), np.int32)
    for _ in range(1 + _RETRIES):
        results = program.run(tiles)
        fits = np.all([(np.abs(result) < OVERFLOW).all(axis=(1, 2)) for result in results], axis=0)
        if fits.all():
            return results, lowered
        lowered[~fits] += _RETRY_BITS
        for tile in tiles.values():
            tile[~fits] /= 2**_RETRY_BITS
    raise AfterturnError("the Neural Engine reports an overflow on values that are too small to cause one")


def _exponent(values: Array) -> Array:
    return np.clip(np.frexp(values)[1], -_MAX_EXPONENT, _MAX_EXPONENT)


def _power(exponents: Array) -> Array:
    return np.ldexp(np.float32(1), exponents)
