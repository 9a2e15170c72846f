"""Listening. The launcher asks, and the inference actor answers with its encoder, not the language model."""

from typing import Literal

from afterturn.schemas.base import Record
from afterturn.schemas.lessons import LetterCase
from afterturn.schemas.wire import Message

SentenceKind = Literal[
    "other",
    "question",
    # A fact that stands alone, one with more around it, and one that leans on what came before.
    "fact",
    "rough",
    "dependent",
    "correction",
    "preference",
    # On the previous reply: "too long".
    "remark",
    # "Forget my address", and "don't remember this".
    "forget",
    "private",
    "secret",
    # A system prompt that makes each message an item to process.
    "job",
    # What stands before a colon, if it is a person.
    "name",
]
FACTS: tuple[SentenceKind, ...] = ("fact", "rough", "dependent", "correction")


class Sort(Message):
    """A message is its sentences, each with a newline if it ends a line. Answered with `Sorted`."""

    messages: list[list[str]]


class Sorted(Message):
    messages: list[list[SentenceKind]]


class Pair(Record):
    new: str
    old: str
    # The old one was said, or was the answer, just before.
    adjacent: bool = False
    english: bool = False


class Compare(Message):
    """Answered with `Compared`."""

    pairs: list[Pair]


class Clash(Record):
    # How likely it is that the new text takes the old one's place, or asks to forget it.
    score: float
    # If so, the value that comes and the value that goes, as ranges of characters.
    new: tuple[int, int] | None = None
    old: tuple[int, int] | None = None


class Compared(Message):
    clashes: list[Clash]


class ReadSpelling(Message):
    """Answered with `Spelling`."""

    preference: str


class Spelling(Message):
    """What a preference asks of a reply's letters and marks, if anything."""

    case: LetterCase | None = None
    avoided: str = ""
    # It is such a rule, and asks for something else as well.
    and_more: bool = False
