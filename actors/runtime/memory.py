"""Shared memory, as mapped files in the pipeline's private folder.

Python's `shared_memory` is avoided: its resource tracker unlinks a segment when any reader exits.
"""

import os
from pathlib import Path

import numpy as np

from afterturn.schemas.base import Array
from afterturn.schemas.errors import StorageError, Unavailable
from afterturn.schemas.lora import Slot


def create(path: Path, size: int) -> Array:
    try:
        with path.open("xb") as file:
            # Reserved now, because running out of room later would be a SIGBUS.
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, 4 * size)
            else:
                file.write(bytes(4 * size))
    except OSError as error:
        path.unlink(missing_ok=True)
        raise StorageError(f"no room for shared memory in {path.parent}: {error.strerror}") from error
    return np.memmap(path, np.float32, "r+", shape=(size,))


def read(slot: Slot) -> Array:
    if slot.values is not None:
        return slot.values
    try:
        return np.asarray(np.memmap(slot.path, np.float32, "r", shape=(slot.size,)))
    except (OSError, ValueError) as error:
        raise Unavailable("the optimizer restarted, and its shared memory is gone") from error
