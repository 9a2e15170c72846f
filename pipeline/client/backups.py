"""Saving a backup so that the file is whole or as it was."""

import os
import tempfile
from pathlib import Path

from afterturn.pipeline.client.transport import Transport
from afterturn.schemas.errors import InvalidInput, StorageError
from afterturn.schemas.home import is_backup


def save(transport: Transport, path: Path) -> None:
    if not path.parent.is_dir():
        raise InvalidInput(f"cannot write {path}: there is no folder {path.parent}")
    try:
        if path.exists() and not (path.is_file() and (is_backup(path) or not path.stat().st_size)):
            raise InvalidInput(f"{path} exists and is no afterturn backup: name a new file")
        handle, partial = tempfile.mkstemp(prefix=".afterturn-", suffix=".partial", dir=path.parent)
        try:
            with os.fdopen(handle, "wb") as file:
                transport.download("/v1/backup", file.write)
                file.flush()
                os.fsync(handle)
            Path(partial).replace(path)
        finally:
            Path(partial).unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}") from None
