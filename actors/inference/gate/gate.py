"""Routes a conversation to the lesson that its last message asks about."""

from collections.abc import Sequence

import numpy as np

from afterturn.actors.inference.gate.encoder import Encoder
from afterturn.schemas.base import Array
from afterturn.schemas.lessons import Cue, Turn

_THRESHOLD = 0.7


class Gate:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._cues: dict[int, tuple[Cue, Array]] = {}

    @property
    def lessons(self) -> set[int]:
        return set(self._cues)

    def add(self, cue: Cue, vectors: Array) -> None:
        self._cues[cue.lesson] = (cue, vectors)

    def remove(self, lesson: int) -> None:
        self._cues.pop(lesson, None)

    def copy(self) -> "Gate":
        other = Gate(self._encoder)
        other._cues = dict(self._cues)
        return other

    def cue(self, lesson: int) -> Cue:
        return self._cues[lesson][0]

    def route(self, messages: Sequence[Turn]) -> int | None:
        asked = next((turn.content for turn in reversed(messages) if turn.role == "user"), "")
        nearest = self.nearest(asked, 1)
        return nearest[0][0] if nearest and nearest[0][1] > _THRESHOLD else None

    def nearest(self, text: str, count: int) -> list[tuple[int, float]]:
        if not self._cues:
            return []
        query = self._encoder.encode([text])[0]
        cosines = [(lesson, float(np.max(vectors @ query))) for lesson, (_, vectors) in self._cues.items()]
        return sorted(cosines, key=lambda pair: (-round(pair[1], 5), -pair[0]))[:count]
