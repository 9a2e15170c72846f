"""afterturn's Python interface. The names in `__all__` are public, and every module below is private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from afterturn.pipeline.client import *  # noqa: F403
    from afterturn.pipeline.client.kernels import LoraSite, lora_backward, lora_forward

__all__ = [  # noqa: F405
    "Adapter",
    "AfterturnError",
    "Busy",
    "Classification",
    "Conflict",
    "Event",
    "InvalidInput",
    "Lesson",
    "LessonFailed",
    "LoraSite",
    "NotFound",
    "Pipeline",
    "Reply",
    "RunEvent",
    "RunResult",
    "StorageError",
    "Unavailable",
    "Version",
    "lora_backward",
    "lora_forward",
]
_KERNELS = ("LoraSite", "lora_backward", "lora_forward")


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `afterturn --help` does not wait for them."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "client.kernels" if name in _KERNELS else "client"
    return getattr(import_module(f"{__name__}.{module}"), name)
