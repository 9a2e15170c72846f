"""A text's words, each with what the encoder made of it in that text."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from afterturn.actors.inference.recall.encoder import Encoding
from afterturn.actors.inference.recall.text import WORD
from afterturn.actors.inference.recall.words import unit
from afterturn.schemas.base import Array

MOST_WORDS = 40


@dataclass(frozen=True, eq=False)
class Reading:
    text: str
    encoding: Encoding
    # As written.
    words: list[str]
    # A unit vector for each word, in three ways: the last layer's state; that less the sentence's, which
    # leaves what is the word's own; and the middle layer's state.
    states: Array

    @property
    def is_skimmed(self) -> bool:
        """Then only the middle layer's states are known, and the others are zero."""
        return not self.states[0].any()


# Each is kept for as long as the encoder's cache keeps its encoding.
_known: WeakKeyDictionary[Encoding, tuple[list[str], Array]] = WeakKeyDictionary()


def reading(text: str, encoding: Encoding) -> Reading:
    if encoding not in _known:
        _known[encoding] = _words_and_states(text, encoding)
    return Reading(text, encoding, *_known[encoding])


def _words_and_states(text: str, encoding: Encoding) -> tuple[list[str], Array]:
    spans = list(WORD.finditer(text))[:MOST_WORDS]
    starts, ends = np.array(encoding.offsets).T
    first, last = np.array([span.span() for span in spans]).reshape(-1, 2).T
    within = ((starts < last[:, None]) & (ends > first[:, None])).astype(np.float32)
    layers = (encoding.last, encoding.last - encoding.last.mean(axis=0), encoding.middle)
    return [span[0] for span in spans], unit(np.stack([within @ each for each in layers]))
