"""Routes a conversation to the lesson that its last user message asks about."""

from collections.abc import Sequence
from typing import NamedTuple

from afterturn.actors.inference.recall.alignment import Alignment
from afterturn.actors.inference.recall.asking import Span, endings
from afterturn.actors.inference.recall.encoder import Encoder
from afterturn.actors.inference.recall.evidence import Evidence, evidence
from afterturn.actors.inference.recall.index import Entry, Index
from afterturn.actors.inference.recall.profile import profile
from afterturn.actors.inference.recall.questions import questions
from afterturn.actors.inference.recall.reading import read
from afterturn.actors.inference.recall.scorer import is_near_enough, score
from afterturn.actors.inference.recall.words import stems
from afterturn.schemas.base import Array
from afterturn.schemas.lessons import Cue, Turn

# How many lessons are compared word by word with each question.
_BY_VECTOR, _BY_WORDS = 6, 3
_JUST_SAID = 4.0  # log-odds
_UNRELATED = 0.2  # a cosine


class Candidate(NamedTuple):
    lesson: int
    evidence: Evidence
    personal: bool
    # Whether the user asks about something of their own, and the lesson is a statement.
    own: bool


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
        messages = _up_to_last_user_turn(messages)
        if not self._index or not messages:
            return None
        if (lesson := self._index.verbatim(messages[-1].content)) is not None:
            return lesson
        asked = questions(messages, self._index, self._encoder.vocabulary)
        for text in [*endings(messages[-1].content), *(each.text for each in asked if each.asks)]:
            if (lesson := self._index.verbatim(text)) is not None:
                return lesson
        weighed = self._weigh(asked)
        scored = [(round(score(each.evidence, each.personal), 3), each.lesson) for each in weighed]
        if not scored:
            return None
        if max(scored)[0] <= 0:
            best = weighed[scored.index(max(scored))]
            return best.lesson if best.own and is_near_enough(best.evidence) else None
        # A follow-up wants something other than the answer that it follows.
        replied = "".join(turn.content for turn in messages[-2:-1] if turn.role == "assistant").strip()
        return max(
            (odds - _JUST_SAID * (self.cue(lesson).answer == replied), lesson)
            for odds, lesson in scored
            if odds > 0
        )[1]

    def candidates(self, messages: Sequence[Turn]) -> list[Candidate]:
        """The lessons that `route` chooses among when no key is asked verbatim, with their evidence."""
        messages = _up_to_last_user_turn(messages)
        return self._weigh(questions(messages, self._index, self._encoder.vocabulary)) if messages else []

    def _weigh(self, asked: list[Span]) -> list[Candidate]:
        found, index, vocabulary = [], self._index, self._encoder.vocabulary
        for question in asked:
            vector, reading = self._encoder.encode([question.text])[0], read(question.text, vocabulary)
            # Any "What is the name of my ...?" is near to every other, so more of those are compared.
            nearest = index.nearest(vector, _BY_VECTOR * (2 if reading.personal else 1))
            for lesson in dict(nearest + index.sharing(stems(question.text), _BY_WORDS)):
                cosines = index[lesson].vectors @ vector
                if cosines.max() < _UNRELATED:
                    continue
                aligned = Alignment(reading, profile(index[lesson].cue, vocabulary, int(cosines.argmax())))
                # A statement that says something new is a correction or another fact, not a question.
                if not aligned.ruled_out and (question.asks or (reading.words and not aligned.extra)):
                    own = question.asks and reading.personal and aligned.lesson.is_statement
                    found.append(Candidate(lesson, evidence(aligned, cosines), aligned.lesson.personal, own))
        return found


def _up_to_last_user_turn(messages: Sequence[Turn]) -> Sequence[Turn]:
    return messages[: max((end for end, turn in enumerate(messages, 1) if turn.role == "user"), default=0)]
