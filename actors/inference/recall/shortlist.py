"""The few lessons that are worth scoring for one part of a message, however many there are."""

from afterturn.actors.inference.recall.encoder import Encoder
from afterturn.actors.inference.recall.evidence import Pair
from afterturn.actors.inference.recall.index import Index
from afterturn.actors.inference.recall.parts import Part
from afterturn.actors.inference.recall.text import folded, words

_BY_MEANING, _BY_WORDS, _BY_CONTEXT = 10, 5, 4
# Looks this many times as far where some lessons are other people's.
_AMONG_SPEAKERS = 4
_MAIN_FACTS = 12
# What one first tells about oneself. The encoder carries these over to other languages.
_INTRODUCTION = [
    *("My name is Alex.", "I live in this city.", "I work as an employee.", "My partner and I are married."),
    *("I have children.", "I am allergic to something.", "I have a pet.", "My hobby is what I love."),
]


def shortlist(index: Index, part: Part, speaker: str | None, as_taught: int | None) -> list[Pair]:
    asked, before = set(words(part.text)), set(map(folded, part.before))
    reach = _AMONG_SPEAKERS if speaker else 1
    searches = [
        (index.nearest(part.encoding.vector, reach * _BY_MEANING), _BY_MEANING),
        (index.sharing(asked, reach * _BY_WORDS), _BY_WORDS),
    ]
    if as_taught is not None:
        searches.append(([(as_taught, 1.0)], 1))
    if before:
        searches.append((index.sharing(asked | before, reach * _BY_CONTEXT), _BY_CONTEXT))
    if part.subject.any():
        searches.append(
            (index.nearest(part.encoding.vector + part.subject, reach * _BY_CONTEXT), _BY_CONTEXT)
        )

    def is_open(lesson: int) -> bool:
        """A person's lessons are for that person, and for whoever names them."""
        owner = index[lesson].cue.speaker
        return owner in (None, speaker) or bool(set(words(owner or "")[:1]) & (asked | before))

    keys = {}
    for found, count in searches:
        for lesson in [lesson for lesson, _ in found if is_open(lesson)][:count]:
            entry = index[lesson]
            row = -1 if entry.cue.statement else int((entry.vectors @ part.encoding.vector).argmax())
            keys[lesson] = (entry.cue, entry.cue.keys[row], entry.vectors[row])
    best = max((float(vector @ part.encoding.vector) for _, _, vector in keys.values()), default=0.0)
    return [
        Pair(part, cue, key, vector, best, cue.speaker not in (None, speaker))
        for cue, key, vector in keys.values()
    ]


def main_facts(index: Index, encoder: Encoder, speaker: str | None) -> list[int]:
    """The statements that are nearest to each line of an introduction in turn."""
    rankings = [index.nearest(vector, 4 * _MAIN_FACTS) for vector in encoder.encode(_INTRODUCTION)]
    cues = (index[lesson].cue for row in zip(*rankings, strict=True) for lesson, _ in row)
    facts = dict.fromkeys(cue.lesson for cue in cues if cue.statement and cue.speaker in (None, speaker))
    return list(facts)[:_MAIN_FACTS]
