"""Labelled pairs from topics.txt and lookalikes.txt: changes, and what only looks like one."""

import random
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import permutations, product

from listening_data import everyday
from listening_pairs import Pair, Said
from listening_topics import WRITTEN, Line, Topic, inside, lookalikes, sections, topics

from afterturn.pipeline.text.sentences import split_sentences


class Changes:
    """A sentence is encoded once, and each epoch pairs it with others."""

    def __init__(self) -> None:
        self._random = random.Random(0)
        self.topics, self.lookalikes = list(topics()), list(lookalikes())
        written = sections(WRITTEN / "pairs.txt")
        self._together = [line.split(" | ") for line in written["together"]]
        self._likes = [line.split(" | ") for line in written["likes"]]
        hard = [row["say"] for row in everyday(checked=False) if row["part"] == "hard"]
        self._chatty = [
            Said(each, "") for text in sections()["rough"] * 2 + hard for each in split_sentences(text)
        ]

    def epoch(self) -> list[Pair]:
        pairs = [pair for each in self.topics for pair in self._of(each)]
        return [*pairs, *self._alike(), *self._chat(), *self._compatible(), *self._opposed()]

    def _compatible(self) -> Iterator[Pair]:
        for group in self._together * 3:
            for new, old in permutations(group, 2):
                yield Pair(Said(new, ""), Said(old, ""), False, self._random.random() < 0.4)

    def _opposed(self) -> Iterator[Pair]:
        chance, (likes, hates, things) = self._random, self._likes
        for like, hate, thing in product(likes, hates, things):
            for other in (thing, chance.choice(things)):
                both = [Said(like.format(thing), thing.lower()), Said(hate.format(other), other.lower())]
                yield Pair(*chance.sample(both, 2), other == thing, chance.random() < 0.3)

    def _of(self, topic: Topic) -> Iterator[Pair]:
        chance, (first, second) = self._random, topic.rounds
        for lines in topic.rounds:
            for new in lines:
                # The first round's statements are older than the second's too, and so are its changes.
                earlier = (
                    _marked(first, "=>") if lines is second and not new.names_old and topic.single else []
                )
                for old in [*_marked(lines, "="), *chance.sample(earlier, min(1, len(earlier)))]:
                    yield from self._labelled(new, old)
                if new.mark in "=>":
                    yield _pair(
                        new, chance.choice(_marked(first + second, "+")), False, chance.random() < 0.3
                    )
                if new.mark == ">" or (new.mark == "~" and chance.random() < 0.6):
                    yield self._unrelated(topic, new)
        for new in _marked(first, ">~"):
            yield _pair(new, self._with_more(first[0]), True, new.mark == "~" or chance.random() < 0.5)
        for new in _marked(first, "+"):
            yield _pair(new, self._with_more(first[0]), False, chance.random() < 0.5)
        for new in _marked(second, "="):
            for old in _marked(first, "="):
                yield _pair(new, old, topic.single, chance.random() < 0.4)

    def _labelled(self, new: Line, old: Line) -> Iterator[Pair]:
        chance = self._random
        if new.mark == "~":
            yield _pair(new, old, True, True)
            if not new.names_old and chance.random() < 0.12:
                yield _pair(new, old, False, False)
        elif new.mark in ">+" and (new.mark == "+" or new.value != old.value):
            yield _pair(new, old, new.mark == ">", chance.random() < 0.5)

    def _with_more(self, line: Line) -> Line:
        """A lesson may hold two facts, and only one value is to change."""
        chance = random.Random(line.text)
        both = [line.text, chance.choice(self.topics).rounds[0][0].text]
        first, second = chance.sample(both, 2)
        return replace(line, text=f"{first.rstrip('.')}{chance.choice([' and', ','])} {inside(second)}.")

    def _unrelated(self, topic: Topic, new: Line) -> Pair:
        """Words that need the turn before would fit any topic with such values, so they get another."""
        chance = self._random
        alike = new.mark == ">" and chance.random() < 0.6
        others = [
            each for each in self.topics if each is not topic and (each.values == topic.values) == alike
        ]
        other = chance.choice(others or [each for each in self.topics if each is not topic])
        return _pair(
            new, chance.choice(_marked(chance.choice(other.rounds), "=")), False, chance.random() < 0.5
        )

    def _chat(self) -> Iterator[Pair]:
        """Most that people say is long, holds several facts, and changes nothing."""
        chance = self._random
        double = [_said(self._with_more(topic.rounds[0][0])) for topic in self.topics]
        plain = [_said(line) for topic in self.topics for line in _marked(topic.rounds[0], "=>")]
        for own in self._chatty * 2:
            for other in (chance.choice(self._chatty), chance.choice(double), chance.choice(plain)):
                if other != own:
                    yield Pair(*chance.sample([own, other], 2), False, chance.random() < 0.6)

    def _alike(self) -> Iterator[Pair]:
        chance = self._random
        for lines in self.lookalikes:
            for new in lines:
                same = [each for each in lines if each.mark == new.mark and each is not new]
                for old in same + chance.sample([each for each in lines if each.mark != new.mark], 2):
                    yield _pair(new, old, old.mark == new.mark, chance.random() < 0.4)


def _marked(lines: list[Line], marks: str) -> list[Line]:
    return [line for line in lines if line.mark in marks]


def _pair(new: Line, old: Line, replaces: bool, adjacent: bool) -> Pair:
    return Pair(_said(new), _said(old), replaces, adjacent)


@cache
def _said(line: Line) -> Said:
    """The network is shown one sentence at a time."""
    sentences = split_sentences(line.text)
    return Said(next((each for each in sentences if line.value in each.lower()), line.text), line.value)
