"""Checking a back end against float64, and timing it.

For all but numpy that happens in a child process. A crash in a private API then ends only the child, the
check spends none of the caller's compile budget, and the caller imports no library that it will not use.
"""

import importlib.util
import os
import platform
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable

from afterturn.schemas.base import Record

CHECK_SECONDS = 90
# On some GPUs MLX rounds float32 products to TF32 unless it is told not to.
EXACT_MLX = {"MLX_ENABLE_TF32": "0"}
_LIBRARIES = {"mlx": "mlx", "ane": "aneforge"}


class Group(Record):
    """Sites of one shape, which go through a kernel together."""

    sites: int
    inputs: int
    outputs: int


class Workload(Record):
    """The shapes of one step."""

    groups: list[Group]
    rank: int
    tokens: int = 128

    @classmethod
    def of(cls, widths: Iterable[tuple[int, int]], rank: int, tokens: int = 128) -> "Workload":
        """`widths` has the inputs and outputs of each site."""
        groups = [Group(sites=n, inputs=i, outputs=o) for (i, o), n in sorted(Counter(widths).items())]
        return cls(groups=groups, rank=rank, tokens=tokens)

    @property
    def shapes(self) -> str:
        sites = ", ".join(f"{each.sites} sites of {each.inputs} to {each.outputs}" for each in self.groups)
        return f"{sites}, rank {self.rank}"


# The default config on the default model. It stands in until the real shapes are known.
TYPICAL = Workload.of([(2560, 960)] * 4, rank=4)


class Check(Record):
    backend: str
    device: str | None = None
    # The worst relative error against float64, and the time of one step's gradients.
    error: float | None = None
    seconds: float | None = None
    # Why it cannot be used.
    problem: str | None = None
    # False where this machine is not expected to have it.
    expected: bool = True


def check(backend: str, workload: Workload) -> Check:
    if backend == "numpy":  # it is loaded already, and a child would only cost time
        from afterturn.actors.kernel.probe import examine

        return examine(backend, workload)
    library = _LIBRARIES[backend]
    if importlib.util.find_spec(library) is None:
        found = Check(backend=backend, problem=f"{library} is not installed")
    else:
        found = _in_child(backend, workload)
    if found.problem and found.device is None and backend == "ane" and not is_apple_silicon():
        machine = f"{platform.system()} on {platform.machine()}"
        return Check(
            backend=backend, problem=f"it needs macOS on Apple silicon, not {machine}", expected=False
        )
    return found


def is_apple_silicon() -> bool:
    return sys.platform == "darwin" and platform.machine() == "arm64"


def how_it_ended(ended: subprocess.CompletedProcess[str]) -> str:
    """Of a child process that gave no result."""
    code, said = ended.returncode, ended.stderr.strip().splitlines()
    how = f"crashed ({signal.strsignal(-code)})" if code < 0 else f"ended with status {code}"
    return f"{how}: {said[-1][:300]}" if said else how


def _in_child(backend: str, workload: Workload) -> Check:
    command = [sys.executable, "-P", "-m", f"{__package__}.probe", backend, workload.model_dump_json()]
    # The child must find the modules that this process found, and needs no pool of BLAS threads.
    env = EXACT_MLX | {"OPENBLAS_NUM_THREADS": "1"} | dict(os.environ)
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [env.get("PYTHONPATH"), *sys.path]))
    try:
        ended = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=env,
            timeout=CHECK_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return Check(backend=backend, device="unknown", problem=f"its check took over {CHECK_SECONDS} s")
    except OSError as error:
        return Check(backend=backend, device="unknown", problem=f"its check could not start: {error}")
    if ended.returncode or not ended.stdout.strip():
        return Check(backend=backend, device="unknown", problem=f"its check {how_it_ended(ended)}")
    return Check.model_validate_json(ended.stdout.splitlines()[-1])
