"""Routes a conversation to the lesson that its last user message asks about."""

import re
from collections.abc import Sequence
from heapq import nlargest
from itertools import pairwise
from typing import NamedTuple

from afterturn.actors.inference.gate import lexicon
from afterturn.actors.inference.gate.alignment import Alignment
from afterturn.actors.inference.gate.asking import Span, spans
from afterturn.actors.inference.gate.encoder import Encoder
from afterturn.actors.inference.gate.evidence import Evidence, evidence
from afterturn.actors.inference.gate.follow_up import standalone
from afterturn.actors.inference.gate.index import Entry, Index
from afterturn.actors.inference.gate.profile import profile
from afterturn.actors.inference.gate.reading import read
from afterturn.actors.inference.gate.scorer import score
from afterturn.actors.inference.gate.words import FUNCTION_WORDS, slips, stems
from afterturn.schemas.base import Array
from afterturn.schemas.lessons import Cue, Turn

# These bound a route's work, however long the conversation and however many the lessons.
_EARLIER_TURNS = 6
_CONSIDERED_SPANS = 200
_ENCODED_SPANS = 4
_BY_VECTOR, _BY_WORDS = 6, 3
_MISSPELLABLE = re.compile(r"\b[a-zA-Z]{3,20}\b")


class Candidate(NamedTuple):
    lesson: int
    evidence: Evidence
    personal: bool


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

    def route(self, messages: Sequence[Turn]) -> int | None:
        said = _latest_first(messages)
        if not self._index or not said:
            return None
        if (lesson := self._index.verbatim(said[0])) is not None:
            return lesson
        questions = self._questions(said)
        for question in questions:
            if question.asks and (lesson := self._index.verbatim(question.text)) is not None:
                return lesson
        scored = [(score(each.evidence, each.personal), each.lesson) for each in self._weigh(questions)]
        return max(scored)[1] if scored and max(scored)[0] > 0 else None

    def candidates(self, messages: Sequence[Turn]) -> list[Candidate]:
        """The lessons that `route` chooses among when no key is asked verbatim, with their evidence."""
        said = _latest_first(messages)
        return self._weigh(self._questions(said)) if said else []

    def _questions(self, said: list[str]) -> list[Span]:
        """The few parts of the message that are worth encoding, each made to stand alone."""
        parts = spans(said[0])
        # What asks nothing may still be a bare phrase, such as "wifi password", if it is all that is said.
        asking = [part for part in parts if part.asks] or (parts if len(parts) == 1 else [])
        if len(asking) > _CONSIDERED_SPANS:
            asking = self._likeliest(asking, _CONSIDERED_SPANS)
        questions = []
        for part in asking:
            readings = standalone(part.text, [part.before, *said[1:]], self._encoder.vocabulary)
            questions += [Span(text, "", part.asks) for text in [*readings, part.text]]
        # A full stop inside a name or a question splits it wrongly.
        if len(parts) > 1 and len(said[0].split()) < 40 and any(part.asks for part in parts):
            questions.append(Span(said[0], "", True))
        chosen = self._likeliest(list(dict.fromkeys(questions)), _ENCODED_SPANS)
        return [Span(_MISSPELLABLE.sub(self._respell, each.text), "", each.asks) for each in chosen]

    def _likeliest(self, parts: list[Span], count: int) -> list[Span]:
        """By the words shared with one lesson, and then the later first."""

        def promise(part: Span) -> float:
            roots = stems(part.text)
            return sum(weight for _, weight in self._index.sharing(roots, 1)) / (4 + len(roots))

        later_first = parts[::-1]
        return nlargest(count, later_first, key=promise) if len(parts) > count else later_first

    def _respell(self, found: re.Match[str]) -> str:
        word = found[0].lower()
        if word in self._encoder.vocabulary or lexicon.senses(word) or self._index.known({word}):
            return found[0]
        near = slips(word)
        meant = self._index.known(near) or near & FUNCTION_WORDS or near & lexicon.entries().keys()
        if not meant or found[0].isupper():
            return found[0]
        return min(meant).capitalize() if found[0].istitle() else min(meant)

    def _weigh(self, questions: list[Span]) -> list[Candidate]:
        found, vocabulary = [], self._encoder.vocabulary
        for question in questions:
            vector, reading = self._encoder.encode([question.text])[0], read(question.text, vocabulary)
            near = self._index.nearest(vector, _BY_VECTOR) + self._index.sharing(
                stems(question.text), _BY_WORDS
            )
            for lesson in dict(near):
                entry = self._index[lesson]
                cosines = entry.vectors @ vector
                aligned = Alignment(reading, profile(entry.cue, vocabulary, int(cosines.argmax())))
                # A statement that says something new is a correction or another fact, not a question.
                if not aligned.ruled_out and (question.asks or (reading.words and not aligned.extra)):
                    found.append(Candidate(lesson, evidence(aligned, cosines), aligned.lesson.personal))
        return found


def _latest_first(messages: Sequence[Turn]) -> list[str]:
    """The last user message, then the exchanges before it, in each of which the user's words come first."""
    asked = [place for place, turn in enumerate(messages) if turn.role == "user"][-1 - _EARLIER_TURNS // 2 :]
    said = [messages[place].content for place in asked[-1:]]
    for start, end in reversed(list(pairwise(asked))):
        said += [turn.content for turn in messages[start:end] if turn.role in ("user", "assistant")]
    return said
