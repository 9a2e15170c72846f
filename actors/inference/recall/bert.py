"""BERT's layers, in numpy: MLX's `exp` and `erf` are scalar on a CPU."""

import copy
import itertools
import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np
import orjson
from safetensors import safe_open

from afterturn.actors import hub
from afterturn.actors.inference.model.cpu.blas import project
from afterturn.schemas.base import Array
from afterturn.schemas.errors import InvalidInput

_TABLE = "embeddings.word_embeddings.weight"


class Marked(Protocol):
    @property
    def tokens(self) -> list[int]: ...
    @property
    def types(self) -> list[int]: ...
    @property
    def marks(self) -> Array: ...


class Bert:
    """Texts lie end to end, unpadded, so that each weight is read once for all of them."""

    def __init__(self, name: str) -> None:
        folder = hub.locate(name)
        settings = orjson.loads((folder / "config.json").read_bytes())
        self.tokenizer_file = folder / "tokenizer.json"
        if settings.get("model_type") != "bert" or not self.tokenizer_file.is_file():
            raise InvalidInput(f"{name} is not a BERT encoder with a tokenizer.json")
        self.width: int = settings["hidden_size"]
        self.layers: int = settings["num_hidden_layers"]
        self.heads: int = settings["num_attention_heads"]
        self.epsilon: float = settings.get("layer_norm_eps", 1e-12)
        path = folder / "model.safetensors"
        with safe_open(path, "numpy") as stored:
            keys = {key.removeprefix("bert."): key for key in stored.keys()}  # noqa: SIM118
            table = keys.pop(_TABLE)
            self.weights = {name: stored.get_tensor(key).astype(np.float32) for name, key in keys.items()}
        # The table is four fifths of a multilingual model, and few of its rows are used: it stays mapped.
        self.table = safe_open(path, "numpy").get_slice(table)
        self._merged: dict[str, Array] = {}

    def merge(self, tuned: dict[str, Array]) -> None:
        """Adds a LoRA's products to the weights, and takes its other arrays as they are."""
        self._merged = {key: values for key, values in tuned.items() if key.endswith((".a", ".b"))}
        for site in {key[:-2] for key in self._merged}:
            a, b = (self._merged[f"{site}.{each}"].astype(np.float32) for each in "ab")
            self.weights[f"{site}.weight"] += b @ a
        self.weights |= {key: tuned[key].astype(np.float32) for key in tuned.keys() - self._merged.keys()}

    def with_lora(self, tuned: dict[str, Array]) -> "Bert":
        """The same weights under another LoRA. Further ranks take the merged one away again."""
        other = copy.copy(self)
        other.weights = self.weights | tuned
        for site in {key[:-2] for key in self._merged} & {key[:-2] for key in tuned}:
            other.weights[f"{site}.a"] = np.vstack([tuned[f"{site}.a"], self._merged[f"{site}.a"]])
            other.weights[f"{site}.b"] = np.hstack([tuned[f"{site}.b"], -self._merged[f"{site}.b"]])
        return other

    def rows(self, tokens: Sequence[int]) -> Array:
        rows = [self.table[token : token + 1] for token in tokens]
        return np.array(rows, np.float32).reshape(-1, self.width)

    def embed(self, texts: Sequence[Sequence[int]], types: Sequence[int] | int = 0) -> Array:
        states = self.rows([token for text in texts for token in text])
        places = [place for text in texts for place in range(len(text))]
        states += self.weights["embeddings.position_embeddings.weight"][places]
        return self._norm(
            "embeddings", states + self.weights["embeddings.token_type_embeddings.weight"][types]
        )

    def read_marked(self, texts: Sequence[Marked], firsts: bool = False) -> Array:
        """The last layer's output, with a tuned projection of each token's marks added to its embedding."""
        lengths = [len(each.tokens) for each in texts]
        states = self.embed([each.tokens for each in texts], [kind for each in texts for kind in each.types])
        states += self.linear("marks", np.concatenate([each.marks for each in texts]))
        for index in range(self.layers):
            states = self.layer(index, states, lengths, firsts and index == self.layers - 1)
        return states

    def layer(self, index: int, states: Array, lengths: Sequence[int], firsts: bool = False) -> Array:
        """With `firsts`, only each text's first token comes out, which takes a sixth of the time."""
        name, cuts = f"encoder.layer.{index}", list(itertools.accumulate(lengths))[:-1]
        wanted = states[[0, *cuts]] if firsts else states
        queries = self._by_head(
            f"{name}.attention.self.query", wanted, range(1, len(lengths)) if firsts else cuts
        )
        keys, values = (
            self._by_head(f"{name}.attention.self.{part}", states, cuts) for part in ("key", "value")
        )
        mixed = np.concatenate(list(map(_attend, queries, keys, values)), axis=1)
        attended = self.linear(
            f"{name}.attention.output.dense", mixed.transpose(1, 0, 2).reshape(wanted.shape)
        )
        states = self._norm(f"{name}.attention.output", wanted + attended)
        inner = _gelu(self.linear(f"{name}.intermediate.dense", states))
        return self._norm(f"{name}.output", states + self.linear(f"{name}.output.dense", inner))

    def linear(self, name: str, x: Array) -> Array:
        y = project(x, self.weights[f"{name}.weight"])
        y += self.weights[f"{name}.bias"]
        if f"{name}.a" in self.weights:
            y += project(project(x, self.weights[f"{name}.a"]), self.weights[f"{name}.b"])
        return y

    def _by_head(self, name: str, states: Array, cuts: Sequence[int]) -> list[Array]:
        """For each text, [head, token, feature]."""
        projected = self.linear(name, states).reshape(len(states), self.heads, -1)
        return np.split(projected.transpose(1, 0, 2), list(cuts), axis=1)

    def _norm(self, name: str, x: Array) -> Array:
        x -= x.mean(axis=-1, keepdims=True)
        x /= np.sqrt(np.einsum("ij,ij->i", x, x)[:, None] / x.shape[-1] + self.epsilon)
        return x * self.weights[f"{name}.LayerNorm.weight"] + self.weights[f"{name}.LayerNorm.bias"]


def _attend(queries: Array, keys: Array, values: Array) -> Array:
    scores = queries @ keys.transpose(0, 2, 1) / math.sqrt(keys.shape[-1])
    scores = np.exp(scores - scores.max(axis=-1, keepdims=True))
    mixed: Array = scores @ values / scores.sum(axis=-1, keepdims=True)
    return mixed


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
