"""Labelled pairs from the people in data/cards/, whose facts are worded more freely than in topics/."""

import random
import re
from collections.abc import Iterator

from cards import VALUE, unmarked
from listening_data import people
from listening_pairs import FORGET, Pair, Said
from listening_topics import sections

from afterturn.pipeline.text.words import GLUE, keys

# "My vet is «Imre Falk»." names one thing, which can have only one value.
_NAMED = re.compile(r"((?:My|Our) [^«»,]+) (?:is|are) (?:called |on |at |in |with |an? )?«([^«»]+)»\.")


def card_pairs(chance: random.Random) -> Iterator[Pair]:
    everyone = people()
    plain = (_NAMED.fullmatch(card[0]) for person in everyone for card in person.wordings.values())
    names = [found[2] for found in plain if found and found[2].istitle() and found[2][0].isalpha()]
    for person in everyone:
        cards = list(person.wordings.values())
        for card in cards:
            near, named = _nearest(card, cards, chance), _NAMED.fullmatch(card[0])
            new, old = (Said(unmarked(chance.choice(each)), "") for each in (card, near))
            yield Pair(new, old, False, chance.random() < 0.5)
            value = max(VALUE.findall(card[0]), key=_has_digit)
            if _has_digit(value):
                other = re.sub(
                    r"\d(?=\D*$)", lambda found: str((int(found[0]) + chance.randint(1, 9)) % 10), value
                )
                yield _changed(card, value, other, chance)
            elif named and value.istitle():
                yield _changed(card, value, chance.choice(names), chance)
            elif chance.random() < 0.25:
                yield Pair(*(Said(unmarked(each), "") for each in chance.sample(card, 2)), False)
            if named and chance.random() < 0.6:
                forget = Said(chance.choice(FORGET).format(named[1][0].lower() + named[1][1:]), "")
                yield from (Pair(forget, new, True), Pair(forget, old, False))


def _changed(card: list[str], value: str, other: str, chance: random.Random) -> Pair:
    old = Said(unmarked(chance.choice(card)), value.lower())
    if chance.random() < 0.5:
        text = chance.choice(sections("pairs.txt")["amends"]).format(o=value, v=other)
        return Pair(Said(text, other.lower()), old, True, True)
    text = unmarked(chance.choice(card).replace(f"«{value}»", other))
    return Pair(Said(text, other.lower()), old, True, chance.random() < 0.4)


def _nearest(card: list[str], cards: list[list[str]], chance: random.Random) -> list[str]:
    own = set(keys(card[0])) - GLUE
    others = (each for each in cards if each is not card)
    return max(others, key=lambda each: len(own & set(keys(each[0]))) + 1.5 * chance.random())


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
