"""A task's files, read into samples and split."""

import itertools
import random
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from afterturn.pipeline import readers
from afterturn.pipeline.readers.records import clean
from afterturn.pipeline.readers.source import decode
from afterturn.pipeline.readers.source import load as load_bytes
from afterturn.pipeline.readers.verdicts import passed_over, verdicts
from afterturn.pipeline.training.runs import fields
from afterturn.pipeline.training.runs.config import Written
from afterturn.pipeline.training.trainers import as_examples
from afterturn.schemas.api import LessonBody
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lessons import Example, Turn
from afterturn.schemas.runs import TaskConfig

SPLITS = ("train", "validation", "test")

_SUMMARIZE = "Summarize this in one sentence."
_MOST_CHARACTERS = 1_000_000
_PROBLEMS_SHOWN = 5


@dataclass(frozen=True)
class Item:
    sample: Example
    # What a generated reply is compared with. Training uses the first.
    references: list[str] = field(default_factory=list)
    shares: dict[str, float] = field(default_factory=dict)
    # Filled in by the plan.
    tokens: int = 0
    answer_tokens: int = 0


@dataclass(frozen=True)
class Task:
    config: TaskConfig
    labels: list[str]
    splits: dict[str, list[Item]]
    notes: list[str]

    @property
    def name(self) -> str:
        return self.config.name


def load(task: TaskConfig, written: Written, seed: int) -> Task:
    notes: list[str] = []
    known = _known_labels(task, written, notes)
    sources = {split: getattr(task, split) for split in SPLITS}
    # A dialogue gives several items, which stay together so that no split sees another's turns.
    rows = {
        split: _read(written.path(name), task, known, notes)
        for split, name in sources.items()
        if isinstance(name, str)
    }
    for split, found in rows.items():
        random.Random(f"{seed} {task.name} {split}").shuffle(found)
    total = len(rows["train"])
    for split in ("test", "validation"):
        if split not in rows:
            count = min(max(round(sources[split] * total), bool(sources[split])), len(rows["train"]) - 1)
            rows[split], rows["train"] = rows["train"][:count], rows["train"][count:]
    labels = known or sorted({label for split in rows.values() for row in split for label in row[0].shares})
    if task.classifies and len(labels) < (2 if task.kind == "classification" else 1):
        raise InvalidInput(
            f"task {task.name} has too few labels to classify by: {', '.join(labels) or 'none'}"
        )
    splits = {
        split: [
            _labelled(item, labels) for row in rows[split][: getattr(task, f"{split}_rows")] for item in row
        ]
        for split in SPLITS
    }
    return Task(task, labels, splits, notes)


def _labelled(item: Item, labels: list[str]) -> Item:
    shares = [item.shares.get(label, 0.0) for label in labels]
    return replace(item, sample=item.sample.model_copy(update={"labels": shares}))


def _known_labels(task: TaskConfig, written: Written, notes: list[str]) -> list[str] | None:
    labels = task.labels
    if isinstance(labels, str):
        guessed: list[str] = []
        try:
            lines = decode(load_bytes(written.path(labels)), None, guessed).split("\n")
        except InvalidInput as error:
            raise InvalidInput(f"{labels}: {error}") from None
        notes += [f"{labels}: {note}" for note in guessed]
        labels = [label for line in lines if (label := clean(line))]
    if labels and len(set(labels)) < len(labels):
        raise InvalidInput(f"task {task.name} lists a label twice")
    return labels or None


def _read(path: Path, task: TaskConfig, known: list[str] | None, notes: list[str]) -> list[list[Item]]:
    layout: dict[str, Any] = task.model_dump(include={"format", "encoding", "separator", "sheet", "header"})
    if task.kind == "generation" and not (task.input or task.target):
        reading = readers.read(path, max_characters=_MOST_CHARACTERS, **layout)
        rows, problems = (
            [_of_lesson(LessonBody(**row.lesson), task) for row in reading.rows],
            reading.problems,
        )
        assumed = reading.notes
    else:
        records = _records(path, task, readers.Layout(**layout))
        entries = [each for each in records.items if isinstance(each, readers.Entry)]
        rows, problems = [], [each for each in records.items if isinstance(each, readers.Problem)]
        names = records.columns or list({name: None for entry in entries for name in entry.fields})
        try:
            columns = fields.columns(task, names)
            if task.context and readers.field_name(task.context) not in names:
                raise InvalidInput(f"there is no {task.context!r} to take the context from")
        except InvalidInput as error:
            raise InvalidInput(f"{path}: {error}") from None
        marks = [] if task.classifies else verdicts(entries, columns)
        bad = [entry for entry, mark in zip(entries, marks, strict=False) if mark is False]
        assumed = [*records.notes, *passed_over(bad)]
        for entry, mark in itertools.zip_longest(entries, marks):
            if mark is False:
                continue
            try:
                rows.append([_of_record(entry.fields, columns, task, known)])
            except InvalidInput as error:
                problems.append(readers.Problem(entry.where, str(error)))
    about = f"{path}: {len(problems)} bad rows ({'; '.join(map(str, problems[:_PROBLEMS_SHOWN]))})"
    if problems and not (task.skip_bad and rows):
        raise InvalidInput(f"{about}. Mend them, or set the task's skip_bad")
    if not rows:
        raise InvalidInput(f"{path}: it holds no rows")
    notes += [f"{path}: {note}" for note in assumed]
    notes += [f"Skipped in {about}"] if problems else []
    return rows


def _records(path: Path, task: TaskConfig, layout: readers.Layout) -> readers.Records:
    try:
        return readers.read_records(path, lambda names: fields.recognise(task, names), layout)
    except InvalidInput:  # if it is only that no header has the columns, the caller says which are missing
        return readers.read_records(path, layout=layout)


def _of_lesson(lesson: LessonBody, task: TaskConfig) -> list[Item]:
    if lesson.statement is not None:
        return [Item(Example(prompt=[], answer=lesson.statement))]
    items = []
    for example in as_examples([lesson]):
        *history, last = example.prompt
        prompt = [*history, Turn(role=last.role, content=_instructed(task.instruction, last.content))]
        items.append(Item(Example(prompt=prompt, answer=example.answer or ""), [example.answer or ""]))
    return items


def _of_record(
    record: dict[str, Any], columns: tuple[str, str], task: TaskConfig, known: list[str] | None
) -> Item:
    source, target = columns
    if not (text := " ".join(fields.texts(record.get(source), source))):
        raise InvalidInput(f"{source} is empty")
    if task.classifies:
        context = (
            fields.texts(record.get(readers.field_name(task.context)), task.context) if task.context else []
        )
        prompt = [Turn(role="user", content=each) for each in (*context, text)]
        return Item(
            Example(prompt=prompt, head=task.name), shares=fields.shares(record.get(target), task, known)
        )
    if not (references := fields.texts(record.get(target), target)):
        raise InvalidInput(f"{target} is empty")
    instruction = task.instruction or (_SUMMARIZE if task.kind == "summarization" else None)
    prompt = [Turn(role="user", content=_instructed(instruction, text))]
    return Item(Example(prompt=prompt, answer=references[0]), references)


def _instructed(instruction: str | None, text: str) -> str:
    """It comes first, where cutting a long text leaves it."""
    return f"{instruction}\n\n{text}" if instruction else text
