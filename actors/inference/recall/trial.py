"""Trying the gate as it would be with a new lesson, before that is committed."""

from collections.abc import Generator, Sequence

from afterturn.actors.inference.recall.gate import Gate
from afterturn.actors.inference.recall.text import WORD
from afterturn.schemas.lessons import Cue, Turn
from afterturn.schemas.versions import Card

# Only old lessons that are this near can lose a question to the new one, and each try runs the encoder.
_RIVAL, _MOST_RIVALS = 0.7, 2

# Lessons that were not found, and the lesson that was found instead.
Misses = dict[int, int | None]


def try_gate(
    served: Gate, card: Card, without: Sequence[int], recheck: int
) -> Generator[None, None, tuple[Misses, Misses]]:
    """The lessons that none of their keys leads to, and those that a wording which is no key misses.

    An old lesson is among the second only if that wording found it before.
    """
    before, new = served.copy(), [cue.lesson for cue in card.cues]
    for lesson in (*without, *new):
        before.remove(lesson)
    near, after = before.nearest(card.cues[0].keys[-1], recheck), before.copy()
    for cue, vectors in card.each():
        after.add(cue, vectors)
    shadowed, missed = Misses(), Misses()
    for cue in map(after.cue, (*new, *dict(near))):
        found = [after.verbatim(key, cue.speaker) for key in cue.keys]
        if cue.lesson not in found:
            shadowed[cue.lesson] = found[0]
    for cue in map(after.cue, (*new, *(lesson for lesson, cosine in near[:_MOST_RIVALS] if cosine > _RIVAL))):
        if cue.preference or cue.lesson in shadowed:
            continue
        asked = [Turn(role="user", content=_reworded(cue))]
        recall = yield from after.recall(asked, cue.speaker)
        is_found = any(match.id == cue.lesson for match in recall.lessons)
        if not is_found and (
            cue.lesson in new or (yield from before.recall(asked, cue.speaker)).best == cue.lesson
        ):
            missed[cue.lesson] = recall.best
    return shadowed, missed


def _reworded(cue: Cue) -> str:
    """Its first question as a hurried user would type it. That is no key, so the scorer has to find it."""
    return "quick question, " + " ".join(WORD.findall(cue.keys[0][:200])).lower()
