"""What the scorer sees of pairs of a message's part and a lesson: how each word of one matches the other.

A lesson's side needs only its stored vector and the embedding table, so no lesson is encoded again.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from afterturn.actors.inference.recall.parts import MOST_WORDS, Part
from afterturn.actors.inference.recall.text import WORD, has_question_mark
from afterturn.actors.inference.recall.words import Word, Words, unit
from afterturn.schemas.base import Array
from afterturn.schemas.lessons import Cue

_ANSWER_WORDS = 12


@dataclass(frozen=True, eq=False)
class Pair:
    part: Part
    cue: Cue
    # The key that stands for the lesson: its statement, or else its nearest question.
    key: str
    vector: Array
    # The highest cosine that any lesson has with this part.
    best_cosine: float
    # Another person's lesson, which the message asks for by their name.
    named: bool = False

    @cached_property
    def words(self) -> tuple[list[str], int]:
        """The lesson's words, and where those of its answer begin."""
        told = WORD.findall(f"{self.cue.speaker} {self.key}" if self.named else self.key[:1000])[:MOST_WORDS]
        answer = [] if self.cue.statement else WORD.findall(self.cue.answer[:200])[:_ANSWER_WORDS]
        return [*told, *answer], len(told)


class Side(NamedTuple):
    """One side's words, as [pair, word]. `rows` and `partners` index `Evidence.meanings`."""

    rows: Any
    partners: Any
    features: Any
    present: Any


class Evidence(NamedTuple):
    """Arrays of numpy here, and of PyTorch while the weights are fitted."""

    meanings: Any
    asked: Side
    told: Side
    # For each distinct part: its words' middle states, and its features. Then each pair's part.
    states: Any
    messages: Any
    parts: Any
    overall: Any


def evidence(pairs: Sequence[Pair], words: Words) -> Evidence:
    parts = {part: index for index, part in enumerate(dict.fromkeys(pair.part for pair in pairs))}
    part_of, lessons = np.array([parts[pair.part] for pair in pairs]), [pair.words for pair in pairs]
    table = _Table(words)
    asked, asked_capitals = (each[part_of] for each in table.rows([part.words for part in parts]))
    before = table.rows([part.before for part in parts])[0][part_of]
    told, told_capitals = table.rows([written for written, _ in lessons])
    meanings, traits, likeness = table.compare()

    vectors = np.array([pair.vector for pair in pairs])
    last = _padded([unit(part.last) for part in parts])[part_of]
    in_answer = np.arange(told.shape[1]) >= np.array([[start] for _, start in lessons])
    in_context = likeness[:, told[:, :, None], before[:, None, :]].max(axis=3)
    between = likeness[:, asked[:, :, None], told[:, None, :]]
    own = [asked_capitals, np.einsum("pwd,pd->pw", last, vectors)]
    its = [told_capitals, in_answer, *in_context]
    return Evidence(
        meanings,
        _side(asked, told, between, traits, own, [told_capitals, in_answer]),
        _side(told, asked, between.transpose(0, 1, 3, 2), traits, its, [asked_capitals]),
        _padded([unit(part.middle) for part in parts]),
        np.array([part.encoding.features for part in parts]),
        part_of,
        np.array([_overall(pair) for pair in pairs], np.float32),
    )


class _Table:
    """The distinct words of some pairs. Row 0 is padding, and is like nothing."""

    def __init__(self, words: Words) -> None:
        self._words = words
        self._rows: dict[str, tuple[int, Word]] = {}

    def rows(self, texts: list[list[str]]) -> tuple[Array, Array]:
        """Each word's row, and whether it has a capital that no start of a sentence explains."""
        rows = np.zeros((len(texts), max(1, *map(len, texts))), np.int64)
        capitals = np.zeros(rows.shape, bool)
        for index, written in enumerate(texts):
            rows[index, : len(written)] = [self._row(self._words[each]) for each in written]
            capitals[index, 1 : len(written)] = [each[0].isupper() for each in written[1:]]
        return rows, capitals

    def compare(self) -> tuple[Array, Array, Array]:
        """Meanings, traits, and how alike any two words are: in meaning, in spelling, and exactly."""
        found = [word for _, word in self._rows.values()]
        meanings, spellings, traits = (
            np.pad(np.array([getattr(word, name) for word in found], np.float32), ((1, 0), (0, 0)))
            for name in ("meaning", "spelling", "traits")
        )
        same = np.diag(np.arange(len(meanings)) > 0).astype(np.float32)
        return meanings, traits, np.stack([meanings @ meanings.T, spellings @ spellings.T, same])

    def _row(self, word: Word) -> int:
        return self._rows.setdefault(word.text, (len(self._rows) + 1, word))[0]


def _side(
    rows: Array, others: Array, between: Array, traits: Array, own: list[Array], theirs: list[Array]
) -> Side:
    """Pairs each word with the other side's most similar one. `theirs` are features of that side's words."""
    present = rows > 0
    nearest = (between[0] + 0.5 * between[1]).argmax(axis=2)
    partners = np.take_along_axis(others, nearest, axis=1)
    best = between.max(axis=3)
    # A word that matches nothing, between two that match, has taken another's place.
    shifted = np.pad(best[0], ((0, 0), (1, 1)))
    places = np.arange(rows.shape[1]) / np.maximum(present.sum(axis=1, keepdims=True) - 1, 1)
    # Whether its partner has a better match elsewhere.
    taken = np.take_along_axis(between[0].max(axis=1), nearest, axis=1)
    of_partner = [np.take_along_axis(each, nearest, axis=1) for each in theirs]
    columns = np.stack([*best, shifted[:, :-2], shifted[:, 2:], places, taken, *own, *of_partner], axis=2)
    features = np.concatenate([columns, traits[rows], traits[partners]], axis=2, dtype=np.float32)
    return Side(rows, partners, features, present[:, :, None].astype(np.float32))


def _overall(pair: Pair) -> list[float]:
    part = pair.part
    cosine, previous, subject = (
        float(each @ pair.vector) for each in (part.encoding.vector, part.previous, part.subject)
    )
    return [
        *(4 * each for each in (cosine - 0.4, cosine - pair.best_cosine, previous, subject)),
        *(part.whole, part.final, has_question_mark(part.text), bool(part.previous.any())),
        *(math.log(len(part.words)) - 2, min(math.log(part.message_length), 7) - 4),
        *(pair.cue.statement is None, pair.named),
    ]


def _padded(arrays: list[Array]) -> Array:
    whole = np.zeros((len(arrays), max(map(len, arrays)), arrays[0].shape[1]), np.float32)
    for row, array in zip(whole, arrays, strict=True):
        row[: len(array)] = array
    return whole
