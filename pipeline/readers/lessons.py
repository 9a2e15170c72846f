"""From records to lessons that the pipeline will accept."""

import re
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from afterturn.pipeline.readers.dialogues import turns_of
from afterturn.pipeline.readers.preferences import RATINGS, feedback_lesson, has_pair
from afterturn.pipeline.readers.records import CellError, Entry, Layout, Problem, clean
from afterturn.pipeline.readers.shapes import Columns, Shape, shape_for, shape_of
from afterturn.pipeline.readers.sniffing import read_records
from afterturn.pipeline.readers.source import Source, name_of
from afterturn.pipeline.readers.verdicts import passed_over, verdicts
from afterturn.schemas.api import LessonBody
from afterturn.schemas.errors import InvalidInput, explain

_ASKED = re.compile(r"^(?:Q|Question): *", re.MULTILINE)
_ANSWERED = re.compile(r"\n(?:A|Answer): *")


@dataclass(frozen=True, slots=True)
class Row:
    where: str
    # As `Adapter.teach_many` takes it.
    lesson: dict[str, Any]
    # For evaluation only: other ways to ask, and the words that mark a right reply.
    rephrasings: list[str] = field(default_factory=list)
    keywords: list[str] = field(default_factory=list)
    # The record's other fields.
    extra: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Reading:
    rows: list[Row]
    problems: list[Problem]
    format: str
    notes: list[str]


def read(
    source: Source,
    *,
    columns: Columns | None = None,
    max_characters: int = 32_000,
    feedback: bool = False,
    **layout: Any,
) -> Reading:
    """`layout` takes the fields of `Layout`. A bad row is a problem, and a bad file an `InvalidInput`.

    With `feedback`, preference data becomes feedback, unless `columns` says what to teach.
    """
    columns, given = columns or Columns(), Layout(**layout)
    feedback = feedback and not (columns.question or columns.answer or columns.statement)
    recognise = columns.recognise
    records = read_records(
        source, lambda names: 2 if feedback and has_pair(names) else recognise(names), given
    )
    reading = Reading([], [], records.format, records.notes)
    if records.columns is not None and not (feedback and has_pair(records.columns)):
        columns = columns if given.header else _by_position(columns, len(records.columns))
        try:
            shape_of(tuple(records.columns), columns)
        except InvalidInput as error:
            raise InvalidInput(f"{name_of(source)}: {error}") from None
    entries = [item for item in records.items if isinstance(item, Entry)]
    marks, bad = (
        zip(verdicts(entries, vars(columns).values()), verdicts(entries, fields=RATINGS), strict=True),
        [],
    )
    for item in records.items:
        try:
            if isinstance(item, Problem):
                reading.problems.append(item)
                continue
            mark, rating = next(marks)
            if feedback and (lesson := feedback_lesson(item.fields, rating)):
                reading.rows.append(Row(item.where, lesson))
            elif mark is False:
                bad.append(item)
            else:
                reading.rows.append(_row(item, shape_for(item.fields, columns), max_characters))
        except InvalidInput as error:
            reading.problems.append(Problem(item.where, str(error)))
    reading.notes.extend(passed_over(bad))
    if not reading.rows and not reading.problems:
        raise InvalidInput(" ".join([f"{name_of(source)}: it holds no lessons.", *reading.notes]).rstrip("."))
    if columns.rephrase and reading.rows and not any(row.rephrasings for row in reading.rows):
        raise InvalidInput(f"{name_of(source)}: --rephrase names {columns.rephrase!r}, which no row has")
    reading.notes.extend(_repeats(reading.rows))
    return reading


def _by_position(columns: Columns, width: int) -> Columns:
    if columns.question or columns.answer or columns.statement or width > 2:
        return columns
    return Columns("1", "2", rephrase=columns.rephrase) if width == 2 else Columns(statement="1")


def _row(entry: Entry, shape: Shape, max_characters: int) -> Row:
    """Each field is taken out as it is used, so that the extra ones are left."""
    fields = dict(entry.fields)
    lesson = _lesson(fields, shape)
    texts = [turn["content"] for turn in lesson["messages"]] if "messages" in lesson else lesson.values()
    if (size := sum(map(len, texts))) > max_characters:
        raise InvalidInput(
            f"the lesson has {size} characters and the limit is {max_characters}: "
            "split it, or raise limits.lesson_characters"
        )
    try:
        LessonBody.model_validate(lesson)
    except ValidationError as error:
        raise InvalidInput(explain(error)) from None
    rephrasings = [text for name in shape.rephrasings for text in _texts(fields.pop(name, None))]
    keywords = fields.pop("keywords", None)
    if isinstance(keywords, str):
        keywords = re.split(r";|,(?!\d{3}\b)", keywords)  # 1,000 is one keyword
    return Row(entry.where, lesson, rephrasings, _texts(keywords), fields)


def _lesson(fields: dict[str, Any], shape: Shape) -> dict[str, Any]:
    if shape.statement:
        text = _text(fields, shape.statement)
        question, *answers = _ANSWERED.split(text)
        if len(answers) == 1 and len(_ASKED.findall(question)) == 1:  # a `text` record that holds a pair
            return {"question": _ASKED.sub("", question).strip(), "answer": answers[0].strip()}
        return {"statement": text}
    if shape.messages:
        turns = turns_of(fields.pop(shape.messages), shape.messages)
    else:
        assert shape.question and shape.answer
        if _has_turns(fields[shape.question]) and _has_turns(fields[shape.answer]):
            turns = [
                turn for name in (shape.question, shape.answer) for turn in turns_of(fields.pop(name), name)
            ]
        else:
            question, answer = _text(fields, shape.question), _text(fields, shape.answer)
            question = "\n\n".join([question, *_texts(fields.pop(shape.context or "", None))])
            instruction = _texts(fields.pop(shape.instruction or "", None))
            question = "\n\n".join([*(each for each in instruction if each not in question), question])
            if not _texts(fields.get("system")) or shape.question != "instruction":
                return {"question": question, "answer": answer}
            turns = [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
    system = [{"role": "system", "content": text} for text in _texts(fields.pop("system", None))]
    return {"messages": system + turns}


def _has_turns(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _text(fields: dict[str, Any], name: str) -> str:
    value, called = fields.pop(name), f"column {name}" if name.isdigit() else repr(name)
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, CellError):
        raise InvalidInput(f"{called} holds the spreadsheet error {value}")
    if isinstance(value, dict | list) and value:
        what = "an object" if isinstance(value, dict) else f"a list of {len(value)}"
        raise InvalidInput(f"{called} holds {what}, where one text is needed")
    if not (text := str(value).lower() if isinstance(value, bool) else clean(value or "")):
        raise InvalidInput(f"{called} is empty")
    return text


def _texts(value: Any) -> list[str]:
    values = value if isinstance(value, list) else [value]
    return [text for each in values if type(each) is str and (text := clean(each))]


def _repeats(rows: list[Row]) -> list[str]:
    last = {row.lesson["question"].casefold(): row for row in rows if "question" in row.lesson}
    replaced = [
        (row, later)
        for row in rows
        if (later := last.get(row.lesson.get("question", "").casefold()))
        and later.lesson["answer"] != row.lesson["answer"]
    ]
    more = f" The same goes for {len(replaced) - 1} more." if len(replaced) > 1 else ""
    return [
        f"The question on {row.where} has another answer on {later.where}, which replaces it.{more}"
        for row, later in replaced[:1]
    ]
