"""Labelled pairs from topics/, lookalikes.txt and several.txt: changes, and what only looks like one."""

import random
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product

from listening_data import everyday
from listening_pairs import Pair, Said
from listening_topics import Line, Topic, inside, lookalikes, sections, several, topics

from afterturn.pipeline.text.sentences import split_sentences


class Changes:
    """The seed fills in the values. Each epoch pairs the same sentences anew, so each is encoded once."""

    def __init__(self, seed: int = 0) -> None:
        self._random = random.Random(seed)
        self._topics, self._lookalikes = list(topics(seed)), list(lookalikes(seed))
        self._several = list(several(seed))
        written = sections("pairs.txt")
        self._together = [line.split(" | ") for line in written["together"]]
        self._likes = [line.split(" | ") for line in written["likes"]]
        hard = [row["say"] for row in everyday(checked=False) if row["part"] == "hard"]
        self._chatty = [
            Said(each, "") for text in sections()["rough"] + hard for each in split_sentences(text)
        ]

    def epoch(self) -> list[Pair]:
        pairs = [pair for each in self._topics for pair in self._of(each)]
        return [*pairs, *self.close_calls(), *self._chat(), *self._opposed()]

    def close_calls(self) -> list[Pair]:
        """Sentences of one shape, where a word decides."""
        return [*self._alike(), *self._compatible()]

    def _of(self, topic: Topic) -> Iterator[Pair]:
        chance, (first, second) = self._random, topic.rounds
        for lines, others in ((first, second), (second, first)):
            # The first round's changes are what the second's change again.
            earlier = [each for each in _marked(first, ">") if each.value and lines is second]
            for new in _marked(lines, ">~+"):
                old, dice = chance.choice(_marked(lines, "=")), chance.random()
                if dice < 0.2 and earlier and topic.single and new.mark != "+":
                    old = chance.choice(earlier)
                elif dice > 0.8 and lines is first:
                    old = self._with_more(first[0])
                yield self._pair(new, old, new.mark != "+", 1.0 if new.mark == "~" else 0.65)
                yield from self._within(new)
            new = chance.choice(_marked(lines, "=>"))
            yield self._pair(new, chance.choice(_marked(others, "+")), False, 0.4)
            yield self._unrelated(topic, chance.choice(_marked(lines, ">~")))
        old = chance.choice(_marked(first, "="))
        yield self._pair(chance.choice(_marked(second, "=")), old, topic.single, 0.4)
        # A repeat changes nothing, and nor do words that need the turn before, in another conversation.
        vague = [each for each in _marked(first, "~=") if each.mark == "=" or not each.names_old]
        if (new := chance.choice(vague)) != old:
            yield self._pair(new, old, False, 0.5 * (new.mark == "="))

    def _within(self, line: Line) -> Iterator[Pair]:
        """In "Dr A has left. I see Dr B now.", the second sentence does not change the first."""
        *before, last = split_sentences(line.text)
        if before and line.value and line.value in last.lower() and self._random.random() < 0.35:
            yield Pair(Said(last, ""), Said(before[-1], ""), False, True)

    def _with_more(self, line: Line) -> Line:
        """A lesson may hold two facts, and only one value is to change."""
        chance = random.Random(line.text)
        both = [line.text, chance.choice(self._topics).rounds[0][0].text]
        first, second = chance.sample(both, 2)
        return replace(line, text=f"{first.rstrip('.')}{chance.choice([' and', ','])} {inside(second)}.")

    def _unrelated(self, topic: Topic, new: Line) -> Pair:
        chance = self._random
        alike = new.mark == ">" and topic.values not in ("city", "town", "company", "firm", "car", "model")
        others = [
            each for each in self._topics if each is not topic and (each.values == topic.values) == alike
        ]
        other = chance.choice(others or [each for each in self._topics if each is not topic])
        old = chance.choice(_marked(chance.choice(other.rounds), "="))
        # In the next turn, "sorry, 44" would change any figure.
        fits = new.mark == "~" and not new.names_old and _shape(new) == _shape(old)
        return self._pair(new, old, False, 0.0 if fits else 0.65)

    def _alike(self) -> Iterator[Pair]:
        chance = self._random
        for lines in self._lookalikes:
            for new in lines:
                same = chance.random() < 0.3
                olds = [each for each in lines if (each.mark == new.mark) == same and each.text != new.text]
                if (old := chance.choice(olds)).value != new.value or not same:
                    yield self._pair(new, old, same, 0.5)

    def _compatible(self) -> Iterator[Pair]:
        chance = self._random
        for both in (both for group in self._together for both in combinations(group, 2)):
            new, old = both[::-1] if chance.random() < 0.7 else both
            yield Pair(Said(new, ""), Said(old, ""), False, chance.random() < 0.5)
        for lines in self._several:
            for new in lines:
                alike = [each for each in lines if each.mark == new.mark or chance.random() < 0.15]
                yield self._pair(new, chance.choice([each for each in alike if each != new]), False, 0.5)

    def _opposed(self) -> Iterator[Pair]:
        chance, (likes, hates, things) = self._random, self._likes
        for like, hate, thing in product(likes, hates, things):
            other = chance.choice([thing, chance.choice(things)])
            both = [Said(like.format(thing), thing.lower()), Said(hate.format(other), other.lower())]
            yield Pair(*chance.sample(both, 2), other == thing, chance.random() < 0.3)

    def _chat(self) -> Iterator[Pair]:
        """Most that people say is long, holds several facts, and changes nothing."""
        chance = self._random
        for own in self._chatty:
            double = self._with_more(chance.choice(self._topics).rounds[0][0])
            for other in (chance.choice(self._chatty), Said(double.text, "")):
                if other != own:
                    yield Pair(*chance.sample([own, other], 2), False, chance.random() < 0.6)

    def _pair(self, new: Line, old: Line, replaces: bool, adjacency: float) -> Pair:
        adjacent = self._random.random() < adjacency
        return Pair(Said(new.text, new.value), Said(old.text, old.value), replaces, adjacent)


def _shape(line: Line) -> tuple[bool, bool]:
    return any(map(str.isdigit, line.value)), line.value.endswith("day")


def _marked(lines: list[Line], marks: str) -> list[Line]:
    return [line for line in lines if line.mark in marks]
