"""The model for a new home, when none is named: the best one that this machine runs at a good pace."""

import os
import platform
import subprocess
import sys
from dataclasses import dataclass
from importlib import metadata

import psutil

from afterturn.schemas.config import DEFAULT_MODEL

# For the larger model, its training pass and the other actors, beside the user's own programs.
_UNIFIED_GIB = 12
_VIDEO_GIB = 6
_CUDA_BUILDS = ("mlx-cuda", "mlx-cuda-12", "mlx-cuda-13")


@dataclass(frozen=True)
class Choice:
    name: str
    download_gigabytes: float
    machine: str

    def __str__(self) -> str:
        return f"{self.name}, the default for {self.machine} ({self.download_gigabytes} GB to download once)"


def default_model() -> Choice:
    if sys.platform == "darwin" and platform.machine() == "arm64":
        gib = psutil.virtual_memory().total / 2**30
        roomy, machine = gib >= _UNIFIED_GIB, f"Apple silicon with {gib:.0f} GiB"
    elif gib := _free_video_gib():
        roomy, machine = gib >= _VIDEO_GIB, f"a GPU with {gib:.0f} GiB free"
    else:
        roomy, machine = False, "a CPU"
    return (
        Choice("HuggingFaceTB/SmolLM2-1.7B-Instruct", 3.4, machine)
        if roomy
        else Choice(DEFAULT_MODEL, 0.7, machine)
    )


def _free_video_gib() -> float:
    """Of the GPU that MLX would use. Only actors import MLX, so its build is told by the packages here."""
    device = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0].strip()
    if not device or not any(any(metadata.distributions(name=name)) for name in _CUDA_BUILDS):
        return 0
    command = ["nvidia-smi", f"--id={device}", "--query-gpu=memory.free", "--format=csv,noheader,nounits"]
    try:
        return float(subprocess.run(command, capture_output=True, timeout=10, check=True).stdout) / 1024
    except (OSError, ValueError, subprocess.SubprocessError):
        return 0
