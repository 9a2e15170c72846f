"""Lessons as JSONL that `afterturn teach` reads."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import orjson

from afterturn.schemas.api import JudgedBody
from afterturn.schemas.lessons import Lesson

FILE = "lessons.jsonl"


def write(folder: Path, lessons: Sequence[Lesson]) -> None:
    (folder / FILE).write_bytes(encode(lessons))


def encode(lessons: Sequence[Lesson]) -> bytes:
    return b"".join(orjson.dumps(_record(lesson), option=orjson.OPT_APPEND_NEWLINE) for lesson in lessons)


def _record(lesson: Lesson) -> dict[str, Any]:
    record = lesson.model_dump(include={"question", "answer", "statement", "messages"}, exclude_defaults=True)
    if feedback := lesson.feedback:
        given = feedback.model_copy(update={"better": feedback.wanted})
        record["feedback"] = given.model_dump(include=set(JudgedBody.model_fields), exclude_defaults=True)
    return record
