"""Which words mean the same, and which name rivals, from lexicon.txt."""

from collections import defaultdict
from functools import cache
from importlib import resources
from typing import NamedTuple

from afterturn.actors.inference.recall.words import stem


class Sense(NamedTuple):
    kind: str
    line: int
    # None for a broader word, such as "pet", which agrees with everything on its line.
    meaning: int | None


Senses = tuple[Sense, ...]


@cache
def entries() -> dict[str, Senses]:
    """By word, as the file spells it."""
    found: dict[str, Senses] = defaultdict(tuple)
    lines = resources.files(__package__).joinpath("lexicon.txt").read_text().splitlines()
    for number, line in enumerate(lines):
        if not line.startswith("#"):
            kind, rest = line.split(":")
            broader, meanings = rest.split(">")
            for meaning, synonyms in [(None, broader), *enumerate(meanings.split("|"))]:
                for word in synonyms.split():
                    found[word] += (Sense(kind, number, meaning),)
    return dict(found)


@cache
def _by_stem() -> dict[str, Senses]:
    return {stem(word): entries()[word] for word in sorted(entries(), key=len, reverse=True)}


def senses(word: str) -> Senses:
    return entries().get(word) or _by_stem().get(stem(word), ())


def is_a(kind: str, word: Senses) -> bool:
    return any(sense.kind == kind for sense in word)


def are_synonyms(first: Senses, second: Senses) -> bool:
    return any(sense.kind != "aspect" and sense in second for sense in first)


def agree(first: Senses, second: Senses) -> bool:
    return any(
        one.line == other.line and (one.meaning == other.meaning or None in (one.meaning, other.meaning))
        for one in first
        for other in second
    )


def are_rivals(first: Senses, second: Senses) -> bool:
    related = any(one.kind != "aspect" and one.line == other.line for one in first for other in second)
    return related and not agree(first, second)
