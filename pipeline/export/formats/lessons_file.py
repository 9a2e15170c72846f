"""Lessons as JSONL that `afterturn teach` reads."""

from collections.abc import Sequence
from pathlib import Path

import orjson

from afterturn.schemas.lessons import Lesson

FILE = "lessons.jsonl"


def write(folder: Path, lessons: Sequence[Lesson]) -> None:
    with (folder / FILE).open("wb") as file:
        for lesson in lessons:
            record = lesson.model_dump(
                include={"question", "answer", "statement", "messages"}, exclude_none=True
            )
            file.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
