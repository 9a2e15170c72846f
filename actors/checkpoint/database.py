"""The home's SQLite file, and the model and format that it was made for."""

import errno
import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib import resources
from pathlib import Path

from afterturn.actors.checkpoint import files, migration
from afterturn.schemas.errors import AfterturnError, StorageError
from afterturn.schemas.home import DATABASE, LABEL, Label
from afterturn.schemas.versions import FORMAT, ModelIdentity

# Given back when the disk fills, which leaves room to record the failure and to forget or reset.
_RESERVE, _RESERVE_BYTES = "reserve", 512 * 1024


def stored_label(home: Path) -> Label | None:
    """What the database itself says."""
    path = home / DATABASE
    if not path.exists():
        return None
    try:
        with closing(sqlite3.connect(path)) as connection:
            found = connection.execute("PRAGMA user_version").fetchone()[0]
            if not 0 < found <= FORMAT:
                return Label(format=found) if found else None
            name, fingerprint = connection.execute("SELECT name, fingerprint FROM model").fetchone()
    except sqlite3.Error as error:
        raise StorageError(
            f"cannot read {path}: {error}. `afterturn restore` puts a backup in its place"
        ) from error
    return Label(format=found, model=ModelIdentity(name=name, fingerprint=fingerprint))


class Database:
    def __init__(self, home: Path, model: ModelIdentity, upgrade: bool = True) -> None:
        self._home = home
        # A writer that is being replaced may not have died yet.
        self._lock = os.open(home, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        with self._explained():
            self.sql = sqlite3.connect(home / DATABASE, isolation_level=None)
            self.sql.row_factory = sqlite3.Row
            for pragma in ("journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "secure_delete=ON"):
                self.sql.execute(f"PRAGMA {pragma}")
        if (found := self.sql.execute("PRAGMA user_version").fetchone()[0]) < FORMAT and upgrade:
            with self.transaction():
                self._upgrade(found, model)

    @property
    def model(self) -> ModelIdentity:
        return ModelIdentity(**self.sql.execute("SELECT * FROM model").fetchone())

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._explained():
            self.sql.execute("BEGIN IMMEDIATE")
            try:
                yield
                self.sql.execute("COMMIT")
            finally:
                if self.sql.in_transaction:
                    self.sql.execute("ROLLBACK")

    def set_model(self, model: ModelIdentity) -> None:
        """Call `label` once it is committed. Until then the home has no label, rather than a wrong one."""
        (self._home / LABEL).unlink(missing_ok=True)
        self.sql.execute("UPDATE model SET name = ?, fingerprint = ?", (model.name, model.fingerprint))

    def label(self, model: ModelIdentity) -> None:
        path, data = self._home / LABEL, Label(format=FORMAT, model=model).model_dump_json().encode()
        with suppress(OSError):  # a full disk must not keep the home shut
            if not path.exists() or path.read_bytes() != data:
                files.write(path, data)

    def keep_reserve(self) -> None:
        path = self._home / _RESERVE
        if not path.exists():
            try:
                path.write_bytes(os.urandom(_RESERVE_BYTES))  # a file system may compress zeros away
            except OSError:
                path.unlink(missing_ok=True)

    def scrub(self) -> None:
        """The log, the search index and pages that were once split still hold the text of deleted rows."""
        with self._explained():
            self.sql.execute("INSERT INTO lesson_text (lesson_text) VALUES ('rebuild')")
            self.sql.execute("VACUUM")
            self.sql.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self.sql.close()
        os.close(self._lock)

    def _upgrade(self, found: int, model: ModelIdentity) -> None:
        if found:
            migration.set_aside(self.sql)
        else:
            self._run_script("base.sql")
            self.sql.execute("INSERT INTO model VALUES (?, ?)", (model.name, model.fingerprint))
        self._run_script("schema.sql")
        if found:
            migration.convert(self.sql, self._home)
        self.sql.execute(f"PRAGMA user_version={FORMAT}")

    def _run_script(self, name: str) -> None:
        """Not `executescript`, which would commit first."""
        statement = ""
        for line in resources.files(__package__).joinpath(name).read_text().splitlines(keepends=True):
            statement += line
            if sqlite3.complete_statement(statement):
                self.sql.execute(statement)
                statement = ""

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except AfterturnError:
            raise
        except (OSError, sqlite3.OperationalError) as error:
            with suppress(OSError):
                (self._home / _RESERVE).unlink()
            reason = getattr(error, "strerror", None) or error
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
                reason = os.strerror(errno.ENOSPC)
            raise StorageError(f"cannot write to the home {self._home}: {reason}") from error
