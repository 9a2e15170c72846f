"""Keeps a long run's temporary files from the system, which clears old ones: macOS after three days."""

import contextlib
import os
import time
from collections.abc import Iterable
from pathlib import Path

_DATING_SECONDS = 3600
# Ahead, because a laptop that has slept for a week may be cleaned before this process wakes.
_AHEAD_SECONDS = 60 * 86_400
_SMALL_BYTES = 1024


class Upkeep:
    def __init__(self, folders: Iterable[Path]) -> None:
        self._folders = list(folders)
        self._due = 0.0
        # What was written once at the start, such as Ray's token, can simply be written again.
        files = (path for folder in self._folders for path in folder.iterdir() if path.is_file())
        self._fixed = {path: path.read_bytes() for path in files if path.stat().st_size < _SMALL_BYTES}

    def run(self) -> None:
        """Cheap enough to call every few seconds."""
        for path, data in self._fixed.items():
            with contextlib.suppress(OSError):  # usually, it is still there
                handle = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
                with os.fdopen(handle, "wb") as file:
                    file.write(data)
        if (now := time.time()) >= self._due:
            self._due = now + _DATING_SECONDS
            for folder in self._folders:
                _date(folder, now + _AHEAD_SECONDS)


def _date(folder: Path, when: float) -> None:
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in (".", *names)):
            with contextlib.suppress(OSError):
                os.utime(path, (when, when), follow_symlinks=False)
