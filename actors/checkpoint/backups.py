"""A home as it was at one moment, and a home made from a backup of one.

A backup is a zip of the database, the blocks and `config.toml`, laid out as in a home.
"""

import os
import re
import shutil
import sqlite3
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from afterturn.actors.checkpoint import files
from afterturn.actors.checkpoint.database import Database, stored_label
from afterturn.actors.checkpoint.history import History
from afterturn.schemas.errors import Conflict, InvalidInput, StorageError
from afterturn.schemas.home import DATABASE, LABEL
from afterturn.schemas.versions import ModelIdentity

_SCRATCH = "scratch"
_CONFIG = "config.toml"
_BLOCK = re.compile(r"adapters/\d{1,18}/blocks/[0-9a-f]{64}\.safetensors", re.ASCII)
_CHUNK = 2**24


def clear_scratch(home: Path, name: str = "") -> None:
    shutil.rmtree(home / _SCRATCH / name, ignore_errors=True)


def freeze(home: Path, sql: sqlite3.Connection) -> Path:
    """Blocks never change, so a link keeps each for as long as the backup takes to be read."""
    folder = _new_scratch(home)
    try:
        with closing(sqlite3.connect(folder / DATABASE)) as copy:
            sql.backup(copy)
        for name in _block_paths(sql):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(home / name, folder / name)
            except FileNotFoundError:  # the restored home recovers from that as this one would
                continue
            except OSError:  # not every file system has links
                shutil.copyfile(home / name, folder / name)
        if (home / _CONFIG).is_file():
            shutil.copyfile(home / _CONFIG, folder / _CONFIG)
    except (OSError, sqlite3.Error) as error:
        shutil.rmtree(folder, ignore_errors=True)
        raise StorageError(f"cannot back up the home {home}: {error}") from error
    return folder


def restore(home: Path, backup: Path, running: Database | None = None) -> Iterator[None]:
    """Yields while it unpacks. The home changes only at the end, in one transaction."""
    folder = _new_scratch(home)
    try:
        yield from _unpack(backup, folder)
        model = _checked_model(folder, backup)
        if running is not None and (own := running.model).fingerprint != model.fingerprint:
            raise Conflict(
                f"{backup} was made for {model.name}, and this pipeline runs {own.name}: "
                "end the pipeline first, or restore into another home"
            )
        with closing(Database(folder, model)) as unpacked:
            _swap(home, folder, unpacked, running)
    except (OSError, sqlite3.Error) as error:
        raise StorageError(f"cannot restore into the home {home}: {error}") from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _unpack(backup: Path, folder: Path) -> Iterator[None]:
    try:
        archive = zipfile.ZipFile(backup) if backup.is_file() else None
    except OSError as error:
        raise InvalidInput(f"cannot read {backup}: {error.strerror}") from None
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise InvalidInput(f"{backup} is no afterturn backup, or it was cut short") from None
    if archive is None:
        raise InvalidInput(f"there is no file {backup}")
    with archive:
        wanted = [
            each
            for each in archive.infolist()
            if each.filename in (DATABASE, _CONFIG) or _BLOCK.fullmatch(each.filename)
        ]
        if (size := sum(each.file_size for each in wanted)) > shutil.disk_usage(folder).free:
            raise StorageError(f"{backup} needs {size / 1e6:,.0f} MB, and the home's disk has less free")
        for member in wanted:
            files.make_folder((folder / member.filename).parent)
            try:
                with archive.open(member) as source, (folder / member.filename).open("wb") as target:
                    while data := source.read(_CHUNK):
                        target.write(data)
                        yield
                    files.sync(target)
            except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
                raise InvalidInput(f"{backup} is damaged: {error}") from None


def _checked_model(folder: Path, backup: Path) -> ModelIdentity:
    try:
        label = stored_label(folder)
        if label and label.model and label.format > 1:
            with closing(sqlite3.connect(folder / DATABASE)) as sql:
                sound = sql.execute("PRAGMA quick_check").fetchone()[0] == "ok"
                if sound and all(map(_BLOCK.fullmatch, _block_paths(sql))):
                    return label.model
    except (StorageError, sqlite3.Error):
        label = None
    if label and not label.model:
        raise InvalidInput(f"{backup} has format {label.format}, which is newer: upgrade afterturn")
    raise InvalidInput(f"{backup} is no afterturn backup: it has no sound {DATABASE}")


def _swap(home: Path, folder: Path, unpacked: Database, running: Database | None) -> None:
    """Blocks are named by their content, so the backup's lie beside the home's until the database changes."""
    database = running or _open_or_replace(home, unpacked.model)
    try:
        last_versions = {}
        with suppress(sqlite3.DatabaseError):
            last_versions = dict(map(tuple, database.sql.execute("SELECT name, last_version FROM adapters")))
        with unpacked.transaction():
            _continue_numbers(unpacked.sql, last_versions)
            if running is not None:  # the model may have moved since
                unpacked.set_model(running.model)
        blocks = [name for name in _block_paths(unpacked.sql) if (folder / name).exists()]
        files.move([(folder / name, home / name) for name in blocks])
        (home / LABEL).unlink(missing_ok=True)
        unpacked.sql.backup(database.sql)
        database.label(unpacked.model)
        database.scrub()
        for run in home.glob("adapters/*/run"):
            shutil.rmtree(run, ignore_errors=True)
        if (folder / _CONFIG).exists() and not (home / _CONFIG).exists():
            files.move([(folder / _CONFIG, home / _CONFIG)])
    finally:
        if running is None:
            database.close()


def _open_or_replace(home: Path, model: ModelIdentity) -> Database:
    try:
        label = stored_label(home)
    except StorageError:  # it is damaged, which is what backups are for
        label = None
        for suffix in ("-wal", "-shm", ""):
            (home / f"{DATABASE}{suffix}").unlink(missing_ok=True)
    if label is not None:
        label.readable_model(home)
    return Database(home, model, upgrade=label is None)


def _continue_numbers(sql: sqlite3.Connection, last_versions: dict[str, int]) -> None:
    """No version number is used twice, so each adapter is served as a new one."""
    sql.executemany(
        "INSERT INTO adapters (name, last_version, deleted) VALUES (?, ?, 1)"
        " ON CONFLICT (name) DO UPDATE SET last_version = max(last_version, excluded.last_version)",
        last_versions.items(),
    )
    for adapter, version, last in sql.execute(
        "SELECT id, version, last_version FROM adapters WHERE version"
    ).fetchall():
        history = History(sql, adapter)
        changes = {
            "version": last + 1,
            "created": time.time(),
            "cause": "restore",
            "changed": [],
            "restored": version,
        }
        history.add(history.get(version).model_copy(update=changes), history.settings(version))
        history.run(
            "UPDATE adapters SET version = :new, last_version = :new WHERE id = :adapter", new=last + 1
        )


def _block_paths(sql: sqlite3.Connection) -> list[str]:
    rows = sql.execute("SELECT DISTINCT adapter, block FROM entries")
    return [f"adapters/{adapter}/blocks/{block}.safetensors" for adapter, block in rows]


def _new_scratch(home: Path) -> Path:
    try:
        files.make_folder(home / _SCRATCH)
        return Path(tempfile.mkdtemp(dir=home / _SCRATCH))
    except OSError as error:
        raise StorageError(f"cannot write to the home {home}: {error.strerror}") from error
