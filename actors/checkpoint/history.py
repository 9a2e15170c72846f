"""One adapter's versions. What each serves is in `entries`."""

import sqlite3
from collections.abc import Iterable

from afterturn.actors.checkpoint.rows import Rows, among
from afterturn.schemas.errors import NotFound
from afterturn.schemas.versions import ModelIdentity, Version


def settings_row(sql: sqlite3.Connection, model: ModelIdentity, config: str) -> int:
    values = (model.model_dump_json(), config)
    found = sql.execute("SELECT id FROM settings WHERE model = ? AND config = ?", values).fetchall()
    insert = "INSERT INTO settings (model, config) VALUES (?, ?) RETURNING id"
    return int((found or sql.execute(insert, values).fetchall())[0][0])


class History(Rows):
    def all(self) -> list[Version]:
        records = self.column("SELECT record FROM versions WHERE adapter = :adapter ORDER BY version")
        return [Version.model_validate_json(record) for record in records]

    def numbers(self) -> list[int]:
        return self.column("SELECT version FROM versions WHERE adapter = :adapter ORDER BY version")

    def has(self, version: int) -> bool:
        return version == 0 or version in self.numbers()

    def get(self, version: int) -> Version:
        return Version.model_validate_json(self._row(version)["record"])

    def model(self, version: int) -> ModelIdentity:
        return ModelIdentity.model_validate_json(self._row(version)["model"])

    def settings(self, version: int) -> int:
        return int(self._row(version)["settings"])

    def restored_after(self, version: int) -> bool:
        """Then that number may have named something else before, if the backup was of another home."""
        test = "version > :version AND json_extract(record, '$.cause') = 'restore'"
        return bool(
            self.column(f"SELECT 1 FROM versions WHERE adapter = :adapter AND {test}", version=version)
        )

    def add(self, version: Version, settings: int) -> None:
        row = {"version": version.version, "record": version.model_dump_json(), "settings": settings}
        self.insert("versions", [row])

    def mark_damaged(self, version: int) -> None:
        self.run(
            "UPDATE versions SET record = :record WHERE adapter = :adapter AND version = :version",
            record=self.get(version).model_copy(update={"damaged": True}).model_dump_json(),
            version=version,
        )

    def delete(self, versions: Iterable[int]) -> None:
        self.run(
            f"DELETE FROM versions WHERE adapter = :adapter AND version {among('ids')}", ids=list(versions)
        )

    def surplus(self, keep: int) -> list[int]:
        """All but the newest `keep`, the newest `keep` that an undo would go back to, and the origin's."""
        rows = self.run(
            "SELECT version, json_extract(record, '$.undo_to'), json_extract(record, '$.cause')"
            " FROM versions WHERE adapter = :adapter ORDER BY version"
        ).fetchall()
        undo_targets = sorted({undo_to for _, undo_to, _ in rows if undo_to})[-keep:]
        origin = [version for version, _, cause in rows if cause in ("train", "import")][-1:]
        return [version for version, _, _ in rows[:-keep] if version not in (*undo_targets, *origin)]

    def _row(self, version: int) -> sqlite3.Row:
        row: sqlite3.Row | None = self.run(
            "SELECT * FROM versions JOIN settings ON settings.id = versions.settings"
            " WHERE adapter = :adapter AND version = :version",
            version=version,
        ).fetchone()
        if row is None:
            raise NotFound(f"there is no version {version}: it was pruned or purged, or never made")
        return row
