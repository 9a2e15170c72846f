"""The sentences of topics/, lookalikes.txt and several.txt, with values filled in."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

WRITTEN = Path(__file__).parent / "data/listening"


@dataclass(frozen=True)
class Line:
    text: str
    value: str
    # One of the marks of topics/common.txt, or for a look-alike the words that set it apart.
    mark: str
    names_old: bool = False


@dataclass(frozen=True)
class Topic:
    file: str
    single: bool
    values: str
    # Each round has every line of the block, and its old value is the new one of the round before.
    rounds: list[list[Line]]


def rows(name: str) -> list[str]:
    return [line for line in (WRITTEN / name).read_text().splitlines() if not line.startswith("#")]


@cache
def sections(name: str = "sentences.txt") -> dict[str, list[str]]:
    blocks = (block.strip().splitlines() for block in (WRITTEN / name).read_text().split("\n## ")[1:])
    return {name: lines for name, *lines in blocks}


def inside(sentence: str) -> str:
    """As it would stand in the middle of a longer one."""
    first = sentence.split()[0]
    return (sentence[0].lower() if first in ("My", "The", "We", "Our") else sentence[0]) + sentence[
        1:
    ].rstrip(".")


@cache
def lists() -> dict[str, list[str]]:
    listed = (line[5:].split(": ") for line in rows("things.txt") if line.startswith("list "))
    return {name: values.split(", ") for name, values in listed}


def values_of(name: str) -> list[str]:
    return lists().get(name) or name.split(", ")


def topics(seed: int = 0) -> Iterator[Topic]:
    for path in sorted(WRITTEN.glob("topics/*.txt")):
        for block in "\n".join(rows(f"topics/{path.name}")).strip().split("\n\n"):
            # A seed for each block, so that a new one leaves the others' cached states as they were.
            yield _topic(path.stem, block, random.Random(f"{seed}{block}"))


def lookalikes(seed: int = 0) -> Iterator[list[Line]]:
    for row in rows("lookalikes.txt"):
        chance, (name, way) = random.Random(f"{seed}{row}"), row.split("; ")
        before, choices, after = re.split(r"[\[\]]", way)
        some = choices.split("/")
        yield [
            filled(before + choice + after, choice, "", value, casual=chance.random() < 0.25)
            for choice in chance.sample(some, min(3, len(some)))
            for value in chance.sample(values_of(name), 2)
        ]


def several(seed: int = 0) -> Iterator[list[Line]]:
    for row in rows("several.txt"):
        chance, (name, ways) = random.Random(f"{seed}{row}"), row.split("; ")
        yield [
            filled(way, way, "", value, casual=chance.random() < 0.2)
            for way in ways.split(" | ")
            for value in chance.sample(values_of(name), 4)
        ]


def filled(way: str, mark: str, old: str, new: str, casual: bool) -> Line:
    text = way.format(o=old, v=new)
    value = new if "{v}" in way else old if mark == "=" else ""
    return Line(text.lower().rstrip(".") if casual else text, value.lower(), mark, "{o}" in way)


def _topic(file: str, block: str, chance: random.Random) -> Topic:
    general, (head, *lines) = sections("pairs.txt"), block.splitlines()
    count, name = head.split(" ", 1)
    first, second, third = chance.sample(values_of(name), 3)
    ways = [(line[0], way) for line in lines for way in line[2:].split(" | ")]
    rounds = []
    for old, new, casual in ((first, second, 0.0), (second, third, 0.3)):
        more = [("~", chance.choice(general["amends"]))]
        more += [("+", way) for way in chance.sample(general["adds"], 2 * (count == "many"))]
        # Someone who has been named in full is next named in part.
        short = max(old.split(), key=len) if old.istitle() and chance.random() < 0.4 else old
        rounds.append(
            [
                filled(way, mark, old if mark == "=" else short, new, chance.random() < casual)
                for mark, way in ways + more
            ]
        )
    return Topic(file, count == "one", name, rounds)
