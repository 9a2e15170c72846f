"""Single words as the scorer compares them: by meaning, from the embedding table, and by spelling."""

import math
import zlib
from collections.abc import Callable, Iterable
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
    def __init__(self, look_up: Callable[[list[str]], list[tuple[list[int], Array]]]) -> None:
        self._look_up = look_up
        self._known: Lru[str, Word] = Lru(_REMEMBERED_WORDS)

    def of(self, written: Iterable[str]) -> dict[str, Word]:
        """The tokenizer takes nearly as long for one word as for all."""
        plain = {each: each[:_LONGEST_WORD].lower() for each in written}
        found = {word: self._known[word] for word in plain.values() if word in self._known}
        new = [word for word in dict.fromkeys(plain.values()) if word not in found]
        for word, (tokens, meaning) in zip(new, self._look_up(new), strict=True):
            found[word] = self._known.put(word, self._describe(word, tokens, meaning))
        return {each: found[word] for each, word in plain.items()}

    def clear(self) -> None:
        self._known.clear()

    @staticmethod
    def _describe(word: str, tokens: list[int], meaning: Array) -> Word:
        text = folded(word)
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
