"""The machine and its libraries. Native code is tried in a child process, so that a crash is a finding."""

import platform
import subprocess
import sys
from importlib import metadata
from typing import Any

import orjson
import psutil

from afterturn.actors.kernel.checks import how_it_ended
from afterturn.schemas.errors import AfterturnError

_PACKAGES = ("afterturn", "mlx", "mlx-lm", "numpy", "aneforge", "ray", "pyzmq", "transformers")
_CHILD_SECONDS = 240
_BLAS = """
from afterturn.actors.inference.model import cpu
found = cpu.prepare(int(sys.argv[1]) or None)
"""
_RAY = """
from afterturn.pipeline.launcher.cluster import Cluster
start = time.monotonic()
with Cluster.open():
    found = {"start_seconds": round(time.monotonic() - start, 1)}
"""


def system() -> dict[str, Any]:
    found = {"os": platform.platform(), "python": platform.python_version(), "cores": psutil.cpu_count()}
    if sys.platform == "darwin":
        found["chip"] = _sysctl("machdep.cpu.brand_string")
        if _sysctl("sysctl.proc_translated") == "1":
            found["problem"] = "this Python is built for Intel and runs under Rosetta; install one for arm64"
    return found


def versions() -> dict[str, Any]:
    return {name: _version(name) for name in _PACKAGES}


def memory() -> dict[str, Any]:
    found = psutil.virtual_memory()
    return {"total_gib": round(found.total / 2**30, 1), "available_gib": round(found.available / 2**30, 1)}


def blas(threads: int) -> dict[str, Any]:
    """What the inference actor would multiply with."""
    return _in_child(_BLAS, str(threads))


def ray() -> dict[str, Any]:
    return _in_child(_RAY)


def _in_child(code: str, *arguments: str) -> dict[str, Any]:
    program = f"import sys, time, orjson\n{code}\nprint('\\n' + orjson.dumps(found).decode())"
    ended = subprocess.run(
        [sys.executable, "-P", "-c", program, *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=_CHILD_SECONDS,
    )
    if ended.returncode:
        raise AfterturnError(f"its check {how_it_ended(ended)}")
    return orjson.loads(ended.stdout.splitlines()[-1])


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _sysctl(name: str) -> str:
    return subprocess.run(["/usr/sbin/sysctl", "-n", name], capture_output=True, text=True).stdout.strip()
