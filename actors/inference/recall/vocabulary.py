"""What the encoder knows of single words: how rare each is, whether it is a name, and what it is like."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from tokenizers import Tokenizer

from afterturn.actors.inference.recall import lexicon
from afterturn.actors.inference.recall.words import stem
from afterturn.actors.lru import Lru
from afterturn.schemas.base import Array

# Model-written. The direction from the second list to the first finds names that have no capital.
_NAMES = """john maria david sarah ahmed chen priya carlos olga tom emma luis smith garcia kim patel wagner
france japan brazil kenya texas london berlin tokyo cairo sydney lisbon chicago danube everest toyota google
nike sony shakespeare napoleon mozart jupiter spanish italian harvard oxford"""
_COMMON_NOUNS = """table water idea run happy slowly kitchen doctor sister dog music painted buying number
city country river language team author employer allergic vessel password schedule recipe located fictional
species instrument network expires favourite weekly occupation reside server appointment vehicle breed use
mountain company film war star originally"""
_REMEMBERED_WORDS = 16_384


@dataclass(frozen=True, eq=False)
class Word:
    text: str
    stem: str
    # Each from 0 to 1.
    rarity: float
    namelike: float
    vector: Array
    senses: lexicon.Senses

    @cached_property
    def is_number(self) -> bool:
        return any(map(str.isdigit, self.text))


class Vocabulary:
    def __init__(self, tokenizer: Tokenizer, embeddings: Array) -> None:
        self._tokenizer = tokenizer
        self._embeddings = embeddings
        self._centre = embeddings.mean(axis=0)
        # WordPiece lists whole words by falling frequency, from "the".
        self._first = tokenizer.token_to_id("the") or 1
        self._known: Lru[str, Word] = Lru(_REMEMBERED_WORDS)

    def __contains__(self, word: str) -> bool:
        return self._tokenizer.token_to_id(word) is not None

    def __getitem__(self, word: str) -> Word:
        return self._known[word] if word in self._known else self._known.put(word, self._describe(word))

    def clear(self) -> None:
        self._known.clear()

    def _describe(self, word: str) -> Word:
        forms = (word, word.removesuffix("s"), stem(word), stem(word) + "e")
        whole = next((form for form in forms if form in self), None)
        vector, senses = self._vector(whole or word), lexicon.senses(word)
        if whole is None:
            rarity, namelike = 1.0, 0.8
        else:
            rank = max((self._tokenizer.token_to_id(whole) or 0) - self._first, 0)
            rarity = math.log1p(rank / 300) / math.log1p(len(self._embeddings) / 300)
            direction, floor = self._toward_names
            namelike = float(np.clip(2.5 * (vector @ direction - floor) - 0.6, 0, 1))
        if word in lexicon.entries():
            namelike = 0.0
        if any(character.isdigit() for character in word):
            rarity, namelike = 1.0, 1.0
        return Word(word, stem(word), rarity, namelike, vector, senses)

    def _vector(self, word: str) -> Array:
        pieces = self._tokenizer.encode(word, add_special_tokens=False).ids
        total: Array = (self._embeddings[pieces] - self._centre).sum(axis=0)
        return total / max(float(np.linalg.norm(total)), 1e-9)

    @cached_property
    def _toward_names(self) -> tuple[Array, float]:
        """A direction along which the mean name lies 1 beyond the mean common word, and where that lies."""
        names, common = (
            np.mean([self._vector(word) for word in text.split()], axis=0) for text in (_NAMES, _COMMON_NOUNS)
        )
        direction = (names - common) / max(float(np.sum((names - common) ** 2)), 1e-9)
        return direction, float(common @ direction)
