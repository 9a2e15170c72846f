"""The pairs of a message and a statement that the reranker is tuned on."""

import math
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cards import SECOND, Person, persons
from recall_cards import suite_of, variations
from recall_cases import Case, Suite, disguised, labels
from recall_training import filler, suites

from afterturn.actors.inference.recall import Encoder
from afterturn.actors.inference.recall.parts import pieces
from afterturn.actors.inference.recall.text import words
from afterturn.schemas.lessons import Cue

# The shares of cases that an epoch takes. The scorer's own are mostly easy, and a foreign one need only be
# told from English.
SHARES = {"foreign": 0.15, "scorer's": 0.14, "follow-up": 0.8, "nothing": 0.5}
# The share of cases that are disguised, and of those with a right lesson that also get a wrong one.
DISGUISED, RIVALLED = 0.4, 0.55
# The shares of another epoch that the second round takes: near misses, and the rest.
NEAR_AGAIN, AGAIN = 0.8, 0.27


class Row(NamedTuple):
    exchange: tuple[str, ...]
    message: str
    statement: str
    # `Odds`, and whether both texts are English. NaN where that is not known.
    wanted: list[float]
    # That of its case.
    group: str


class Rows:
    def __init__(self, data: Path, encoder: Encoder) -> None:
        self._chance, self._encoder, self._filler = random.Random(0), encoder, filler(data)
        self._persons = list(persons(reporting=False))
        self._scorers = [each for each in suites(data) if each.cues and all(map(_is_plain, each.cues))]

    def epoch(self) -> list[Row]:
        """Each has other wordings of the facts, other disguises and other wrong lessons."""
        chance, rows, foreign = self._chance, [], []
        for person in self._persons:
            (foreign if person.topic == "languages" else rows).extend(self._rows_of(person))
        for row, other in zip(foreign[::4], chance.sample(rows, len(rows)), strict=False):
            foreign.append(other._replace(message=row.message, wanted=[*[math.nan] * 5, row.wanted[-1]]))
        for suite in self._scorers:
            cases = [
                case for case in suite.cases if chance.random() < SHARES.get(case.group, SHARES["scorer's"])
            ]
            rows += self._rows(suite, cases, None, english=math.nan)
        return rows + foreign

    def second_round(self) -> list[Row]:
        """The kinds that one epoch gets wrong, in each of their two wordings, among some of all others."""
        rows = [
            each
            for each in self.epoch()
            if self._chance.random() < (NEAR_AGAIN if each.group == "another subject" else AGAIN)
        ]
        for person in persons(reporting=False, folder=SECOND):
            for index in (0, -1):
                wordings = {card: [each[index]] for card, each in person.wordings.items()}
                rows += self._rows_of(replace(person, wordings=wordings))
        return rows

    def _rows_of(self, person: Person) -> Iterator[Row]:
        chance, suite = self._chance, suite_of(person, self._chance)
        cases = [
            disguised(case, suite, self._filler, chance) if chance.random() < DISGUISED else case
            for case in [*suite.cases, *variations(person, suite, chance)]
            if person.topic != "languages" or chance.random() < SHARES["foreign"]
        ]
        # A fact's wordings are near the same other facts, so only the plain one is encoded.
        keys = [each[0] for each in person.wordings.values()]
        return self._rows(suite, cases, keys, english=person.topic != "languages")

    def _rows(self, suite: Suite, cases: list[Case], keys: list[str] | None, english: float) -> Iterator[Row]:
        told = [set(words(cue.answer)) for cue in suite.cues]
        holders = Counter(word for each in told for word in each)
        vectors = self._encoder.encode(keys) if keys else None
        for case in cases:
            if not (parts := [text for text, _ in pieces(case.text)]):
                continue
            text = parts[0] if parts[0] == case.text else parts[-1]
            asked, own = set(words(" ".join([text, *case.history[-2:]]))), case.needs | case.lures
            nearness = np.array([sum(1 / holders[word] for word in sorted(asked & each)) for each in told])
            if vectors is not None:
                nearness = 0.4 * self._chance.random() * nearness + vectors @ vectors[min(own) - 1]
            wrong = sorted({cue.lesson for cue in suite.cues} - own, key=lambda each: -nearness[each - 1])[:5]
            chosen = [*own, *sorted(case.helps)[:1]]
            if wrong and (not own or self._chance.random() < (RIVALLED if case.needs else 0.1)):
                chosen.append(wrong[min(self._chance.choices(range(len(wrong)), k=2))])
            for lesson in chosen:
                wanted = [*labels(case, lesson, text), english]
                yield Row(case.history[-2:], text, suite.cues[lesson - 1].answer, wanted, case.group)


def _is_plain(cue: Cue) -> bool:
    return cue.statement is not None and cue.speaker is None
