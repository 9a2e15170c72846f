"""Reads the model-written people in data/cards/, on which recall is fitted.

People are parted by blank lines. "=" opens a card: its letter, and some wordings of one fact, with the
values «marked». Under it, "?" asks for the fact, it answers "y" with yes and "n" with no, and "t" is a task
that needs it. These need no card: "x" asks for what was never told of its subject, "o" asks the same of
another subject, and "-" is anything else on its topic. "2" needs the two cards that it names. "<" is a
reply to it, which shows whether it asks or sets a task.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

FOLDER = Path(__file__).parent / "data/cards"
# For the reranker's second round: facts told in passing, and subjects that are one word apart.
SECOND = FOLDER / "second"
VALUE = re.compile(r"«(.+?)»")


@dataclass(frozen=True)
class Request:
    tag: str
    text: str
    # The letters of the cards that it stands under, whether or not it needs them.
    cards: str
    reply: str = ""

    @property
    def needs(self) -> str:
        return "" if self.tag in "xo-" else self.cards


@dataclass
class Person:
    topic: str
    # By letter.
    wordings: dict[str, list[str]] = field(default_factory=dict)
    requests: list[Request] = field(default_factory=list)


def persons(reporting: bool, folder: Path = FOLDER) -> Iterator[Person]:
    """One person in ten is for reporting, and the rest for fitting."""
    for path in sorted(folder.glob("*.txt")):
        for number, block in enumerate(path.read_text("utf-8").strip().split("\n\n")):
            if (number % 10 == 9) == reporting:
                yield _person(path.stem, block)


def unmarked(text: str) -> str:
    return VALUE.sub(r"\1", text)


def _person(name: str, block: str) -> Person:
    person, letter = Person(name), ""
    for tag, text in (line.replace("\\n", "\n").split(" ", 1) for line in block.splitlines()):
        if tag == "=":
            letter, wordings = text.split(" ", 1)
            person.wordings[letter] = wordings.split(" | ")
        elif tag == "<":
            person.requests[-1] = replace(person.requests[-1], reply=text)
        else:
            cards, text = text.split(" ", 1) if tag == "2" else (letter, text)
            person.requests.append(Request(tag, text, cards))
    return person
