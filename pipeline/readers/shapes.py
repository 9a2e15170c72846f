"""Which of a record's fields make its lesson."""

import functools
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from afterturn.pipeline.readers.records import field_name, listed
from afterturn.schemas.errors import InvalidInput

# Names that belong together. Only where no pair is whole do names from different pairs go together.
_PAIRS = (
    ("question", "answer"),
    ("prompt", "completion"),
    ("instruction", "output"),
    ("instruction", "response"),
    ("src", "alt"),
)
_QUESTIONS = ("question", "questions", "q", "prompt", "instruction", "src", "query", "input", "user", "front")
_ANSWERS = (
    *("answer", "answers", "a", "completion", "output", "response"),
    *("alt", "reply", "target", "assistant", "back"),
)
_DIALOGUES = ("messages", "conversations", "conversation")
_STATEMENTS = ("statement", "statements", "fact", "text")
_LABELS = ("label", "labels", "category", "class", "intent", "summary")
_REPHRASINGS = ("rephrase", "rephrased", "rephrasings", "paraphrase", "paraphrases", "paraphrased_question")
_FLAGS = "--question and --answer, or --statement"


@dataclass(frozen=True)
class Columns:
    """The user's names for the columns or keys to read."""

    question: str | None = None
    answer: str | None = None
    statement: str | None = None
    rephrase: str | None = None

    def __post_init__(self) -> None:
        if self.statement and (self.question or self.answer):
            raise InvalidInput(f"pass {_FLAGS}, but not both")
        if self.question and self.answer and field_name(self.question) == field_name(self.answer):
            raise InvalidInput("--question and --answer name the same column")

    def recognise(self, names: Collection[str]) -> int:
        """A header with two known names is surer than one with a single name, which a title may be."""
        questions, answers = _sides(names, self)
        if self.statement:
            return int(field_name(self.statement) in names)
        if questions and answers:
            return 2
        return int(
            not (self.question or self.answer) and any(each in names for each in _DIALOGUES + _STATEMENTS)
        )


@dataclass(frozen=True)
class Shape:
    """Field names. One of the first three is set, and `answer` goes with `question`."""

    messages: str | None = None
    statement: str | None = None
    question: str | None = None
    answer: str | None = None
    # Alpaca's second half of the question.
    context: str | None = None
    # An instruction that goes before another field's question.
    instruction: str | None = None
    rephrasings: tuple[str, ...] = ()


def shape_for(fields: Mapping[str, Any], columns: Columns) -> Shape:
    """A file that mixes kinds of lesson leaves the other kinds' fields empty."""
    unused = {name for name in _DIALOGUES if not fields.get(name)}
    if fields.get("statement") and not (columns.question or columns.answer):
        sides = [name for name in _QUESTIONS + _ANSWERS if name in fields]
        unused.update([] if any(fields[name] for name in sides) else sides)
    return shape_of(tuple(name for name in fields if name not in unused) or tuple(fields), columns)


@functools.lru_cache(256)
def shape_of(names: tuple[str, ...], columns: Columns) -> Shape:
    for flag, name in vars(columns).items():
        if name and field_name(name) not in names and flag != "rephrase":
            raise InvalidInput(f"--{flag} names {name!r}, but there is only {listed(names)}")
    wanted = (field_name(columns.rephrase),) if columns.rephrase else _REPHRASINGS
    rephrasings = tuple(name for name in wanted if name in names)
    if columns.statement:
        return Shape(statement=field_name(columns.statement), rephrasings=rephrasings)
    named = columns.question or columns.answer
    if not named and (dialogues := [name for name in _DIALOGUES if name in names]):
        return Shape(messages=dialogues[0], rephrasings=rephrasings)
    questions, answers = _sides(names, columns)
    if questions and answers:
        pairs = [(question, answer) for question in questions for answer in answers]
        (question, answer), *others = [pair for pair in pairs if pair in _PAIRS] or pairs
        if others:
            raise InvalidInput(
                f"the lesson could be {question} and {answer}, or {' and '.join(others[0])}: "
                "choose with --question and --answer"
            )
        halves = [name for name in ("input", "context") if question == "instruction" and name in names]
        context = next((name for name in halves if name != answer), None)
        instruction = "instruction" if "instruction" in questions and question != "instruction" else None
        return Shape(None, None, question, answer, context, instruction, rephrasings)
    statements = [] if named else [name for name in _STATEMENTS if name in names]
    labels = [name for name in (*_LABELS, *answers) if name in names]
    if statements == ["text"] and labels:
        raise InvalidInput(
            f"'text' could be a statement, or a question that {labels[0]!r} answers: "
            f"pass --statement text, or --question text --answer {labels[0]}"
        )
    if statements:
        return Shape(statement=statements[0], rephrasings=rephrasings)
    missing = "answer" if questions else "question" if answers else "lesson"
    raise InvalidInput(f"there is no {missing} among {listed(names)}: name the fields with {_FLAGS}")


def _sides(names: Collection[str], columns: Columns) -> tuple[list[str], list[str]]:
    question, answer = (name and field_name(name) for name in (columns.question, columns.answer))
    questions = [
        name for name in ([question] if question else _QUESTIONS) if name in names and name != answer
    ]
    answers = [name for name in ([answer] if answer else _ANSWERS) if name in names and name != question]
    return questions, answers
