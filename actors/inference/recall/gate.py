"""Finds the lessons that a conversation's last user message needs."""

from collections.abc import Generator, Sequence

import numpy as np

from afterturn.actors.inference.recall import scorer
from afterturn.actors.inference.recall.decision import MIGHT_ANSWER, decide
from afterturn.actors.inference.recall.encoder import Encoder
from afterturn.actors.inference.recall.evidence import Pair, evidence
from afterturn.actors.inference.recall.index import Entry, Index
from afterturn.actors.inference.recall.parts import Part, parts_of
from afterturn.actors.inference.recall.reading import Reading, reading
from afterturn.actors.inference.recall.reranker import Reranker
from afterturn.actors.inference.recall.rereading import reread
from afterturn.actors.inference.recall.scorer import Judged, Kinds, Odds
from afterturn.actors.inference.recall.shortlist import is_large, main_facts, shortlist
from afterturn.actors.inference.recall.text import has_question_mark, sentences, words
from afterturn.schemas.base import Array
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lessons import Cue, Turn
from afterturn.schemas.recall import Match, Recall

_PROFILE = 0.6
_KEYS_AT_ONCE = 6
# A conversation that has more sentences than this may well hold the answer, unseen.
_MOST_SAID, _COMPARED_SAID = 40, 6


class Gate:
    def __init__(self, encoder: Encoder, reranker: Reranker | None = None) -> None:
        if encoder.width != scorer.WIDTH:
            raise InvalidInput(
                f"encoder: recall needs {scorer.WIDTH} dimensions, and {encoder.name} has {encoder.width}"
            )
        self._encoder = encoder
        self._reranker = reranker
        self._index = Index()

    @property
    def lessons(self) -> set[int]:
        return self._index.lessons

    def add(self, cue: Cue, vectors: Array) -> None:
        self._index.put(cue.lesson, Entry(cue, vectors))

    def remove(self, lesson: int) -> None:
        self._index.put(lesson, None)

    def copy(self) -> "Gate":
        other = Gate(self._encoder, self._reranker)
        other._index = self._index.copy()
        return other

    def cue(self, lesson: int) -> Cue:
        return self._index[lesson].cue

    def nearest(self, text: str, count: int) -> list[tuple[int, float]]:
        return self._index.nearest(self._encoder.encode([text])[0], count) if self._index else []

    def sharing(self, text: str, count: int) -> list[int]:
        return [lesson for lesson, _ in self._index.sharing(set(words(text)), count)]

    def verbatim(self, text: str, speaker: str | None = None) -> int | None:
        """The newest lesson that has this text as a key, case and punctuation aside."""
        found = self._index.verbatim(text)
        return max((each for each in found if self.cue(each).speaker in (None, speaker)), default=None)

    def recall(self, messages: Sequence[Turn], speaker: str | None = None) -> Generator[None, None, Recall]:
        """Yields between its steps, so that replies under way go on."""
        messages = messages[
            : max((end for end, turn in enumerate(messages, 1) if turn.role == "user"), default=0)
        ]
        if not self._index or not messages:
            return Recall()
        lesson = self._asked_as_taught(messages[-1].content, speaker)
        if lesson is not None and not self.cue(lesson).statement:
            return Recall(lessons=[Match(id=lesson, score=1.0)], direct=True)
        judged = yield from self.judge(messages, speaker)
        if lesson is None and any(each.pair.part.whole and each.kinds.profile > _PROFILE for each in judged):
            facts = main_facts(self._index, self._encoder, speaker)
            return Recall(lessons=[Match(id=each, score=1.0) for each in facts], profile=bool(facts))
        recall = decide(judged, lesson)
        if recall.untold and (yield from self._is_in_conversation(messages)):
            return recall.model_copy(update={"untold": False})
        return recall

    def shortlists(
        self, messages: Sequence[Turn], speaker: str | None = None
    ) -> Generator[None, None, list[list[Pair]]]:
        """For each part of the last message, the lessons that the scorer is asked about."""
        parts = yield from parts_of(messages[:-1], messages[-1].content, self._encoder)
        found = [shortlist(self._index, part, speaker, self._asked_in(part, speaker)) for part in parts]
        keys, read = list(dict.fromkeys(one.key for each in found for one in each)), dict[str, Reading]()
        for start in range(0, len(keys), _KEYS_AT_ONCE):
            yield None
            some = keys[start : start + _KEYS_AT_ONCE]
            # Few of a large adapter's lessons are in the encoder's cache, and reading them costs most.
            encodings = self._encoder.read(some, skim=is_large(self._index))
            read |= {key: reading(key, each) for key, each in zip(some, encodings, strict=True)}
        return [
            [
                Pair(part, cue, read[key], vector, cue.speaker not in (None, speaker))
                for cue, key, vector in lessons
            ]
            for part, lessons in zip(parts, found, strict=True)
        ]

    def judge(
        self, messages: Sequence[Turn], speaker: str | None = None
    ) -> Generator[None, None, list[Judged]]:
        judged, networks = [], scorer.shipped()
        for pairs in filter(None, (yield from self.shortlists(messages, speaker))):
            yield None
            seen, taught = evidence(pairs, self._encoder.words), self._asked_in(pairs[0].part, speaker)
            features = np.concatenate([seen.messages, pairs[0].part.earlier])
            kinds, *earlier = (Kinds(*row) for row in scorer.kinds(networks[0], features).tolist())
            for pair, odds in zip(pairs, scorer.odds(networks, seen).tolist(), strict=True):
                judged.append(
                    Judged(pair, kinds, earlier, scorer.CERTAIN if pair.cue.lesson == taught else Odds(*odds))
                )
        return (yield from reread(judged, self._reranker)) if self._reranker else judged

    def _asked_as_taught(self, text: str, speaker: str | None) -> int | None:
        lesson = self.verbatim(text, speaker)
        # Whoever says a statement again is not asking for it.
        return None if lesson is None or self._index[lesson].states(text) else lesson

    def _asked_in(self, part: Part, speaker: str | None) -> int | None:
        is_question = not part.whole and has_question_mark(part.text)
        return self._asked_as_taught(part.text, speaker) if is_question else None

    def _is_in_conversation(self, messages: Sequence[Turn]) -> Generator[None, None, bool]:
        """Whether the system prompt or an earlier turn may answer, which is then left to the model."""
        if sum(len(turn.content) for turn in messages if turn.role != "assistant") > 200 * _MOST_SAID:
            return True
        told = [each for turn in messages if turn.role != "assistant" for each in sentences(turn.content)]
        told = [each for each in told if not has_question_mark(each) and each != messages[-1].content.strip()]
        if len(told) > _MOST_SAID:
            return True
        asked, said = set(words(messages[-1].content)), Gate(self._encoder, self._reranker)
        told.sort(key=lambda each: len(asked & set(words(each))))
        for number, sentence in enumerate(told[-_COMPARED_SAID:]):
            said.add(
                Cue(lesson=number, questions=[], answer="", statement=sentence),
                self._encoder.encode([sentence]),
            )
            yield None
        judged = yield from said.judge(messages)
        others = (each for each in judged if each.pair.cue.statement != each.pair.part.text)
        return any(each.odds.needed > MIGHT_ANSWER for each in others)
