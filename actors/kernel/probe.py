"""The work of `checks.check`. As a program, it takes a back end and a workload, and prints a `Check`."""

import math
import os
import signal
import sys
import time
from collections.abc import Callable
from functools import partial

from afterturn.actors.kernel.backends import Backend, open_backend
from afterturn.actors.kernel.backends.tiled import MAX_SITES, TOKEN_BUCKETS
from afterturn.actors.kernel.formulas import GRADIENT_A, GRADIENT_B, random_operands, relative_error
from afterturn.actors.kernel.workload import CHECK_SECONDS, Check, Workload
from afterturn.schemas.config import KernelConfig
from afterturn.schemas.errors import AfterturnError

# As in training, where unscaled fp16 would lose `g` and `B`.
_MAGNITUDES = {"x": 1.0, "g": 1e-4, "a": 2e-2, "b": 1e-4}
_RUNS, _TIMING_SECONDS = 20, 0.05


def examine(name: str, workload: Workload) -> Check:
    try:
        backend = open_backend(name, KernelConfig())
        error, seconds = _measure(backend, workload)
    except AfterturnError as failure:  # the device was reached
        return Check(backend=name, device=backend.device, problem=str(failure))
    except Exception as failure:  # whatever a broken library raises is the finding
        return Check(backend=name, problem=" ".join(f"{type(failure).__name__}: {failure}".split())[:500])
    if error > backend.tolerance:
        problem = f"its results are wrong: relative error {error:.1e}, over {backend.tolerance:g}"
        return Check(backend=name, device=backend.device, problem=problem)
    return Check(backend=name, device=backend.device, error=error, seconds=seconds)


def _measure(backend: Backend, workload: Workload) -> tuple[float, float]:
    """Runs one tile's worth of each group, and counts its time once for each tile of the whole."""
    error = seconds = 0.0
    for group in workload.groups:
        batches = math.ceil(group.sites / MAX_SITES)
        tiles = math.ceil(workload.tokens / TOKEN_BUCKETS[-1])
        sizes = {"s": math.ceil(group.sites / batches), "t": math.ceil(workload.tokens / tiles)}
        sizes |= {"i": group.inputs, "o": group.outputs, "r": workload.rank}
        operands = random_operands("xgab", sizes)
        for name, values in operands.items():
            values *= _MAGNITUDES[name]
        step = partial(backend.gradients, **operands)
        for found, kernel in zip(step(), (GRADIENT_A, GRADIENT_B), strict=True):
            error = max(error, relative_error(found, kernel, operands))
        seconds += _best_time(step) * batches * tiles
    return error, seconds


def _best_time(step: Callable[[], object]) -> float:
    """The least of several runs, since the other actors are at work on the same cores."""
    times: list[float] = []
    while len(times) < 3 or (len(times) < _RUNS and sum(times) < _TIMING_SECONDS):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    signal.alarm(CHECK_SECONDS + 5)  # ends a hung check whose parent is no longer there to do it
    with os.fdopen(os.dup(1), "w", encoding="utf-8") as result:
        os.dup2(2, 1)  # native libraries print too
        print(examine(sys.argv[1], Workload.model_validate_json(sys.argv[2])).model_dump_json(), file=result)


if __name__ == "__main__":
    main()
