"""Files that are whole or absent, and are checked when they are read."""

import fcntl
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from afterturn.schemas.errors import Damaged


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def write(path: Path, data: bytes) -> None:
    make_folder(path.parent)
    partial = path.with_suffix(".partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            sync(file)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    _sync_folder(path.parent)


def move(pairs: Sequence[tuple[Path, Path]]) -> None:
    folders = {target.parent for _, target in pairs}
    for folder in folders:
        make_folder(folder)
    for source, target in pairs:
        source.replace(target)
    for folder in folders:
        _sync_folder(folder)


def read(path: Path, expected: str) -> bytes:
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        raise Damaged(f"{path} is missing") from None
    if checksum(data) != expected:
        raise Damaged(f"{path} fails its checksum")
    return data


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(mode=0o700)
        _sync_folder(folder.parent)


def _sync_folder(folder: Path) -> None:
    handle = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def sync(file: BinaryIO) -> None:
    file.flush()
    handle = file.fileno()
    # On macOS, fsync stops at the drive's own cache.
    if hasattr(fcntl, "F_FULLFSYNC"):
        try:
            fcntl.fcntl(handle, fcntl.F_FULLFSYNC)
            return
        except OSError:  # network file systems lack it
            pass
    os.fsync(handle)
