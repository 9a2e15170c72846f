"""A BERT sentence encoder with mean pooling, in numpy: MLX's `exp` and `erf` are scalar on a CPU."""

import math
from collections.abc import Sequence

import numpy as np
import orjson
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from afterturn.actors import hub
from afterturn.actors.inference.recall.vocabulary import Vocabulary
from afterturn.actors.lru import Lru
from afterturn.schemas.base import Array
from afterturn.schemas.errors import InvalidInput

_MAX_TOKENS = 128
_MAX_CHARACTERS = 16 * _MAX_TOKENS  # the tokenizer reads all of a text before it truncates
_REMEMBERED_TEXTS = 4096


class Encoder:
    def __init__(self, name: str) -> None:
        folder = hub.locate(name)
        settings = orjson.loads((folder / "config.json").read_bytes())
        if settings.get("model_type") != "bert" or not (folder / "tokenizer.json").is_file():
            raise InvalidInput(f"encoder: {name} is not a BERT sentence encoder with a tokenizer.json")
        self.name = name
        self.width: int = settings["hidden_size"]
        self._layers: int = settings["num_hidden_layers"]
        self._heads: int = settings["num_attention_heads"]
        self._epsilon: float = settings.get("layer_norm_eps", 1e-12)
        stored = load_file(folder / "model.safetensors")
        self._weights = {key.removeprefix("bert."): value.astype(np.float32) for key, value in stored.items()}
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._known: Lru[str, Array] = Lru(_REMEMBERED_TEXTS)
        self.vocabulary = Vocabulary(self._tokenizer, self._weights["embeddings.word_embeddings.weight"])

    def encode(self, texts: Sequence[str]) -> Array:
        """A unit vector for each text."""
        vectors = np.empty((len(texts), self.width), np.float32)
        for row, text in enumerate(each[:_MAX_CHARACTERS] for each in texts):
            vectors[row] = (
                self._known[text] if text in self._known else self._known.put(text, self._one(text))
            )
        return vectors

    def clear(self) -> None:
        self._known.clear()
        self.vocabulary.clear()

    def _one(self, text: str) -> Array:
        tokens, weights = self._tokenizer.encode(text).ids, self._weights
        states = weights["embeddings.word_embeddings.weight"][tokens]
        states += weights["embeddings.position_embeddings.weight"][: len(tokens)]
        states = self._norm("embeddings", states + weights["embeddings.token_type_embeddings.weight"][0])
        for layer in (f"encoder.layer.{index}" for index in range(self._layers)):
            attended = self._linear(f"{layer}.attention.output.dense", self._attend(layer, states))
            states = self._norm(f"{layer}.attention.output", states + attended)
            inner = _gelu(self._linear(f"{layer}.intermediate.dense", states))
            states = self._norm(f"{layer}.output", states + self._linear(f"{layer}.output.dense", inner))
        mean: Array = states.mean(axis=0)
        return mean / np.linalg.norm(mean)

    def _attend(self, layer: str, states: Array) -> Array:
        queries, keys, values = (
            self._linear(f"{layer}.attention.self.{part}", states).reshape(len(states), self._heads, -1)
            for part in ("query", "key", "value")
        )
        scores = queries.transpose(1, 0, 2) @ keys.transpose(1, 2, 0) / math.sqrt(keys.shape[-1])
        scores = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed: Array = scores @ values.transpose(1, 0, 2) / scores.sum(axis=-1, keepdims=True)
        return mixed.transpose(1, 0, 2).reshape(states.shape)

    def _linear(self, name: str, x: Array) -> Array:
        return (self._weights[f"{name}.weight"] @ x.T).T + self._weights[f"{name}.bias"]

    def _norm(self, name: str, x: Array) -> Array:
        scaled = (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + self._epsilon)
        return scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _gelu(x: Array) -> Array:
    """The tanh form, since numpy has no `erf`. It moves a cosine by about 1e-4."""
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
