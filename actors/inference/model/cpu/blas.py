"""Chooses the BLAS behind MLX's float32 matrix products.

MLX's Linux wheel bundles the reference BLAS. The dynamic linker prefers a `cblas_sgemm` that is
already in the global scope, so loading a better one before MLX is all that it takes.
"""

import ctypes
import importlib.util
import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from afterturn.schemas.base import Array

REFERENCE = "MLX's reference BLAS"
SYSTEM_OPENBLAS = ("libopenblas.so.0", "libopenblas.so")
# Few-row products are limited by memory bandwidth, which this many cores already fill.
MAX_DEFAULT_THREADS = 8


@dataclass(frozen=True)
class CpuPath:
    """What multiplies matrices in this process. A `warning` says what is wrong and names the cure."""

    blas: str
    fast: bool
    warning: str | None = None


_chosen: CpuPath | None = None
_library: ctypes.CDLL | None = None


def prepare(threads: int | None = None) -> CpuPath:
    """Put the fastest BLAS at hand in front of MLX's own. The first call decides for the process."""
    global _chosen
    if threads is not None and threads < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    if _chosen is None:
        _chosen = _choose(threads or default_threads())
    return _chosen


def library() -> ctypes.CDLL | None:
    """The C library, if `prepare()` has loaded it and it has kernels for this CPU."""
    return _library


def project(x: Array, weight: Array) -> Array:
    """`x @ weight.T` in float32. For a few rows, numpy's own BLAS mostly copies the weight."""
    (rows, inputs), outputs = x.shape, len(weight)
    if _library is None or weight.shape[1] != inputs:
        return np.asarray(x @ weight.T)
    held = [
        np.ascontiguousarray(each, np.float32) for each in (x, weight, np.empty((rows, outputs), np.float32))
    ]
    _library.afterturn_project(*(ctypes.c_void_p(each.ctypes.data) for each in held), rows, outputs, inputs)
    return held[-1]


def default_threads(cpu_max: Path = Path("/sys/fs/cgroup/cpu.max")) -> int:
    """The cores that this process may use, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = cpu_max.read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    except (OSError, ValueError):  # no such file, or a quota of "max"
        pass
    return min(cores, MAX_DEFAULT_THREADS)


def _choose(threads: int) -> CpuPath:
    if sys.platform == "darwin":
        return CpuPath("Accelerate and Metal", fast=True)
    if "mlx.core" in sys.modules:
        return CpuPath(
            REFERENCE,
            fast=False,
            warning="MLX was imported before the fast BLAS could be loaded, so the model may run many "
            "times slower. Call afterturn.actors.inference.model.cpu.prepare() before importing mlx.",
        )
    blas = _load_kernels(threads) or _load_system_openblas(threads)
    if blas is None:
        return CpuPath(
            REFERENCE,
            fast=False,
            warning="No fast BLAS could be loaded, so the model will run many times slower. Install a C "
            "compiler (`apt install gcc`) and reinstall afterturn, or install OpenBLAS "
            "(`apt install libopenblas0`).",
        )
    return CpuPath(f"{blas}, {threads} thread{'s' * (threads > 1)}", fast=True)


def _load_kernels(threads: int) -> str | None:
    """Load the C library of this package, on top of pip's OpenBLAS."""
    global _library
    kernels = importlib.util.find_spec(f"{__package__}._sgemm")
    # Found, not imported: importing it would start OpenBLAS's threads and export all its symbols.
    wheel = importlib.util.find_spec("scipy_openblas32")
    if kernels is None or wheel is None or wheel.origin is None:
        return None
    try:
        path = next(Path(wheel.origin).parent.glob("lib/libscipy_openblas*.so"))
        # Loaded privately first, so that a failure cannot leave it in MLX's way with no fallback.
        library = ctypes.CDLL(kernels.origin)
        settings = {"OPENBLAS_NUM_THREADS": "1"}  # the library's own pool does the sharing
        if library.afterturn_runs_skylake():  # OpenBLAS takes some newer CPUs for ones with only AVX2
            settings["OPENBLAS_CORETYPE"] = os.environ.get("OPENBLAS_CORETYPE", "SkylakeX")
        with _environment(**settings):
            openblas = ctypes.CDLL(str(path))
        fallback, start = openblas.scipy_cblas_sgemm, library.afterturn_start
    except (StopIteration, OSError, AttributeError):
        return None
    start.restype = ctypes.c_char_p
    instructions = start(fallback, threads).decode()
    ctypes.CDLL(kernels.origin, mode=ctypes.RTLD_GLOBAL)
    _library = library if instructions else None
    return f"OpenBLAS with {instructions} kernels" if instructions else "OpenBLAS"


def _load_system_openblas(threads: int) -> str | None:
    # By default its idle threads spin for 2**28 cycles, on cores that the other actors need.
    with _environment(OPENBLAS_NUM_THREADS=str(threads), OPENBLAS_THREAD_TIMEOUT="18"):
        for name in SYSTEM_OPENBLAS:
            try:
                if hasattr(ctypes.CDLL(name, mode=ctypes.RTLD_GLOBAL), "cblas_sgemm"):
                    return "system OpenBLAS"
            except OSError:
                continue
    return None


@contextmanager
def _environment(**settings: str) -> Iterator[None]:
    """OpenBLAS reads its settings once, as it loads. Nothing else should inherit them."""
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(before)
