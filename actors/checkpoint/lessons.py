"""One adapter's rows in the lessons table."""

import sqlite3
import time
from collections.abc import Iterable, Sequence
from typing import Any

import orjson

from afterturn.actors.checkpoint import files, search
from afterturn.actors.checkpoint.rows import Rows, among
from afterturn.schemas.lessons import Draft, Lesson, LessonStatus
from afterturn.schemas.messages.storage import ListLessons

# A batch with more lessons than this waits for smaller ones.
_BULK = 16
_LIVE = "status IN ('pending', 'learned')"
# Two drafts that differ only in these are the same lesson.
_INCIDENTAL = {"form", "source", "topic", "corrects", "said", "refined", "questions", "reply", "replaces"}


class Lessons(Rows):
    def __init__(self, sql: sqlite3.Connection, adapter: int, name: str) -> None:
        super().__init__(sql, adapter)
        self._name = name

    def record(self, drafts: Sequence[Draft]) -> list[int]:
        """An id for each draft: a new one, or that of the same lesson taught before."""
        prints = [_fingerprint(draft) for draft in drafts]
        last_of_print = {fingerprint: index for index, fingerprint in enumerate(prints)}
        last_of_topic = {draft.topic: index for index, draft in enumerate(drafts)}
        next_id, batch = self._highest("id") + 1, self._highest("batch") + 1
        bulk = len(drafts) > _BULK
        about = {"status": "pending", "created": time.time(), "batch": batch, "bulk": bulk}
        ids: dict[str, int] = {}
        for index in sorted(last_of_print.values()):
            draft = drafts[index]
            known = self._known(draft, batch, bulk, bool(draft.topic) and last_of_topic[draft.topic] > index)
            ids[prints[index]] = known or next_id
            if known is None:
                self.insert("lessons", [columns_of(draft) | about | {"id": next_id}])
                next_id += 1
        self.mark(self.where("status = 'failed'", ids.values()), "pending", batch=batch)
        return [ids[fingerprint] for fingerprint in prints]

    def add_beside(self, lesson: int, drafts: Sequence[Draft]) -> list[int]:
        """New pending lessons in another's batch."""
        about = dict(self._select("created, batch, bulk", "by_id", "id = :id", id=lesson).fetchone())
        numbered = dict(enumerate(drafts, self._highest("id") + 1))
        about |= {"status": "pending", "part_of": lesson}
        self.insert("lessons", (columns_of(draft) | about | {"id": each} for each, draft in numbered.items()))
        return list(numbered)

    def find(self, query: ListLessons) -> list[Lesson]:
        statement, values = search.statement(query)
        return [self._lesson(row) for row in self.run(statement, **values)]

    def get(self, ids: Iterable[int]) -> list[Lesson]:
        """In the order asked for, without those that do not exist."""
        wanted = list(ids)
        found = {lesson.id: lesson for lesson in self.find(ListLessons(adapter=self._name, ids=wanted))}
        return [found[each] for each in wanted if each in found]

    def where(self, test: str, ids: Iterable[int] | None = None, **values: Any) -> set[int]:
        """Those of `ids`, or of all, whose row passes an SQL test."""
        if ids is not None:
            test, values = f"id {among('ids')} AND {test}", values | {"ids": list(ids)}
        return {row[0] for row in self._select("id", "by_id", test, **values)}

    def purged(self) -> set[int]:
        return {row[0] for row in self._select("id", "purged", "purged")}

    def newest_waiting(self) -> tuple[int, set[int]]:
        """The newest batch that has lessons which were never yet learned, and those lessons."""
        rows = self._select("batch, id", "pending", "status = 'pending' AND version IS NULL").fetchall()
        newest = max((batch for batch, _ in rows), default=0)
        return newest, {lesson for batch, lesson in rows if batch == newest}

    def mark(self, ids: Iterable[int], status: LessonStatus, **columns: Any) -> None:
        self.update(ids, **{"status": status, "error": None, "superseded_by": None} | columns)

    def update(self, ids: Iterable[int], **columns: Any) -> None:
        self._update(ids, ", ".join(f"{name} = :{name}" for name in columns), **columns)

    def note_served(self, ids: Iterable[int]) -> None:
        """Brings the columns that follow from `entries` up to date."""
        self._update(
            ids,
            "(served, gated, studied) = ("
            " SELECT count(*) > 0, total(role = 'exact' AND NOT always) > 0,"
            " total(role = 'study' OR role = 'habit' AND lessons.kind = 'preference') > 0"
            " FROM members AS m INDEXED BY members_by_lesson"
            " CROSS JOIN entries AS e INDEXED BY entries_by_lineage"
            " WHERE m.adapter = :adapter AND m.lesson = lessons.id AND m.died IS NULL AND m.routed"
            " AND e.adapter = :adapter AND e.lineage = m.lineage AND e.died IS NULL)",
        )

    def purge(self, ids: Iterable[int]) -> None:
        for lesson in self.get(ids):
            blank = columns_of(Draft(kind=lesson.kind, form=lesson.form, source=lesson.source))
            self.mark([lesson.id], "forgotten", **blank | {"fingerprint": "", "purged": True})

    def twins(self, lesson: int) -> set[int]:
        """Earlier lessons with the same text, which were forgotten or undone and then taught again."""
        own = "SELECT fingerprint FROM lessons WHERE adapter = :adapter AND id = :id AND NOT purged"
        return {row[0] for row in self._select("id", "by_fingerprint", f"fingerprint = ({own})", id=lesson)}

    def copy_from(self, other: "Lessons") -> None:
        rows = other.run("SELECT * FROM lessons WHERE adapter = :adapter ORDER BY id").fetchall()
        own = ("serial", "unstudied")
        self.insert(
            "lessons", ({name: value for name, value in dict(row).items() if name not in own} for row in rows)
        )

    def _known(self, draft: Draft, batch: int, bulk: bool, overruled_in_batch: bool) -> int | None:
        """The lesson that already says this, unless saying it again is news."""
        same = "fingerprint = :fingerprint ORDER BY id DESC LIMIT 1"
        row = self._select("*", "by_fingerprint", same, fingerprint=_fingerprint(draft)).fetchone()
        if row is None or row["status"] in ("undone", "forgotten"):
            return None
        old = self._lesson(row)
        if draft.corrects == old.id and draft.source == "teach" and draft.statement != old.statement:
            return None  # an edit back to the words that it was rewritten from
        if old.status == "dropped":
            return old.id if draft.source == "turn" else None
        if (
            draft.corrects
            and draft.corrects not in (old.id, old.corrects)
            and self.where(_LIVE, [draft.corrects])
        ):
            return None
        if overruled_in_batch:
            return old.id
        if draft.topic:
            test = f"topic = :topic AND id > :id AND {_LIVE}"
            newer = self._select("id", "by_topic", test, topic=draft.topic, id=old.id).fetchone()
        else:  # "Leeds", "York", "Leeds": what a waiting statement replaces is not known yet
            test = (
                "status = 'pending' AND bulk = 0 AND id > :id AND batch NOT IN (:old, :new) AND has_statement"
            )
            waiting = self._select("id", "pending", test, id=old.id, old=old.batch, new=batch)
            newer = draft.statement and not bulk and waiting.fetchone()
        return None if old.status == "superseded" or newer else old.id

    def _highest(self, column: str) -> int:
        return int(self._select(f"max({column})", f"by_{column}", "TRUE").fetchone()[0] or 0)

    def _select(self, what: str, index: str, test: str, **values: Any) -> sqlite3.Cursor:
        source = f"lessons INDEXED BY lessons_{index}"
        return self.run(f"SELECT {what} FROM {source} WHERE adapter = :adapter AND {test}", **values)

    def _update(self, ids: Iterable[int], assignments: str, **values: Any) -> None:
        self.run(
            f"UPDATE lessons INDEXED BY lessons_by_id SET {assignments}"
            f" WHERE adapter = :adapter AND id {among('ids')}",
            ids=list(ids),
            **values,
        )

    def _lesson(self, row: sqlite3.Row) -> Lesson:
        columns = ("id", "status", "created", "batch", "version", "superseded_by", "error", "studied")
        return Lesson(
            **orjson.loads(row["draft"]) | {name: row[name] for name in columns}, adapter=self._name
        )


def columns_of(draft: Draft) -> dict[str, Any]:
    return {
        "draft": draft.model_dump_json(exclude_defaults=True),
        "kind": draft.kind,
        "has_statement": bool(draft.statement),
        "fingerprint": _fingerprint(draft),
        "topic": draft.topic,
        "text": search.text_of(draft),
    }


def _fingerprint(draft: Draft) -> str:
    return files.checksum(draft.model_dump_json(exclude=_INCIDENTAL, exclude_defaults=True).encode())[:32]
