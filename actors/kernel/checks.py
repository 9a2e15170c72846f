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

from afterturn.actors.kernel.probe import examine
from afterturn.actors.kernel.workload import CHECK_SECONDS, Check, Workload

# On some GPUs MLX rounds float32 products to TF32 unless it is told not to.
EXACT_MLX = {"MLX_ENABLE_TF32": "0"}
_LIBRARIES = {"mlx": "mlx", "ane": "aneforge"}


def check(backend: str, workload: Workload) -> Check:
    if backend == "numpy":  # it is loaded already, and a child would only cost time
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
