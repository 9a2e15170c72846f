"""One pipeline for each home. The lock file also tells clients where that pipeline listens."""

import fcntl
import os
import sys
import time
from pathlib import Path

from pydantic import ValidationError

from afterturn.schemas.base import Record
from afterturn.schemas.errors import Conflict, InvalidInput

_FILE = "lock"
# Always written in place and at this size, so that it needs no new room on a full disk.
_SIZE = 1024
# A client that only looks holds the lock for an instant.
_TRIES, _PAUSE_SECONDS = 10, 0.03


class Holder(Record):
    pid: int = 0
    command: str = ""
    # Set once the pipeline answers.
    socket: str | None = None


class HomeHeld(Conflict):
    pass


class HomeLock:
    def __init__(self, home: Path) -> None:
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._handle = os.open(home / _FILE, os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
            raise InvalidInput(f"cannot use {home} as a home: {reason}") from None
        try:
            self._take(home)
            self.announce(None)
            if set(os.listdir(home)) <= {_FILE, "config.toml"}:  # noqa: PTH208
                home.chmod(0o700)  # an empty folder that the user made for it
        except BaseException as error:
            os.close(self._handle)
            if isinstance(error, OSError):
                raise InvalidInput(f"cannot use {home} as a home: {error.strerror}") from None
            raise

    def announce(self, socket: str | None) -> None:
        command = " ".join([Path(sys.argv[0]).name, *sys.argv[1:2]])[:100] if sys.argv else "python"
        text = Holder(pid=os.getpid(), command=ascii(command)[1:-1], socket=socket).model_dump_json()
        os.pwrite(self._handle, text.encode().ljust(_SIZE), 0)

    def release(self) -> None:
        fcntl.flock(self._handle, fcntl.LOCK_UN)  # a forked child may have a copy of the handle
        os.close(self._handle)

    def _take(self, home: Path) -> None:
        for _ in range(_TRIES):
            try:
                fcntl.flock(self._handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            except BlockingIOError:
                time.sleep(_PAUSE_SECONDS)
        other = holder(home) or Holder()
        raise HomeHeld(
            f"the home {home} is held by process {other.pid} ({other.command}). Attach to that pipeline "
            "with Pipeline.connect or any other command, or use another home"
        )


def holder(home: Path) -> Holder | None:
    """Who holds the home now, if anyone."""
    try:
        with (home / _FILE).open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                return None
            except BlockingIOError:
                return Holder.model_validate_json(file.read(_SIZE))
    except ValidationError:  # it is being written
        return Holder()
    except OSError:
        return None
