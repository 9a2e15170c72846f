"""Lessons as JSONL that `afterturn teach` reads."""

from collections.abc import Sequence
from pathlib import Path

import orjson

from afterturn.schemas.lessons import Lesson

FILE = "lessons.jsonl"


def write(folder: Path, lessons: Sequence[Lesson]) -> None:
    (folder / FILE).write_bytes(encode(lessons))


def encode(lessons: Sequence[Lesson]) -> bytes:
    fields = {"question", "answer", "statement", "messages"}
    records = (lesson.model_dump(include=fields, exclude_none=True) for lesson in lessons)
    return b"".join(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE) for record in records)
