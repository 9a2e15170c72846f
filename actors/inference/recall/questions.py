"""From a conversation to the few self-contained questions that are worth encoding."""

import re
from collections.abc import Sequence
from heapq import nlargest
from itertools import pairwise

from afterturn.actors.inference.recall import lexicon
from afterturn.actors.inference.recall.asking import Span, spans
from afterturn.actors.inference.recall.follow_up import standalone
from afterturn.actors.inference.recall.index import Index
from afterturn.actors.inference.recall.vocabulary import Vocabulary
from afterturn.actors.inference.recall.words import FUNCTION_WORDS, slips, stems, swaps, words
from afterturn.schemas.lessons import Turn

# These bound a route's work, however long the conversation is.
_EXCHANGES = 3
_PARTS, _LAST_PARTS = 4, 2
_QUESTIONS = 6
_SHORT = 300  # characters
_MISSPELLABLE = re.compile(r"\b[a-zA-Z]{3,20}\b")


def questions(messages: Sequence[Turn], index: Index, vocabulary: Vocabulary) -> list[Span]:
    """`messages` ends with the user's. The question that is asked last comes first."""

    def respell(text: str) -> str:
        return _MISSPELLABLE.sub(lambda found: _meant(found[0], index, vocabulary), text)

    message = messages[-1].content
    is_short = len(message) < _SHORT
    parts = spans(respell(message) if is_short else message)
    # What asks nothing may still be a bare phrase, such as "wifi password", if it is all that is said.
    asking = [part for part in parts if part.asks] or (parts if len(parts) == 1 else [])
    earlier, found = _exchanges(messages), []
    for part in _likeliest(asking, index):
        text = part.text if is_short else respell(part.text)
        readings = standalone(text, [part.before, *earlier], vocabulary)
        # "Where does she live?" would otherwise reach whoever was taught to live somewhere.
        stands_alone = not readings or len(stems(text)) > 2
        found += [Span(each, "", part.asks) for each in [*readings, *[text] * stands_alone]]
    # A sentence before the question may hold its subject, and a full stop in a name splits it wrongly.
    if is_short and len(parts) > 1 and asking:
        found.append(Span(message, "", True))
    return list(dict.fromkeys(found))[:_QUESTIONS]


def _exchanges(messages: Sequence[Turn]) -> list[str]:
    """The end of each earlier user message with the start of its reply, the latest first."""
    asked = [place for place, turn in enumerate(messages) if turn.role == "user"][-1 - _EXCHANGES :]
    found = []
    for start, end in pairwise(asked):
        reply = next((turn.content for turn in messages[start:end] if turn.role == "assistant"), "")
        found.append(f"{messages[start].content[-400:]} . {reply[:200]}")
    return found[::-1]


def _likeliest(parts: list[Span], index: Index) -> list[Span]:
    """The last few, and those whose words have most in common with one lesson."""

    def promise(part: Span) -> float:
        roots = stems(part.text)
        return sum(weight for _, weight in index.sharing(roots, 1)) / (4 + len(roots))

    latest_first = list({part.text: part for part in parts}.values())[::-1]
    last, others = latest_first[:_LAST_PARTS], latest_first[_LAST_PARTS:]
    return last + nlargest(_PARTS - _LAST_PARTS, others, key=promise)


def _meant(written: str, index: Index, vocabulary: Vocabulary) -> str:
    word = written.lower()
    is_known = word in vocabulary or word in FUNCTION_WORDS or lexicon.senses(word) or index.known({word})
    if is_known or written.isupper() or words(word) != [word]:
        return written
    near = slips(word)
    meant = index.known(near) or near & FUNCTION_WORDS or near & lexicon.entries().keys()
    if not meant and written.islower():
        meant = {each for each in swaps(word) if each in vocabulary}
    if not meant:
        return written
    best = min(meant & swaps(word) or meant)
    return best.capitalize() if written.istitle() else best
