"""What the classes over one adapter's rows share. The caller holds the transaction."""

import sqlite3
from collections.abc import Iterable, Mapping
from typing import Any

import orjson


def among(name: str) -> str:
    """A test against a parameter that is a list, however long."""
    return f"IN (SELECT value FROM json_each(:{name}))"


class Rows:
    def __init__(self, sql: sqlite3.Connection, adapter: int) -> None:
        self.sql = sql
        self.adapter = adapter

    def run(self, statement: str, **values: Any) -> sqlite3.Cursor:
        """`:adapter` is always bound."""
        bound = {name: _bindable(value) for name, value in values.items()}
        return self.sql.execute(statement, {"adapter": self.adapter} | bound)

    def column(self, statement: str, **values: Any) -> list[Any]:
        return [row[0] for row in self.run(statement, **values)]

    def insert(self, table: str, rows: Iterable[Mapping[str, Any]]) -> None:
        if own := [{**row, "adapter": self.adapter} for row in rows]:
            names = list(own[0])
            self.sql.executemany(
                f"INSERT INTO {table} ({', '.join(names)}) VALUES (:{', :'.join(names)})", own
            )


def _bindable(value: Any) -> Any:
    return orjson.dumps(list(value)).decode() if isinstance(value, list | set | tuple) else value
