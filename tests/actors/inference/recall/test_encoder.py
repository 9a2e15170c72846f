import math

import numpy as np
import pytest
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from afterturn.actors import hub
from afterturn.actors.inference.recall import Encoder
from afterturn.schemas.errors import InvalidInput


def reference(folder, text):
    """BERT as the paper has it: float64, a head at a time, and the exact GELU."""
    weights = {
        key: value.astype(np.float64) for key, value in load_file(folder / "model.safetensors").items()
    }
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    ids = tokenizer.encode(text).ids

    def dense(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-12)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    rows = {"word": ids, "position": list(range(len(ids))), "token_type": [0] * len(ids)}
    x = norm("embeddings", sum(weights[f"embeddings.{kind}_embeddings.weight"][rows[kind]] for kind in rows))
    for layer in (f"encoder.layer.{index}" for index in range(6)):
        parts = [np.hsplit(dense(f"{layer}.attention.self.{p}", x), 12) for p in ("query", "key", "value")]
        heads = []
        for query, key, value in zip(*parts, strict=True):
            attention = np.exp(query @ key.T / math.sqrt(32))
            heads.append(attention / attention.sum(1, keepdims=True) @ value)
        x = norm(f"{layer}.attention.output", x + dense(f"{layer}.attention.output.dense", np.hstack(heads)))
        inner = dense(f"{layer}.intermediate.dense", x)
        inner *= (1 + np.vectorize(math.erf)(inner / math.sqrt(2))) / 2
        x = norm(f"{layer}.output", x + dense(f"{layer}.output.dense", inner))
    return x.mean(0) / np.linalg.norm(x.mean(0))


@pytest.mark.parametrize("text", ["Where does my sister live?", "Zoë's café opened in 1987, in 東京.", ""])
def test_matches_a_float64_reference(encoder, text):
    np.testing.assert_allclose(
        encoder.encode([text])[0], reference(hub.locate(encoder.name), text), atol=1e-3
    )


def test_reads_only_the_start_of_a_long_text(encoder):
    short, long = encoder.encode(["word " * 200, "word " * 200_000])
    np.testing.assert_array_equal(short, long)


def test_refuses_a_model_that_is_not_bert(tiny_model):
    with pytest.raises(InvalidInput, match="not a BERT"):
        Encoder(str(tiny_model()))
