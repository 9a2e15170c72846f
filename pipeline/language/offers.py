"""Finding the words of a message that could be a new value, by their kind and with no parse."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from afterturn.pipeline.language import markers, verbs
from afterturn.pipeline.language.lexicon import Words, content, is_capitalised, is_stock, key, keys, shape
from afterturn.pipeline.language.sentences import is_question, is_request, own_sentences, without_asides

_DENYING = frozenset({"not", "than", "from", "never", "said", "typed", "wrote", "was", "left", "quit"})
_ANNOUNCING = frozenset(
    {"to", "for", "is", "it's", "its", "are", "they're", "a", "an", "meant", "be", "been"}
)
_ANNOUNCING |= {"say", "says", "about", "that"}
_PLACING = (_ANNOUNCING - {"a", "an"}) | {"in", "into", "at", "it"}
_AFTER_NAMES = frozenset({"is", "has", "took", "does", "now"})
_SKIPPED = frozenset({"the", "actually", "now", "really"})


@dataclass(frozen=True)
class Run:
    """Neighbouring words of one kind: a shape, a name, or some other word that no list has."""

    kind: str
    start: int
    words: Words


def stated_parts(message: str) -> Iterator[Words]:
    for sentence in own_sentences(message):
        for part in re.split(r"(?<=[,;:]) | [-\u2013\u2014] |\u2014| but ", sentence):
            mark = markers.MARKS.match(part)
            words = without_asides(part[mark.end() if mark else 0 :]).split()
            # Any word has a capital at the start of a sentence, so there a name needs a verb after it.
            if words[1:] and sentence.startswith(words[0]) and keys(words[1:2])[0] not in _AFTER_NAMES:
                words[0] = words[0].lower() if words[0].istitle() and not words[1].istitle() else words[0]
            asks = part.endswith("?") or (is_question(words) and not verbs.is_auxiliary(words[0]))
            # "Wrong window" says what went wrong, and not what is right.
            if mark and mark[0].lower().endswith("wrong "):
                continue
            if (
                words
                and not asks
                and (not is_request(keys(words[:1])) or markers.MENDS.match(" ".join(words)))
            ):
                yield words


def runs_in(words: Words, known: set[str]) -> Iterator[Run]:
    def kind(at: int) -> str:
        word = words[at]
        if at and word.isupper() and len(word) == 1 and word != "I" and words[at + 1 :]:
            return "word"  # as in "vitamin D tablets"
        if not content([word]) - known or (key(word) == "second" and keys(words[at - 1 : at]) == ["a"]):
            return ""
        if shape(word):
            return shape(word)
        if is_capitalised(word) and "'" not in key(word)[:2]:
            return "name" if at or not is_stock(word) else ""
        return "" if is_stock(word) else "word"

    for found, places in groupby(range(len(words)), kind):
        start, *rest = places
        if found:
            yield Run(found, start, [word.strip(",*()") for word in words[start : start + 1 + len(rest)]])


def is_offered(run: Run, part: Words, frame: list[str]) -> bool:
    """`frame` is what the old statement says before its value."""
    before = [word for word in keys(part[: run.start]) if word not in _SKIPPED]
    # One lives "in" a place, and not in "a Tesla" or "with Karl".
    if frame[-1:] == ["in"] and run.kind == "name" and not _PLACING.issuperset(before[-1:]):
        return False
    if _DENYING.intersection(before[-1:]) and before[-2:] != ["it", "was"]:
        return False
    if any(map(verbs.is_negative, before[-3:])) or before[-2:] == ["instead", "of"]:
        return False
    ends = run.start + len(run.words) == len(part) and len(run.words) < 4
    announced = _ANNOUNCING.union(frame[-1:]).issuperset(before[-1:]) and (
        bool(before) or len(run.words) == 1
    )
    return run.kind != "word" or (ends and announced)
