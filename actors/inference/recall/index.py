"""Finding lessons by spelling, word and vector.

Lessons lie on shelves that never change, so copies share them and a new lesson rebuilds only one.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from afterturn.actors.inference.recall.text import spellings, words
from afterturn.schemas.base import Array
from afterturn.schemas.lessons import Cue

_SHELF_SIZE = 256
_LONGEST_KEY = 100_000  # characters
_TELLING = 64  # a word that more lessons share singles none out, so only the newest are counted


@dataclass(frozen=True, eq=False)
class Entry:
    cue: Cue
    vectors: Array

    @cached_property
    def spellings(self) -> list[tuple[str, str]]:
        return [spellings(key) for key in self.cue.keys]

    @cached_property
    def words(self) -> set[str]:
        return set(words(" ".join([*self.cue.keys, self.cue.speaker or ""])))

    def states(self, text: str) -> bool:
        return bool(self.cue.statement) and spellings(text)[1] == self.spellings[-1][1]


@dataclass(frozen=True, eq=False)
class _Shelf:
    entries: dict[int, Entry]

    @cached_property
    def matrix(self) -> tuple[Array, Array, Array]:
        """The lessons that have keys, the row at which each starts, and the rows."""
        held = {lesson: entry.vectors for lesson, entry in self.entries.items() if len(entry.vectors)}
        starts = np.cumsum([0, *map(len, held.values())])[:-1]
        return np.array(list(held)), starts, np.concatenate(list(held.values())) if held else np.empty(0)

    @cached_property
    def by_spelling(self) -> dict[tuple[int, str], list[int]]:
        """By the form of the spelling, signed or bare, and the spelling."""
        found = defaultdict(list)
        for lesson, entry in self.entries.items():
            for key in {key for pair in entry.spellings for key in enumerate(pair)}:
                found[key].append(lesson)
        return dict(found)

    @cached_property
    def by_word(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for lesson, entry in self.entries.items():
            for word in entry.words:
                found[word].append(lesson)
        return dict(found)


class Index:
    def __init__(self) -> None:
        self._shelves: dict[int, _Shelf] = {}

    def __len__(self) -> int:
        return sum(len(shelf.entries) for shelf in self._shelves.values())

    def __getitem__(self, lesson: int) -> Entry:
        return self._shelves[lesson // _SHELF_SIZE].entries[lesson]

    @property
    def lessons(self) -> set[int]:
        return {lesson for shelf in self._shelves.values() for lesson in shelf.entries}

    def put(self, lesson: int, entry: Entry | None) -> None:
        """None removes the lesson."""
        shelf = self._shelves.pop(lesson // _SHELF_SIZE, None)
        entries = dict(shelf.entries) if shelf else {}
        if entry is None:
            entries.pop(lesson, None)
        else:
            entries[lesson] = entry
        if entries:
            self._shelves[lesson // _SHELF_SIZE] = _Shelf(entries)

    def copy(self) -> "Index":
        other = Index()
        other._shelves = dict(self._shelves)
        return other

    def verbatim(self, text: str) -> list[int]:
        if len(text) > _LONGEST_KEY:
            return []
        signed, bare = spellings(text)
        # A text with signs must have them right. One without may have dropped them.
        for key in [(0, signed), (1, bare)] if signed.replace(" ", "") == bare else [(0, signed)]:
            if found := [each for shelf in self._shelves.values() for each in shelf.by_spelling.get(key, [])]:
                return found
        return []

    def sharing(self, asked: set[str], count: int) -> list[tuple[int, float]]:
        """The lessons that share the most telling of these words, and the weight of what they share."""
        holders: dict[str, list[int]] = defaultdict(list)
        for shelf in self._shelves.values():
            for word in shelf.by_word.keys() & asked:
                holders[word] += shelf.by_word[word]
        weights: dict[int, float] = defaultdict(float)
        for _, lessons in sorted(holders.items()):
            for lesson in sorted(lessons)[-_TELLING:]:
                weights[lesson] += 1 / math.sqrt(len(lessons))
        return sorted(weights.items(), key=lambda pair: (-pair[1], -pair[0]))[:count]

    def nearest(self, vector: Array, count: int) -> list[tuple[int, float]]:
        """By the cosine of each lesson's nearest key. Of two as near, the newer comes first."""
        parts = [shelf.matrix for shelf in self._shelves.values() if len(shelf.matrix[0])]
        if not parts:
            return []
        lessons = np.concatenate([held for held, _, _ in parts])
        cosines = np.concatenate([np.maximum.reduceat(rows @ vector, starts) for _, starts, rows in parts])
        cosines = cosines.round(5)
        near = np.flatnonzero(cosines >= np.sort(cosines)[-min(count, len(cosines))])
        order = near[np.lexsort((-lessons[near], -cosines[near]))[:count]]
        return [(int(lessons[place]), float(cosines[place])) for place in order]
