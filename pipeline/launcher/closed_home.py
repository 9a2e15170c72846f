"""What can be done with a home before any actor runs. Its database is the checkpoint program's to open."""

import subprocess
import sys
from pathlib import Path

import orjson
from pydantic import ValidationError

from afterturn.pipeline.launcher.home_lock import HomeLock
from afterturn.schemas.errors import StorageError, error_from_code
from afterturn.schemas.home import DATABASE, LABEL, Label
from afterturn.schemas.versions import ModelIdentity


def stored_model(home: Path) -> ModelIdentity | None:
    """The model that a home was made for. Refuses a home that this release cannot open."""
    if not (home / DATABASE).exists():
        return None
    try:
        label: Label | None = Label.model_validate_json((home / LABEL).read_bytes())
    except (OSError, ValidationError):  # format 1 has none
        label = _ask_checkpoint(home)
    return label.readable_model(home) if label else None


def restore(home: Path, backup: Path) -> None:
    lock = HomeLock(home)
    try:
        _ask_checkpoint(home, backup)
    finally:
        lock.release()


def _ask_checkpoint(*paths: Path) -> Label | None:
    command = [sys.executable, "-P", "-m", "afterturn.actors.checkpoint", *map(str, paths)]
    done = subprocess.run(command, capture_output=True, check=False)
    if not done.stdout:
        reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise StorageError(f"cannot read the home {paths[0]}: {reason}")
    answer = orjson.loads(done.stdout)
    if done.returncode:
        raise error_from_code(answer["code"], answer["message"])
    return Label(**answer) if answer else None
