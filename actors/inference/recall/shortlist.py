"""The few lessons that are worth scoring for one part of a message, however many there are."""

from collections import Counter
from typing import NamedTuple

from afterturn.actors.inference.recall.encoder import Encoder
from afterturn.actors.inference.recall.index import Index
from afterturn.actors.inference.recall.parts import Part
from afterturn.actors.inference.recall.reading import MOST_WORDS
from afterturn.actors.inference.recall.text import folded, sentences, words
from afterturn.schemas.base import Array
from afterturn.schemas.lessons import Cue

# How many are taken by meaning, by shared words, and by each with the context. The scorer reads each with
# the encoder, whose cache holds all of a small adapter, and too little of a large one to be as generous.
_WIDE, _NARROW, _LARGE = (14, 5, 4), (3, 2, 1), 500
# Looks this many times as far where some lessons are other people's.
_AMONG_SPEAKERS = 4
_MAIN_FACTS = 12
# What one first tells about oneself. The encoder carries these over to other languages.
_INTRODUCTION = [
    *("My name is Alex.", "I live in this city.", "I work as an employee.", "My partner and I are married."),
    *("I have children.", "I am allergic to something.", "I have a pet.", "My hobby is what I love."),
]


class Listed(NamedTuple):
    cue: Cue
    # The key that stands for the lesson: its statement, or else its nearest question.
    key: str
    vector: Array


def is_large(index: Index) -> bool:
    return len(index) > _LARGE


def shortlist(index: Index, part: Part, speaker: str | None, as_taught: int | None) -> list[Listed]:
    asked, before = set(words(part.text)), set(map(folded, part.before))
    by_meaning, by_words, by_context = _NARROW if is_large(index) else _WIDE
    reach = _AMONG_SPEAKERS if speaker else 1
    searches = [
        (index.nearest(part.vector, reach * by_meaning), by_meaning),
        (index.sharing(asked, reach * by_words), by_words),
    ]
    if as_taught is not None:
        searches.append(([(as_taught, 1.0)], 1))
    if before:
        searches.append((index.sharing(asked | before, reach * by_context), by_context))
    if part.subject.any():
        searches.append((index.nearest(part.vector + part.subject, reach * by_context), by_context))

    def is_open(lesson: int) -> bool:
        """A person's lessons are for that person, and for whoever names them."""
        owner = index[lesson].cue.speaker
        return owner in (None, speaker) or bool(set(words(owner or "")[:1]) & (asked | before))

    chosen = {}
    for found, count in searches:
        for lesson in [lesson for lesson, _ in found if is_open(lesson)][:count]:
            cue, vectors = index[lesson].cue, index[lesson].vectors
            key = -1 if cue.statement else int((vectors @ part.vector).argmax())
            chosen[lesson] = Listed(cue, _excerpt(cue.keys[key], asked), vectors[key])
    return list(chosen.values())


def _excerpt(key: str, asked: set[str]) -> str:
    """Only a key's start is read. So of a long one: its first line, and those that bear on the message."""
    if len(words(key)) <= MOST_WORDS:
        return key
    first, *rest = sentences(key)
    held = [set(words(each)) & asked for each in rest]
    holders = Counter(word for each in held for word in each)
    weights = [sum(len(word) / holders[word] for word in each) for each in held]
    kept, room = set[int](), MOST_WORDS - len(words(first))
    for index in sorted(range(len(rest)), key=lambda index: -weights[index]):
        if (room := room - len(words(rest[index]))) < 0 and kept:
            break
        kept.add(index)
    return "\n".join([first, *(rest[index] for index in sorted(kept))])


def main_facts(index: Index, encoder: Encoder, speaker: str | None) -> list[int]:
    """The statements that are nearest to each line of an introduction in turn."""
    rankings = [index.nearest(vector, 4 * _MAIN_FACTS) for vector in encoder.encode(_INTRODUCTION)]
    cues = (index[lesson].cue for row in zip(*rankings, strict=True) for lesson, _ in row)
    facts = dict.fromkeys(cue.lesson for cue in cues if cue.statement and cue.speaker in (None, speaker))
    return list(facts)[:_MAIN_FACTS]
