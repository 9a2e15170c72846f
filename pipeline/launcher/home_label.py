"""Which model a home was made for, before any actor runs."""

import subprocess
import sys
from pathlib import Path

from pydantic import ValidationError

from afterturn.schemas.errors import StorageError
from afterturn.schemas.home import DATABASE, LABEL, Label
from afterturn.schemas.versions import ModelIdentity


def stored_model(home: Path) -> ModelIdentity | None:
    """Refuses a home that this release cannot open."""
    if not (home / DATABASE).exists():
        return None
    try:
        return Label.model_validate_json((home / LABEL).read_bytes()).readable_model(home)
    except (OSError, ValidationError):  # format 1 has no label, so the checkpoint actor's program is asked
        command = [sys.executable, "-P", "-m", "afterturn.actors.checkpoint", str(home)]
        asked = subprocess.run(command, capture_output=True, text=True, check=False)
    if asked.returncode:
        raise StorageError(asked.stderr.strip())
    return Label.model_validate_json(asked.stdout).readable_model(home) if asked.stdout.strip() else None
