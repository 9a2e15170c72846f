"""The home's SQLite file, and the model and format that it was made for."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib import resources
from pathlib import Path

from afterturn.schemas.errors import AfterturnError, InvalidInput, StorageError
from afterturn.schemas.versions import FORMAT, ModelIdentity

FILE = "afterturn.db"
# Given back when the disk fills, which leaves room to record the failure and to forget or reset.
_RESERVE, _RESERVE_BYTES = "reserve", 512 * 1024


def stored_model(home: Path) -> ModelIdentity | None:
    """The model that a home was made for. Refuses a home that this release cannot open."""
    path = home / FILE
    if not path.exists():
        return None
    try:
        with closing(sqlite3.connect(path)) as connection:
            found = connection.execute("PRAGMA user_version").fetchone()[0]
            if found > FORMAT:
                raise InvalidInput(
                    f"the home {home} has format {found}, and this afterturn reads up to format {FORMAT}: "
                    "upgrade afterturn"
                )
            row = connection.execute("SELECT name, fingerprint FROM model").fetchone() if found else None
    except sqlite3.Error as error:
        raise StorageError(f"cannot read {path}: {error}") from error
    return ModelIdentity(name=row[0], fingerprint=row[1]) if row else None


class Database:
    def __init__(self, home: Path, model: ModelIdentity) -> None:
        self._home = home
        # A writer that is being replaced may not have died yet.
        self._lock = os.open(home, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        with self._explained():
            self.sql = sqlite3.connect(home / FILE, isolation_level=None)
            self.sql.row_factory = sqlite3.Row
            for pragma in ("journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "secure_delete=ON"):
                self.sql.execute(f"PRAGMA {pragma}")
            if self.sql.execute("PRAGMA user_version").fetchone()[0] == 0:
                tables = resources.files(__package__).joinpath("schema.sql").read_text()
                self.sql.executescript(f"BEGIN; {tables}; PRAGMA user_version={FORMAT};")
                self.sql.execute("INSERT INTO model VALUES (?, ?)", (model.name, model.fingerprint))
                self.sql.execute("COMMIT")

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
        self.sql.execute("UPDATE model SET name = ?, fingerprint = ?", (model.name, model.fingerprint))

    def keep_reserve(self) -> None:
        path = self._home / _RESERVE
        if not path.exists():
            try:
                path.write_bytes(os.urandom(_RESERVE_BYTES))  # a file system may compress zeros away
            except OSError:
                path.unlink(missing_ok=True)

    def scrub(self) -> None:
        """The log, and pages that were once split, still hold the text of deleted rows."""
        with self._explained():
            self.sql.execute("VACUUM")
            self.sql.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self.sql.close()
        os.close(self._lock)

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
            raise StorageError(f"cannot write to the home {self._home}: {reason}") from error
