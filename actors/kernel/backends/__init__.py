"""Where the kernels run. A back end's library is imported only when it is opened."""

from afterturn.actors.kernel.backends.base import Backend
from afterturn.schemas.config import KernelConfig

__all__ = ["NAMES", "Backend", "open_backend"]

NAMES = ("numpy", "mlx", "ane")


def open_backend(name: str, config: KernelConfig) -> Backend:
    match name:
        case "numpy":
            from afterturn.actors.kernel.backends.on_numpy import NumpyBackend

            return NumpyBackend()
        case "mlx":
            from afterturn.actors.kernel.backends.on_mlx import MlxBackend

            return MlxBackend(config)
        case "ane":
            from afterturn.actors.kernel.backends.on_ane import AneBackend

            return AneBackend(config)
    raise ValueError(f"there is no back end {name!r}")
