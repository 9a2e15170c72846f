"""A BERT sentence encoder with mean pooling, in numpy: MLX's `exp` and `erf` are scalar on a CPU."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import orjson
from safetensors import safe_open

from afterturn.actors import hub
from afterturn.actors.inference.model.cpu.blas import project
from afterturn.actors.inference.recall.tokenizer import Tokenizer, Tokens
from afterturn.actors.inference.recall.words import Words, unit
from afterturn.actors.lru import Lru
from afterturn.schemas.base import Array
from afterturn.schemas.errors import InvalidInput

MAX_TOKENS = 128
_MAX_CHARACTERS = 16 * MAX_TOKENS  # the tokenizer reads all of a text before it truncates
_BATCH_TOKENS = 256
_CACHE_BYTES = 32 * 2**20
_TABLE = "embeddings.word_embeddings.weight"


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
        folder = hub.locate(name)
        settings = orjson.loads((folder / "config.json").read_bytes())
        if settings.get("model_type") != "bert" or not (folder / "tokenizer.json").is_file():
            raise InvalidInput(f"encoder: {name} is not a BERT sentence encoder with a tokenizer.json")
        self.name = name
        self.width: int = settings["hidden_size"]
        self._layers: int = settings["num_hidden_layers"]
        self._heads: int = settings["num_attention_heads"]
        self._epsilon: float = settings.get("layer_norm_eps", 1e-12)
        path = folder / "model.safetensors"
        with safe_open(path, "numpy") as stored:
            keys = {key.removeprefix("bert."): key for key in stored.keys()}  # noqa: SIM118
            table = keys.pop(_TABLE)
            self._weights = {name: stored.get_tensor(key).astype(np.float32) for name, key in keys.items()}
        # The table is four fifths of a multilingual model, and few of its rows are used: it stays mapped.
        self._table = safe_open(path, "numpy").get_slice(table)
        self._centre = self._table[: min(2048, settings["vocab_size"])].mean(axis=0, dtype=np.float32)
        self._tokenizer = Tokenizer(folder / "tokenizer.json", MAX_TOKENS)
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

    def look_up(self, word: str) -> tuple[list[int], Array]:
        """A word's tokens, and the sum of their rows of the embedding table. No layer runs."""
        tokens = self._tokenizer.encode(word, add_special_tokens=False).ids
        return tokens, (self._rows(tokens) - self._centre).sum(axis=0)

    def clear(self) -> None:
        self._known.clear()
        self.words.clear()

    def _batches(self, texts: list[str]) -> Iterator[dict[str, Tokens]]:
        batch, size = dict[str, Tokens](), 0
        for text in texts:
            batch[text] = self._tokenizer.encode(text)
            size += len(batch[text].ids)
            if size >= _BATCH_TOKENS:
                yield batch
                batch, size = {}, 0
        if batch:
            yield batch

    def _forward(self, rows: list[list[int]], skim: bool) -> tuple[list[Array], list[Array]]:
        """The texts lie end to end, unpadded, so that each weight is read once for all of them."""
        weights, ends = self._weights, list(itertools.accumulate(map(len, rows)))[:-1]
        states = self._rows([token for row in rows for token in row])
        places = [place for row in rows for place in range(len(row))]
        states += weights["embeddings.position_embeddings.weight"][places]
        states = self._norm("embeddings", states + weights["embeddings.token_type_embeddings.weight"][0])
        middle = states
        for index in range(self._layers // 2 if skim else self._layers):
            layer = f"encoder.layer.{index}"
            attended = self._linear(f"{layer}.attention.output.dense", self._attend(layer, states, ends))
            states = self._norm(f"{layer}.attention.output", states + attended)
            inner = _gelu(self._linear(f"{layer}.intermediate.dense", states))
            states = self._norm(f"{layer}.output", states + self._linear(f"{layer}.output.dense", inner))
            middle = states if index < self._layers // 2 else middle
        return np.split(middle, ends), np.split(np.zeros_like(states) if skim else states, ends)

    def _rows(self, tokens: list[int]) -> Array:
        rows = [self._table[token : token + 1] for token in tokens]
        return np.array(rows, np.float32).reshape(-1, self.width)

    def _attend(self, layer: str, states: Array, ends: list[int]) -> Array:
        parts = (
            self._linear(f"{layer}.attention.self.{part}", states).reshape(len(states), self._heads, -1)
            for part in ("query", "key", "value")
        )
        mixed = []
        for queries, keys, values in zip(*(np.split(part, ends) for part in parts), strict=True):
            scores = queries.transpose(1, 0, 2) @ keys.transpose(1, 2, 0) / math.sqrt(keys.shape[-1])
            scores = np.exp(scores - scores.max(axis=-1, keepdims=True))
            mixed.append(scores @ values.transpose(1, 0, 2) / scores.sum(axis=-1, keepdims=True))
        return np.concatenate(mixed, axis=1).transpose(1, 0, 2).reshape(states.shape)

    def _linear(self, name: str, x: Array) -> Array:
        y = project(x, self._weights[f"{name}.weight"])
        y += self._weights[f"{name}.bias"]
        return y

    def _norm(self, name: str, x: Array) -> Array:
        x -= x.mean(axis=-1, keepdims=True)
        x /= np.sqrt(np.einsum("ij,ij->i", x, x)[:, None] / x.shape[-1] + self._epsilon)
        return x * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _gelu(x: Array) -> Array:
    """The tanh form, since numpy has no `erf`. It moves a cosine by about 1e-4. In place, for speed."""
    y = x * x
    y *= 0.044715 * math.sqrt(2 / math.pi)
    y += math.sqrt(2 / math.pi)
    y *= x
    np.tanh(y, out=y)
    y += 1
    y *= x
    y *= 0.5
    return y
