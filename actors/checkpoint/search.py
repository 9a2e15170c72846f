"""From a `ListLessons` to SQL. Each filter has an index, so a page costs the same in a long list."""

import unicodedata
from typing import Any

from afterturn.actors.checkpoint.rows import among
from afterturn.schemas.lessons import Draft
from afterturn.schemas.messages.storage import ListLessons

_TRIGRAM = 3
_IN_HABIT = (
    "SELECT lesson FROM members INDEXED BY members_by_lineage"
    " WHERE adapter = :adapter AND died IS NULL AND routed = 1 AND lineage = ("
    " SELECT lineage FROM entries INDEXED BY entries_ungated WHERE adapter = :adapter AND died IS NULL"
    " AND (always OR role IN ('habit', 'origin')) AND role = 'habit' AND job = :habit)"
)


def folded(text: str) -> str:
    """Without case, accents or control characters, and with single spaces."""
    if not (text.isascii() and text.isprintable()):
        letters = unicodedata.normalize("NFKD", " ".join(text.split()))
        text = "".join(each for each in letters if not unicodedata.combining(each) and each.isprintable())
    return " ".join(text.casefold().split())


def text_of(draft: Draft) -> str:
    turns = [turn.content for turn in draft.messages or []]
    turns += [draft.feedback.in_words()] if draft.feedback else []
    parts = [draft.statement, draft.question, draft.answer, draft.said, draft.speaker, *turns]
    return "\n".join(dict.fromkeys(folded(part) for part in parts if part))


def statement(query: ListLessons) -> tuple[str, dict[str, Any]]:
    values = query.model_dump(exclude={"adapter"}) | {"limit": -1 if query.limit is None else query.limit}
    filters = {
        "ids": f"id {among('ids')}",
        "topic": "topic = :topic",
        "superseded_by": f"superseded_by IS NOT NULL AND superseded_by {among('superseded_by')}",
        "part_of": f"part_of IS NOT NULL AND part_of {among('part_of')}",
        "after": f"id {'<' if query.newest_first else '>'} :after",
        "habit": f"id IN ({_IN_HABIT})",
    }
    tests = ["adapter = :adapter", *(test for name, test in filters.items() if values[name] is not None)]
    for column, allowed in (("status", query.statuses), ("kind", query.lesson_kinds)):
        if allowed is not None:  # spelt out, for the partial indexes; the schema admits only known names
            names = ", ".join(f"'{name}'" for name in allowed)
            tests.append(f"{column} = {names}" if len(allowed) == 1 else f"{column} IN ({names})")
    if query.unstudied:
        tests.append("unstudied")
    words = list(dict.fromkeys(folded(query.search or "").split()))
    if words:
        tests.append("NOT EXISTS (SELECT 1 FROM json_each(:words) WHERE NOT instr(text, value))")
    match = " ".join('"' + word.replace('"', '""') + '"' for word in words if len(word) >= _TRIGRAM)
    index = _index(query)
    source = f"lessons INDEXED BY lessons_{index}"
    if match:
        tests.append("serial IN (SELECT rowid FROM lesson_text WHERE lesson_text MATCH :match)")
        source = "lessons NOT INDEXED" if index in ("by_id", "by_status") else source
    order = "bulk, " * query.urgent_first + ("id DESC" if query.newest_first else "id")
    if query.sample is not None:
        order = "((id * 7919 + :sample % 1000003) * (id + :sample % 999983 * 31)) % 1000003"
    text = f"SELECT * FROM {source} WHERE {' AND '.join(tests)} ORDER BY {order} LIMIT :limit"
    return text, values | {"words": words, "match": match}


def _index(query: ListLessons) -> str:
    if query.ids is not None or query.habit is not None:
        return "by_id"
    if query.superseded_by is not None:
        return "by_successor"
    if query.part_of is not None:
        return "by_whole"
    if query.topic is not None:
        return "by_topic"
    if query.unstudied:
        return "unstudied"
    if query.statuses == ["pending"] and query.urgent_first:
        return "pending"
    if query.lesson_kinds and len(query.lesson_kinds) == 1 and query.statuses != ["pending"]:
        return "by_kind"
    return "by_status" if query.statuses and len(query.statuses) == 1 else "by_id"
