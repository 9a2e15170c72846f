"""Finds the lessons that a conversation's last user message needs."""

from collections.abc import Generator, Sequence

from afterturn.actors.inference.recall.encoder import Encoder
from afterturn.actors.inference.recall.index import Entry, Index
from afterturn.schemas.base import Array
from afterturn.schemas.lessons import Cue, Turn
from afterturn.schemas.recall import MOST_RECALLED, Match, Recall, asked


class Gate:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._index = Index()

    @property
    def lessons(self) -> set[int]:
        return self._index.lessons

    def add(self, cue: Cue, vectors: Array) -> None:
        self._index.put(cue.lesson, Entry(cue, vectors))

    def remove(self, lesson: int) -> None:
        self._index.put(lesson, None)

    def copy(self) -> "Gate":
        other = Gate(self._encoder)
        other._index = self._index.copy()
        return other

    def cue(self, lesson: int) -> Cue:
        return self._index[lesson].cue

    def nearest(self, text: str, count: int) -> list[tuple[int, float]]:
        return self._index.nearest(self._encoder.encode([text])[0], count) if self._index else []

    def recall(self, messages: Sequence[Turn]) -> Generator[None, None, Recall]:
        """Yields between its steps, so that replies under way go on."""
        text = asked(messages)
        if not self._index or not text:
            return Recall()
        if (lesson := self._index.verbatim(text)) is not None:
            return Recall(lessons=[Match(id=lesson, score=1.0)], direct=text != self.cue(lesson).statement)
        yield None
        found = [Match(id=lesson, score=cosine) for lesson, cosine in self.nearest(text, MOST_RECALLED)]
        used = [each for each in found if each.score > max(0.5, found[0].score - 0.15)]
        direct = bool(used) and used[0].score > 0.7 and text.rstrip().endswith("?")
        return Recall(lessons=used[:1] if direct else used, passed_over=found[len(used) :], direct=direct)
