"""What the scorer sees of pairs of a message's part and a lesson: how each word of one matches the other."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from afterturn.actors.inference.recall.parts import Part
from afterturn.actors.inference.recall.reading import Reading
from afterturn.actors.inference.recall.text import WORD, has_question_mark
from afterturn.actors.inference.recall.words import Word, Words
from afterturn.schemas.base import Array
from afterturn.schemas.lessons import Cue

_ANSWER_WORDS = 12


@dataclass(frozen=True, eq=False)
class Pair:
    part: Part
    cue: Cue
    # Of the key that stands for the lesson: its statement, or else its nearest question.
    reading: Reading
    vector: Array
    # Another person's lesson, which the message asks for by their name.
    named: bool = False

    @cached_property
    def words(self) -> list[str]:
        """Those of the key, then those of a taught answer and the speaker's name, which have no states."""
        more = ["" if self.cue.statement else self.cue.answer[:200], (self.named and self.cue.speaker) or ""]
        return self.reading.words + [word for text in more for word in WORD.findall(text)[:_ANSWER_WORDS]]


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
    # How the two sentences' vectors differ.
    differences: Any
    overall: Any


def evidence(pairs: Sequence[Pair], words: Words) -> Evidence:
    parts = {part: index for index, part in enumerate(dict.fromkeys(pair.part for pair in pairs))}
    part_of, table = np.array([parts[pair.part] for pair in pairs]), _Table(words)
    asked, asked_capitals = (each[part_of] for each in table.rows([part.reading.words for part in parts]))
    before = table.rows([part.before for part in parts])[0][part_of]
    told, told_capitals = table.rows([pair.words for pair in pairs])
    meanings, traits, likeness = table.compare()

    # Of two words in their sentences, and of each word with the other sentence.
    in_use = np.zeros((3, *asked.shape, told.shape[1]), np.float32)
    asked_fit, told_fit = np.zeros((2, *asked.shape), np.float32), np.zeros((2, *told.shape), np.float32)
    for index, pair in enumerate(pairs):
        ours, theirs = pair.part.reading.states, pair.reading.states
        in_use[:, index, : ours.shape[1], : theirs.shape[1]] = ours @ theirs.transpose(0, 2, 1)
        asked_fit[:, index, : ours.shape[1]] = 2 * ours[:2] @ pair.vector
        told_fit[:, index, : theirs.shape[1]] = 2 * theirs[:2] @ pair.part.vector
    between = np.concatenate([likeness[:, asked[:, :, None], told[:, None, :]], in_use])
    in_context = likeness[:, told[:, :, None], before[:, None, :]].max(axis=3)
    in_answer = np.arange(told.shape[1]) >= np.array([[len(pair.reading.words)] for pair in pairs])
    its = [told_capitals, *told_fit, in_answer, *in_context]
    states = np.zeros((len(parts), asked.shape[1], meanings.shape[1]), np.float32)
    for row, part in zip(states, parts, strict=True):
        row[: len(part.reading.words)] = part.reading.states[2]
    return Evidence(
        meanings,
        _side(asked, told, between, traits, [asked_capitals, *asked_fit], [told_capitals, in_answer]),
        _side(told, asked, between.transpose(0, 1, 3, 2), traits, its, [asked_capitals]),
        states,
        np.array([part.reading.encoding.features for part in parts]),
        part_of,
        np.array([pair.part.vector - pair.vector for pair in pairs]),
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
        words = self._words.of(each for written in texts for each in written)
        for index, written in enumerate(texts):
            rows[index, : len(written)] = [self._row(words[each]) for each in written]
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
    between = np.where(others[:, None, :] > 0, between, np.float32(-1))
    nearest = (between[0] + 0.5 * between[1] + between[4] + 0.5 * between[5]).argmax(axis=2)
    partners = np.take_along_axis(others, nearest, axis=1)
    best = 3 * between.max(axis=3) - 1.5
    # A word that matches nothing, between two that match, has taken another's place.
    shifted = np.pad(best[0] * present, ((0, 0), (1, 1)))
    places = np.arange(rows.shape[1]) / np.maximum(present.sum(axis=1, keepdims=True) - 1, 1)
    # Whether its partner has a better match elsewhere.
    taken = np.take_along_axis(between[0].max(axis=1), nearest, axis=1)
    of_partner = [np.take_along_axis(each, nearest, axis=1) for each in theirs]
    columns = np.stack([*best, shifted[:, :-2], shifted[:, 2:], places, 2 * taken, *own, *of_partner], axis=2)
    features = np.concatenate([columns, traits[rows], traits[partners]], axis=2, dtype=np.float32)
    return Side(rows, partners, features, present[:, :, None].astype(np.float32))


def _overall(pair: Pair) -> list[float]:
    part = pair.part
    cosine, previous, subject = (
        float(each @ pair.vector) for each in (part.vector, part.previous, part.subject)
    )
    return [
        *(4 * each for each in (cosine - 0.4, previous, subject)),
        *(part.whole, part.final, has_question_mark(part.text), bool(part.previous.any())),
        *(math.log(len(part.reading.words)) - 2, min(math.log(part.message_length), 7) - 4),
        *(pair.cue.statement is None, pair.named, pair.reading.is_skimmed),
    ]
