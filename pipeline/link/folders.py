"""Private temporary folders that the next launch clears if their owner was killed."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from pathlib import Path

# Written under the lock, so that a folder that is only being set up is not taken for abandoned.
_MARK = "owned"


class OwnedFolder:
    """It counts as in use for as long as any process has `lock` open."""

    def __init__(self, parent: Path, prefix: str) -> None:
        clear_abandoned(parent, prefix)
        self.path = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
        self.lock = os.open(self.path, os.O_RDONLY)
        fcntl.flock(self.lock, fcntl.LOCK_EX)
        (self.path / _MARK).touch()

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        os.close(self.lock)


def clear_abandoned(parent: Path, prefix: str) -> None:
    for folder in parent.glob(f"{prefix}*"):
        with contextlib.suppress(OSError):
            handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                if os.fstat(handle).st_uid == os.getuid() and (folder / _MARK).exists():
                    fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder, ignore_errors=True)
            finally:
                os.close(handle)


def runtime_folder() -> OwnedFolder:
    """For sockets and shared memory. TMPDIR is not used: a socket's path holds only 103 bytes."""
    in_memory = Path("/dev/shm")
    return OwnedFolder(in_memory if os.access(in_memory, os.W_OK) else Path("/tmp"), "afterturn-run-")
