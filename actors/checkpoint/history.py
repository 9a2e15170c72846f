"""One adapter's versions: a row and a manifest for each, and the blocks that they share.

Files are written before the rows that name them and removed after, so a crash can leave only files
that nothing names. `collect` removes those.
"""

import shutil
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from afterturn.actors.checkpoint import blocks, files
from afterturn.schemas.errors import Damaged, NotFound
from afterturn.schemas.versions import BlockState, Card, Manifest, Version


class History:
    def __init__(self, sql: sqlite3.Connection, adapter: int, folder: Path) -> None:
        self._sql = sql
        self._adapter = adapter
        self._folder = folder

    def all(self) -> list[Version]:
        rows = self._sql.execute(
            "SELECT record FROM versions WHERE adapter = ? ORDER BY version", (self._adapter,)
        )
        return [Version.model_validate_json(row[0]) for row in rows]

    def get(self, version: int) -> Version:
        return Version.model_validate_json(self._row(version)["record"])

    def manifest(self, version: int) -> Manifest:
        checksum = self._row(version)["checksum"]
        return Manifest.model_validate_json(files.read(self._manifest_path(version), checksum))

    def add(self, version: Version, manifest: Manifest) -> None:
        data = manifest.model_dump_json().encode()
        files.write(self._manifest_path(version.version), data)
        row = (self._adapter, version.version, version.model_dump_json(), files.checksum(data))
        self._sql.execute("INSERT INTO versions VALUES (?, ?, ?, ?)", row)

    def mark_damaged(self, version: int) -> None:
        record = self.get(version).model_copy(update={"damaged": True}).model_dump_json()
        self._sql.execute(
            "UPDATE versions SET record = ? WHERE adapter = ? AND version = ?",
            (record, self._adapter, version),
        )

    def drop(self, versions: Iterable[int]) -> None:
        rows = [(self._adapter, version) for version in versions]
        self._sql.executemany("DELETE FROM versions WHERE adapter = ? AND version = ?", rows)

    def surplus(self, keep: int) -> list[int]:
        """All but the newest `keep`, the newest `keep` that an undo would go back to, and the origin's."""
        versions = self.all()
        undo_targets = sorted({each.undo_to for each in versions if each.undo_to})[-keep:]
        origin = [each.version for each in versions if each.cause in ("train", "import")][-1:]
        return [each.version for each in versions[:-keep] if each.version not in (*undo_targets, *origin)]

    def read_block(self, name: str) -> tuple[BlockState, Card]:
        return blocks.decode(files.read(self._block_path(name), name))

    def is_sound(self, block: str) -> bool:
        try:
            files.read(self._block_path(block), block)
        except Damaged:
            return False
        return True

    def write_block(self, state: BlockState, card: Card) -> str:
        data = blocks.encode(state, card)
        name = files.checksum(data)
        files.write(self._block_path(name), data)
        return name

    def copy_block(self, name: str, source: "History") -> None:
        files.write(self._block_path(name), files.read(source._block_path(name), name))

    def collect(self, served: Manifest) -> None:
        """Removes the files that no version names."""
        versions = [each.version for each in self.all()]
        self._remove("versions", self._files("versions") - {f"{version}.json" for version in versions})
        unnamed = self._files("blocks") - self._block_files(served)
        # Usually the served version names every block, or the oldest names the rest.
        for version in versions:
            if not unnamed:
                return
            with suppress(Damaged):
                unnamed -= self._block_files(self.manifest(version))
        self._remove("blocks", unnamed)

    def delete_files(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _files(self, kind: str) -> set[str]:
        folder = self._folder / kind
        return {path.name for path in folder.iterdir()} if folder.is_dir() else set()

    def _remove(self, kind: str, names: Iterable[str]) -> None:
        for name in names:
            (self._folder / kind / name).unlink(missing_ok=True)

    @staticmethod
    def _block_files(manifest: Manifest) -> set[str]:
        return {f"{block}.safetensors" for block in manifest.blocks}

    def _row(self, version: int) -> sqlite3.Row:
        query = "SELECT record, checksum FROM versions WHERE adapter = ? AND version = ?"
        row: sqlite3.Row | None = self._sql.execute(query, (self._adapter, version)).fetchone()
        if row is None:
            raise NotFound(f"there is no version {version}: it was pruned or purged, or never made")
        return row

    def _manifest_path(self, version: int) -> Path:
        return self._folder / "versions" / f"{version}.json"

    def _block_path(self, name: str) -> Path:
        return self._folder / "blocks" / f"{name}.safetensors"
