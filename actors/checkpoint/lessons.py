"""One adapter's rows in the lessons table. The caller holds the transaction."""

import sqlite3
import time
from collections.abc import Iterable, Sequence
from typing import Any

import orjson

from afterturn.actors.checkpoint import files
from afterturn.schemas.lessons import Draft, Lesson, LessonStatus
from afterturn.schemas.messages.storage import ListLessons

# A batch with more lessons than this waits for smaller ones.
_BULK = 16
_LIVE = "status IN ('pending', 'learned')"
_AMONG = "IN (SELECT value FROM json_each(?))"


class Lessons:
    def __init__(self, sql: sqlite3.Connection, adapter: int, name: str) -> None:
        self._sql = sql
        self._adapter = adapter
        self._name = name

    def record(self, drafts: Sequence[Draft]) -> list[int]:
        """An id for each draft: a new one, or that of the same lesson taught before."""
        prints = [_fingerprint(draft) for draft in drafts]
        last_of_print = {fingerprint: index for index, fingerprint in enumerate(prints)}
        last_of_topic = {draft.topic: index for index, draft in enumerate(drafts)}
        next_id, batch = self._highest("id") + 1, self._highest("batch") + 1
        bulk, now = len(drafts) > _BULK, time.time()
        ids: dict[str, int] = {}
        for index in sorted(last_of_print.values()):
            draft, fingerprint = drafts[index], prints[index]
            known = self._known(draft, fingerprint, bool(draft.topic) and last_of_topic[draft.topic] > index)
            ids[fingerprint] = known or next_id
            if known is None:
                self._sql.execute(
                    "INSERT INTO lessons"
                    " (adapter, id, status, draft, fingerprint, topic, created, batch, bulk)"
                    " VALUES (?, ?, 'pending', ?, ?, ?, ?, ?, ?)",
                    (self._adapter, next_id, _json(draft), fingerprint, draft.topic, now, batch, bulk),
                )
                next_id += 1
        self.mark(self.ids("failed") & set(ids.values()), "pending", batch=batch)
        return [ids[fingerprint] for fingerprint in prints]

    def find(self, query: ListLessons) -> list[Lesson]:
        filters = {f"id {_AMONG}": query.ids, "topic = ?": query.topic}
        given = {test: _value(value) for test, value in filters.items() if value is not None}
        tests, values = list(given), list(given.values())
        if query.statuses is not None:
            tests.append(f"status IN ({', '.join('?' * len(query.statuses))})")
            values += query.statuses
        order = "bulk, id" if query.urgent_first else "id"
        limit = -1 if query.limit is None else query.limit
        rows = self._select("*", f"{' AND '.join(tests) or 'TRUE'} ORDER BY {order} LIMIT ?", *values, limit)
        return [self._lesson(row) for row in rows]

    def get(self, ids: Iterable[int]) -> list[Lesson]:
        """In the order asked for, without those that do not exist."""
        wanted = list(ids)
        found = {lesson.id: lesson for lesson in self.find(ListLessons(adapter=self._name, ids=wanted))}
        return [found[each] for each in wanted if each in found]

    def ids(self, *statuses: LessonStatus) -> set[int]:
        return {row[0] for status in statuses for row in self._select("id", "status = ?", status)}

    def purged(self) -> set[int]:
        return {row[0] for row in self._select("id", "purged")}

    def counts(self) -> dict[str, int]:
        return dict(map(tuple, self._select("status, count(*)", "TRUE GROUP BY status")))

    def newest_waiting(self) -> tuple[int, set[int]]:
        """The newest batch that has lessons which were never yet learned, and those lessons."""
        waiting = "status = 'pending' AND version IS NULL"
        batch = self._select("coalesce(max(batch), 0)", waiting).fetchone()[0]
        return batch, {row[0] for row in self._select("id", f"batch = ? AND {waiting}", batch)}

    def mark(self, ids: Iterable[int], status: LessonStatus, **columns: Any) -> None:
        columns = {"status": status, "error": None, "superseded_by": None} | columns
        self._sql.execute(
            f"UPDATE lessons SET {', '.join(f'{name} = ?' for name in columns)}"
            f" WHERE adapter = ? AND id {_AMONG}",
            (*columns.values(), self._adapter, _value(list(ids))),
        )

    def purge(self, ids: Iterable[int]) -> None:
        for lesson in self.get(ids):
            blank = _json(Draft(kind=lesson.kind, form=lesson.form, source=lesson.source))
            self.mark([lesson.id], "forgotten", draft=blank, fingerprint="", topic="", purged=True)

    def twins(self, lesson: int) -> set[int]:
        """Earlier lessons with the same text, which were forgotten or undone and then taught again."""
        same = "fingerprint = (SELECT fingerprint FROM lessons WHERE adapter = ? AND id = ? AND NOT purged)"
        return {row[0] for row in self._select("id", same, self._adapter, lesson)}

    def copy_from(self, other: "Lessons", version: int) -> None:
        self._sql.execute(
            "INSERT INTO lessons SELECT ?, id, status, draft, fingerprint, topic, created, batch, bulk,"
            " CASE WHEN status = 'learned' THEN ? END, superseded_by, error, purged"
            " FROM lessons WHERE adapter = ?",
            (self._adapter, version, other._adapter),
        )

    def delete_all(self) -> None:
        self._sql.execute("DELETE FROM lessons WHERE adapter = ?", (self._adapter,))

    def _known(self, draft: Draft, fingerprint: str, overruled_in_batch: bool) -> int | None:
        row = self._select("id, status", "fingerprint = ? ORDER BY id DESC LIMIT 1", fingerprint).fetchone()
        if row is None or row["status"] in ("undone", "forgotten"):
            return None
        if overruled_in_batch:
            return int(row["id"])
        newer = draft.topic and self._select(
            "id", f"topic = ? AND id > ? AND +{_LIVE}", draft.topic, row["id"]
        )
        return None if row["status"] == "superseded" or (newer and newer.fetchone()) else int(row["id"])

    def _highest(self, column: str) -> int:
        return int(self._select(f"coalesce(max({column}), 0)", "TRUE").fetchone()[0])

    def _select(self, what: str, where: str, *values: Any) -> sqlite3.Cursor:
        statement = f"SELECT {what} FROM lessons WHERE adapter = ? AND {where}"
        return self._sql.execute(statement, (self._adapter, *values))

    def _lesson(self, row: sqlite3.Row) -> Lesson:
        columns = ("id", "status", "created", "batch", "version", "superseded_by", "error")
        return Lesson(
            **orjson.loads(row["draft"]), **{name: row[name] for name in columns}, adapter=self._name
        )


def _fingerprint(draft: Draft) -> str:
    turns = [[turn.role, turn.content] for turn in draft.messages or []]
    statement = (draft.statement or "").casefold().rstrip(".! ")
    return files.checksum(orjson.dumps([draft.question, draft.answer, statement, turns]))[:32]


def _json(draft: Draft) -> str:
    return draft.model_dump_json(exclude_none=True)


def _value(value: Any) -> Any:
    return orjson.dumps(value).decode() if isinstance(value, list) else value
