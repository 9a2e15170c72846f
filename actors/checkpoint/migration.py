"""From format 1, where a version was a manifest file and a block's file held its cues.

It all happens in the caller's one transaction and changes no file, so a kill leaves a whole format 1 home.
Blocks keep their files and names. The manifests are removed when their adapter is next opened.
"""

import sqlite3
from pathlib import Path
from typing import Any

import orjson
from safetensors import safe_open

from afterturn.actors.checkpoint import cues, files
from afterturn.actors.checkpoint.blocks import KEY, BlockFiles
from afterturn.actors.checkpoint.entries import Entries
from afterturn.actors.checkpoint.history import History, settings_row
from afterturn.actors.checkpoint.lessons import Lessons, columns_of
from afterturn.schemas.errors import Damaged
from afterturn.schemas.lessons import Draft
from afterturn.schemas.versions import Card, ModelIdentity, Version

_KEPT = ("id", "status", "created", "batch", "bulk", "version", "superseded_by", "error", "purged")


def set_aside(sql: sqlite3.Connection) -> None:
    """Makes room for format 2's tables and indexes, which have the same names."""
    for (index,) in sql.execute(
        "SELECT name FROM sqlite_master WHERE type = 'index' AND sql NOT NULL"
    ).fetchall():
        sql.execute(f"DROP INDEX {index}")
    for table in ("lessons", "versions"):
        sql.execute(f"ALTER TABLE {table} RENAME TO old_{table}")


def convert(sql: sqlite3.Connection, home: Path) -> None:
    for adapter in sql.execute("SELECT * FROM adapters WHERE NOT deleted").fetchall():
        _Conversion(sql, adapter["id"], home / "adapters" / str(adapter["id"])).run(adapter["last_version"])
    for table in ("lessons", "versions"):
        sql.execute(f"DROP TABLE old_{table}")


class _Conversion:
    def __init__(self, sql: sqlite3.Connection, adapter: int, folder: Path) -> None:
        self._sql = sql
        self._folder = folder
        self._entries = Entries(sql, adapter)
        self._history = History(sql, adapter)
        self._lessons = Lessons(sql, adapter, "")
        # The lineage of each entry of the last manifest, and the row of each cue.
        self._lineages: dict[bytes, int] = {}
        self._cues: dict[str, int] = {}

    def run(self, last_version: int) -> None:
        lessons, history = self._lessons, self._history
        for row in lessons.run("SELECT * FROM old_lessons WHERE adapter = :adapter ORDER BY id").fetchall():
            columns = columns_of(Draft.model_validate_json(row["draft"])) | {
                name: row[name] for name in _KEPT
            }
            lessons.insert("lessons", [columns | ({"fingerprint": ""} if row["purged"] else {})])
        manifest: dict[str, Any] = {
            "model": dict(self._sql.execute("SELECT * FROM model").fetchone()),
            "config": {},
        }
        for row in history.run(
            "SELECT * FROM old_versions WHERE adapter = :adapter ORDER BY version"
        ).fetchall():
            version = Version.model_validate_json(row["record"])
            self._set_last_version(version.version - 1)
            try:
                manifest = orjson.loads(
                    files.read(self._folder / f"versions/{version.version}.json", row["checksum"])
                )
                self._serve(manifest)
            except Damaged:  # it has the blocks of the version before, which recovery sorts out
                version = version.model_copy(update={"damaged": True})
            config = orjson.dumps(manifest["config"]).decode()
            history.add(version, settings_row(self._sql, ModelIdentity(**manifest["model"]), config))
        self._set_last_version(last_version)
        lessons.note_served(self._entries.touched)

    def _serve(self, manifest: dict[str, Any]) -> None:
        origin = (
            [manifest["origin"] | {"role": "origin", "lessons": [], "trained": []}]
            if manifest["origin"]
            else []
        )
        wanted = {orjson.dumps(entry): entry for entry in (*manifest["entries"], *origin)}
        gone = {self._lineages.pop(key) for key in self._lineages.keys() - wanted.keys()}
        self._entries.remove(self._entries.of(gone))
        for key, entry in wanted.items():
            if key not in self._lineages:
                lessons, trained = entry.pop("lessons"), entry.pop("trained")
                cue_of = dict.fromkeys(lessons) | self._cues_in(entry["block"], set(lessons))
                about = {"role": "exact"} | entry
                self._lineages[key] = self._entries.add(cue_of, set(trained) - set(lessons), **about)

    def _cues_in(self, block: str, lessons: set[int]) -> dict[int, int]:
        """Reads only the card. The file is checked later, like any other."""
        try:
            with safe_open(BlockFiles(self._folder / "blocks").path(block), "np") as file:
                card = Card(**orjson.loads(file.metadata()[KEY])["card"], vectors=file.get_tensor("vectors"))
        except Exception:  # a damaged file fails in many ways
            return {}
        found = {}
        for cue, vectors in card.each():
            if cue.lesson in lessons:
                if (key := cue.model_dump_json()) not in self._cues:
                    self._cues[key] = cues.add(self._sql, cue, card.encoder, vectors)
                found[cue.lesson] = self._cues[key]
        return found

    def _set_last_version(self, number: int) -> None:
        self._history.run("UPDATE adapters SET last_version = :number WHERE id = :adapter", number=number)
