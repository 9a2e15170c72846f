"""Rows that each belong to a span of versions, so that a version costs only what it changes.

A row is never edited: it ends, and a changed copy begins. Changes go to the version that comes next.
"""

import sqlite3
from collections.abc import Sequence
from typing import Any, Literal

from afterturn.actors.checkpoint.rows import Rows

AT = "born <= :version AND (died IS NULL OR died > :version)"


class Timeline(Rows):
    def __init__(self, sql: sqlite3.Connection, adapter: int, table: Literal["entries", "members"]) -> None:
        super().__init__(sql, adapter)
        self.table = table

    def select(self, index: str, where: str, **values: Any) -> list[sqlite3.Row]:
        """The index is named, because a wrong guess by the planner would read every row."""
        source = f"{self.table} INDEXED BY {self.table}_{index}"
        return self.run(
            f"SELECT rowid, * FROM {source} WHERE adapter = :adapter AND {where}", **values
        ).fetchall()

    def served(self, index: str, where: str = "TRUE", **values: Any) -> list[sqlite3.Row]:
        return self.select(index, f"died IS NULL AND {where}", **values)

    def difference(self, old: int, new: int) -> tuple[list[sqlite3.Row], list[sqlite3.Row]]:
        """The rows that only version `old` has, and those that only `new` has."""
        span = {"low": min(old, new), "high": max(old, new)}
        earlier = self.select("died", "died > :low AND died <= :high AND born <= :low", **span)
        later = self.select(
            "born", "born > :low AND born <= :high AND (died IS NULL OR died > :high)", **span
        )
        return (earlier, later) if old < new else (later, earlier)

    def begin(self, version: int, rows: Sequence[sqlite3.Row | dict[str, Any]], **changes: Any) -> None:
        copies = [dict(row) | changes | {"born": version, "died": None} for row in rows]
        self.insert(self.table, ({name: row[name] for name in row if name != "rowid"} for row in copies))

    def end(self, version: int, rows: Sequence[sqlite3.Row]) -> None:
        statement = f"UPDATE {self.table} SET died = ? WHERE rowid = ? AND died IS NULL"
        self.sql.executemany(statement, [(version, row["rowid"]) for row in rows])

    def revise(self, version: int, rows: Sequence[sqlite3.Row], **changes: Any) -> None:
        self.begin(version, rows, **changes)
        self.end(version, rows)

    def prune(self, after: int, until: int) -> list[sqlite3.Row]:
        """Deletes the rows that only versions between these two had, and returns them."""
        rows = self.select(
            "died", "died > :after AND died <= :until AND born > :after", after=after, until=until
        )
        self.sql.executemany(f"DELETE FROM {self.table} WHERE rowid = ?", [(row["rowid"],) for row in rows])
        return rows
