"""A BERT sentence encoder with mean pooling."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from afterturn.actors.inference.recall.bert import Bert
from afterturn.actors.inference.recall.tokenizer import Tokenizer, Tokens
from afterturn.actors.inference.recall.words import Words, unit
from afterturn.actors.lru import Lru
from afterturn.schemas.base import Array

MAX_TOKENS = 128
_MAX_CHARACTERS = 16 * MAX_TOKENS  # the tokenizer reads all of a text before it truncates
_BATCH_TOKENS = 256
_CACHE_BYTES = 32 * 2**20


@dataclass(frozen=True, eq=False)
class Encoding:
    """One text. `middle` and `last` have a row for each token, the two special ones included."""

    tokens: list[int]
    # Where each token lies in the text, and whether the text had more tokens than were read.
    offsets: list[tuple[int, int]]
    truncated: bool
    middle: Array
    last: Array

    @cached_property
    def vector(self) -> Array:
        return unit(self.last.mean(axis=0))

    @property
    def features(self) -> Array:
        """For a classifier: the middle layer keeps the grammar that the last one drops."""
        return np.concatenate([unit(self.middle.mean(axis=0)), self.vector])


class Encoder:
    def __init__(self, name: str, cache_bytes: int = _CACHE_BYTES) -> None:
        self.name = name
        self._bert = Bert(name)
        self.width = self._bert.width
        self._centre = self._bert.rows(range(min(2048, self._bert.table.get_shape()[0]))).mean(axis=0)
        self._tokenizer = Tokenizer(self._bert.tokenizer_file, MAX_TOKENS)
        self.words = Words(self.look_up)
        self._known: Lru[tuple[str, bool], Encoding] = Lru(cache_bytes)

    def read(self, texts: Sequence[str], skim: bool = False) -> list[Encoding]:
        """Takes about half a millisecond a token. A job that has many texts should yield between calls.

        `skim` stops at the middle layer, in half the time, and leaves `last` zero.
        """
        texts = [text[:_MAX_CHARACTERS] for text in texts]
        found = {text: self._known[text, skim] for text in texts if (text, skim) in self._known}
        for batch in self._batches([text for text in dict.fromkeys(texts) if text not in found]):
            middle, last = self._forward([each.ids for each in batch.values()], skim)
            for (text, each), *states in zip(batch.items(), middle, last, strict=True):
                encoding = Encoding(each.ids, each.offsets, each.truncated, *map(np.copy, states))
                found[text] = self._known.put((text, skim), encoding, 2 * encoding.last.nbytes)
        return [found[text] for text in texts]

    def encode(self, texts: Sequence[str]) -> Array:
        """A unit vector for each text."""
        return np.array([each.vector for each in self.read(texts)], np.float32).reshape(-1, self.width)

    def features(self, texts: Sequence[str]) -> Array:
        """`Encoding.features` of each text."""
        return np.array([each.features for each in self.read(texts)], np.float32).reshape(-1, 2 * self.width)

    def look_up(self, words: Sequence[str]) -> list[tuple[list[int], Array]]:
        """Each word's tokens, and the sum of their rows of the embedding table. No layer runs."""
        found = self._tokenizer.encode_each(words, add_special_tokens=False)
        return [(each.ids, (self._bert.rows(each.ids) - self._centre).sum(axis=0)) for each in found]

    def clear(self) -> None:
        self._known.clear()
        self.words.clear()

    def _batches(self, texts: list[str]) -> Iterator[dict[str, Tokens]]:
        batch, size = dict[str, Tokens](), 0
        for text, tokens in zip(texts, self._tokenizer.encode_each(texts), strict=True):
            batch[text] = tokens
            size += len(tokens.ids)
            if size >= _BATCH_TOKENS:
                yield batch
                batch, size = {}, 0
        if batch:
            yield batch

    def _forward(self, rows: list[list[int]], skim: bool) -> tuple[list[Array], list[Array]]:
        bert, lengths = self._bert, list(map(len, rows))
        middle = states = bert.embed(rows)
        for index in range(bert.layers // 2 if skim else bert.layers):
            states = bert.layer(index, states, lengths)
            middle = states if index < bert.layers // 2 else middle
        cuts = np.cumsum(lengths)[:-1]
        return np.split(middle, cuts), np.split(np.zeros_like(states) if skim else states, cuts)
