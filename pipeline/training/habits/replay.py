"""Which earlier feedback each step trains again. Every choice is bounded, so work does not grow with it."""

import random
from collections.abc import Mapping

from afterturn.schemas.lessons import Example
from afterturn.schemas.messages.training import Score

_HARDEST = 16
# A row's chance to be drawn goes with its last loss, held between these.
_LOSS_RANGE = (0.1, 2.0)
# A row that stays wrong may be a wrong label, so each draw in vain lowers its chance.
_FADING = 0.85
# Long replies are replayed a few at a time: what they have beyond a label's length is counted.
_LABEL, _CHARACTERS, _FEWEST_ROWS = 20, 100, 2


class Difficulty:
    """Of one job's feedback. It is only a guide for drawing, so it is not stored."""

    def __init__(self) -> None:
        # Only the lessons that were not right when last seen: their loss, and how often in a row.
        self._wrong: dict[int, tuple[float, int]] = {}

    def note(self, lesson: int, score: Score) -> None:
        _, misses = self._wrong.pop(lesson, (0.0, 0))
        if score.worst > _LOSS_RANGE[0]:
            self._wrong[lesson] = (score.worst, 0 if score.right else misses + 1)
        if len(self._wrong) > 4 * _HARDEST:
            del self._wrong[min(self._wrong, key=self.chance)]

    def chance(self, lesson: int) -> float:
        loss, misses = self._wrong.get(lesson, (0.0, 0))
        return _LOSS_RANGE[0] + min(loss, _LOSS_RANGE[1]) * _FADING**misses

    def hardest(self) -> list[int]:
        return sorted(self._wrong, key=self.chance)[-_HARDEST:]

    def draw(self, rows: Mapping[int, Example], count: int, chance: random.Random) -> dict[int, Example]:
        ranked = sorted(rows, key=lambda lesson: -(chance.random() ** (1 / self.chance(lesson))))
        return few({lesson: rows[lesson] for lesson in ranked}, count)


def few(rows: Mapping[int, Example], count: int) -> dict[int, Example]:
    """The first rows, as many as fit in one step."""
    chosen, size = dict[int, Example](), 0
    for lesson, row in rows.items():
        size += max(len(row.answer or "") - _LABEL, 0) + sum(len(call.arguments) for call in row.calls)
        if len(chosen) == count or (size > _CHARACTERS and len(chosen) >= _FEWEST_ROWS):
            break
        chosen[lesson] = row
    return chosen
