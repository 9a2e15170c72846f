"""The ordinary prompts in every step, which keep a habit from changing more than it should."""

import re
from collections.abc import Sequence
from functools import cache
from importlib import resources
from itertools import takewhile

from afterturn.schemas.lessons import Example, Teacher, Turn

# Words at the start of an ordinary reply. They decide whether it is a label or an answer.
_OPENING_WORDS = 2
# A manner may have to change these rows too, as lower case does, so they weigh less.
_MANNER_WEIGHT = 0.5
_FEWEST_TO_FRAME = 3


def beside_labels(system: Sequence[Turn]) -> list[Example]:
    """A job of labels must leave other prompts alone, so the start of their replies is held to the base."""
    return [
        _row(system, prompt, "", " ".join(reply.split()[:_OPENING_WORDS]), teacher=Teacher())
        for prompt, reply in _exchanges()
    ]


def beside_a_manner(system: Sequence[Turn]) -> list[Example]:
    """A manner is meant to change every reply, so the first word is given, and what follows is held."""
    split = ((prompt, *reply.split(" ", 1)) for prompt, reply in _exchanges())
    return [
        _row(system, prompt, first, f" {rest}", teacher=Teacher(), weight=_MANNER_WEIGHT)
        for prompt, first, rest in split
    ]


def in_frame(system: Sequence[Turn], start: str, end: str) -> list[Example]:
    """Fixed words that are learned from a few replies leak into every position, unless many others show
    that the model goes on as usual between them.
    """
    return [_row(system, prompt, "", start + reply + end, ends=bool(end)) for prompt, reply in _exchanges()]


def frame_of(replies: Sequence[str]) -> tuple[str, str]:
    """What all of these start with, and the words that they all end with. Either may be empty."""
    if len(set(replies)) < _FEWEST_TO_FRAME:
        return "", ""
    pieces = [re.findall(r"\w+|\W", reply) for reply in replies]
    start, end = "".join(_shared(pieces)), "".join(_shared([each[::-1] for each in pieces])[::-1])
    # One word in common, or a full stop, is chance.
    start = "" if re.fullmatch(r"\s*\w*\s*", start) else start
    return start, end.lstrip(".!?") if re.search(r"\w", end) else ""


def _shared(lists: Sequence[list[str]]) -> list[str]:
    return [each[0] for each in takewhile(lambda each: len(set(each)) == 1, zip(*lists, strict=False))]


def _row(
    system: Sequence[Turn],
    asked: str,
    opening: str,
    answer: str,
    ends: bool = False,
    teacher: Teacher | None = None,
    weight: float = 1.0,
) -> Example:
    prompt = [*system, Turn(role="user", content=asked)]
    return Example(
        prompt=prompt,
        opening=opening,
        answer=answer,
        ends=ends,
        teacher=teacher,
        weight=weight,
        replayed=True,
    )


@cache
def _exchanges() -> list[list[str]]:
    lines = resources.files(__package__).joinpath("ordinary.txt").read_text().splitlines()
    return [line.split(" | ") for line in lines if not line.startswith("#")]
