"""A fact's details, which are what a reply must say in order to use it, and finding them in text."""

import re
from collections.abc import Sequence

import sentencex

# What a primer writes where a reply needs a detail that it was not given.
BLANK = "[?]"

_STEM = 5
_WORD = re.compile(r"\w+(?:[-.:/@]\w+)*")
_OPENING = re.compile(r"(?:^|[:\n\"])\W*$")


def words(text: str) -> list[str]:
    return _WORD.findall(text)


def names_and_figures(text: str) -> list[str]:
    """Runs of words that have a digit or an inner sign, or a capital that does not just open a sentence."""
    return list(dict.fromkeys(run for sentence in sentencex.segment("en", text) for run in _runs(sentence)))


def _runs(sentence: str) -> list[str]:
    spans: list[list[int]] = []
    for found in _WORD.finditer(sentence):
        word, before = found[0], sentence[: found.start()]
        coded = any(each.isdigit() or each in "_.:/@" for each in word)
        if not (coded or (len(word) > 1 and word[0].isupper() and not _OPENING.search(before[-20:]))):
            continue
        # Inside a sentence, a full stop is a title's or an initial's.
        if spans and before[spans[-1][1] :] in (" ", ". "):
            spans[-1][1] = found.end()
        else:
            spans.append([*found.span()])
    return [sentence[start:end] for start, end in spans]


def before_invention(reply: str, given: str) -> str:
    """The reply up to the first name or figure that the model was not given."""
    known = set(words(given.casefold()))
    new = (word for each in names_and_figures(reply) for word in words(each) if word.casefold() not in known)
    return reply[: min((reply.index(word) for word in new), default=None)].rstrip(" ")


def find(detail: str, text: str) -> list[int]:
    """Where it stands, in any case. But 4 is not in 2024, nor Ana in banana."""
    if not detail:
        return []
    before = r"(?<!\d)" if detail[0].isdigit() else r"(?<![a-z])"
    after = r"(?!\d)" * detail[-1].isdigit()
    return [found.start() for found in re.finditer(before + re.escape(detail) + after, text, re.IGNORECASE)]


def is_past(detail: str, text: str) -> bool:
    """Only what follows a detail shows that it has ended."""
    return any(start + len(detail) < len(text) for start in find(detail, text))


def has_served(details: Sequence[str], asked: str, reply: str) -> bool:
    """Whether the reply has said what the request lacked, or has begun to repeat it.

    A studied block is switched off then. Left on, it would say its details over and over, and crowd out
    those of another block.
    """
    ends = [words(each)[-1] for each in details if words(each)]
    lacking = [each for each in ends if not find(each, asked)] or ends
    # A block that stumbles says the start of a word again and again.
    starts = [word[:_STEM] for each in details for word in words(each) if len(word) >= _STEM]
    repeats = any(len(find(each, reply)) > 1 for each in (*lacking, *starts))
    return bool(lacking) and (repeats or all(is_past(each, reply) for each in lacking))


def is_under_way(details: Sequence[str], reply: str) -> bool:
    """Whether the reply ends in the start of a detail, or in all of one."""
    starts = (detail[:length] for detail in details for length in range(1, len(detail) + 1))
    return any(reply.endswith(start) and len(reply) - len(start) in find(start, reply) for start in starts)


def has_said(details: Sequence[str], asked: str, reply: str) -> bool:
    """Whether the reply has every word of the details that the request lacked, and left no blank."""
    lacking = (word for detail in details for word in words(detail) if not find(word, asked))
    return BLANK not in reply and all(is_past(word, reply) for word in lacking)
