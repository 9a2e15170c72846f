"""Labelled pairs for the cross-encoder's second round: the kinds that its first gets wrong."""

import random
import re
from collections.abc import Iterator
from dataclasses import replace

from listening_changes import Changes
from listening_pairs import Pair, Said, marked
from listening_topics import inside, lists, sections

# The shares of another epoch that it takes: changes that come in a later conversation, and the rest.
LATER, REST = 0.65, 0.11


def second_round(chance: random.Random) -> Iterator[Pair]:
    written = sections("second_round.txt")
    pairs = [*_facets(written["facets"], chance), *_common(written["common"], chance)]
    for name, times in (("stands", 3), ("changes", 5)):
        for old, *later in (map(marked, line.split(" | ")) for line in written[name]):
            pairs += [
                Pair(new, old, name == "changes", bool(turn % 2)) for new in later for turn in range(times)
            ]
    pairs += [
        each
        for each in Changes(2).epoch()
        if chance.random() < (LATER if each.replaces and not each.adjacent else REST)
    ]
    # "Scratch that" says nothing by itself of which lesson is meant, however long ago that was told.
    for pair in pairs:
        text = f"{chance.choice(written['openers'])} {inside(pair.new.text)}"
        yield replace(pair, new=replace(pair.new, text=text)) if chance.random() < 0.25 else pair
    for text in sections()["unsay"] * 3:
        yield from (Pair(Said(text, ""), chance.choice(pairs).old, just, just) for just in (False, True))


def _common(lines: list[str], chance: random.Random) -> Iterator[Pair]:
    for weight, names, *parts in (line.split("; ") for line in lines):
        values = [value for name in names.split() for value in lists()[name]]
        states, changes, stands = (each.split(" | ") for each in parts)
        for ways in (states, changes, stands) * 11 * int(weight):
            others = {name: chance.choice(lists()[name]) for name in ("city", "country")}
            new, old = (
                Said(chance.choice(each).format(value, **others), value.lower())
                for each, value in zip((ways, states), chance.sample(values, 2), strict=True)
            )
            yield Pair(new, old, ways is not stands, chance.random() < 0.35)


def _facets(lines: list[str], chance: random.Random) -> Iterator[Pair]:
    def filled(subject: str, facet: str) -> Said:
        before, name, after = re.split(r"[{}]", facet)
        value = chance.choice(lists()[name])
        return Said(f"{subject} {before}{value}{after}.", value.lower())

    for subject, facets in (line.split("; ") for line in lines):
        for facet in facets.split(" | "):
            others = [each for each in facets.split(" | ") if each != facet]
            for other in (facet, *chance.choices(others, k=3)):
                new, old = filled(subject, facet), filled(subject, other)
                if new.value != old.value:
                    yield Pair(new, old, other == facet, chance.random() < 0.5)
