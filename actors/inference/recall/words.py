"""Single words as the scorer compares them: by meaning, from the embedding table, and by spelling."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from afterturn.actors.inference.recall.text import folded
from afterturn.actors.lru import Lru
from afterturn.schemas.base import Array

_REMEMBERED_WORDS = 8192
_LONGEST_WORD = 40
_TRIGRAM_BINS = 256


@dataclass(frozen=True, eq=False)
class Word:
    # Without case or accents.
    text: str
    # Unit vectors.
    meaning: Array
    spelling: Array
    # How rare it is, how many tokens and characters it has, and whether it holds a digit.
    traits: tuple[float, float, float, float]


class Words:
    def __init__(self, look_up: Callable[[str], tuple[list[int], Array]]) -> None:
        self._look_up = look_up
        self._known: Lru[str, Word] = Lru(_REMEMBERED_WORDS)

    def __getitem__(self, written: str) -> Word:
        word = written[:_LONGEST_WORD].lower()
        return self._known[word] if word in self._known else self._known.put(word, self._describe(word))

    def clear(self) -> None:
        self._known.clear()

    def _describe(self, word: str) -> Word:
        (tokens, meaning), text = self._look_up(word), folded(word)
        marked = f"<{text}>"
        bins = [zlib.crc32(marked[at : at + 3].encode()) % _TRIGRAM_BINS for at in range(len(text))]
        spelling = np.bincount(bins, minlength=_TRIGRAM_BINS).astype(np.float32)
        # A vocabulary lists its tokens by falling frequency.
        rarity = math.log1p(max(tokens, default=0)) / 4 - 2
        traits = (
            rarity,
            min(len(tokens), 4) / 2 - 1,
            min(len(text), 10) / 5 - 1,
            any(map(str.isdigit, text)),
        )
        return Word(text, unit(meaning), unit(spelling), traits)


def unit(x: Array) -> Array:
    scaled: Array = x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), 1e-9)
    return scaled
