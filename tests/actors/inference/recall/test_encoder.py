import functools
import math

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from afterturn.actors import hub
from afterturn.actors.inference.recall import Encoder, tokenizer
from afterturn.schemas.errors import InvalidInput


@functools.lru_cache(1)
def load(folder):
    return load_file(folder / "model.safetensors"), Tokenizer.from_file(str(folder / "tokenizer.json"))


def reference(weights, whole, text):
    """BERT as the paper has it: float64, a head at a time, and the exact GELU."""
    whole.no_padding()
    ids = whole.encode(text).ids

    def dense(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-12)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    rows = {"word": ids, "position": list(range(len(ids))), "token_type": [0] * len(ids)}
    embedded = [weights[f"embeddings.{kind}_embeddings.weight"][rows[kind]] for kind in rows]
    x = norm("embeddings", np.sum(embedded, axis=0, dtype=np.float64))
    for layer in (f"encoder.layer.{index}" for index in range(12)):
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


def test_a_batch_matches_a_float64_reference(encoder):
    texts = ["Where does my sister live?", "Zoë's café opened in 1987, in 東京.", ""]
    expected = [reference(*load(hub.locate(encoder.name)), text) for text in texts]
    load.cache_clear()
    np.testing.assert_allclose(encoder.encode(texts), expected, atol=1e-3)


def test_skimming_gives_the_middle_layer_and_leaves_a_full_reading_whole(encoder):
    [skimmed], [full] = (
        encoder.read(["A heron stood still."], skim=True),
        encoder.read(["A heron stood still."]),
    )
    np.testing.assert_array_equal(skimmed.middle, full.middle)
    assert full.last.any() and not skimmed.last.any()


def test_reads_only_the_start_of_a_long_text(encoder):
    short, long = encoder.encode(["word " * 200, "word " * 200_000])
    np.testing.assert_allclose(short, long, atol=1e-6)


def test_refuses_a_model_that_is_not_bert(tiny_model):
    with pytest.raises(InvalidInput, match="not a BERT"):
        Encoder(str(tiny_model()))


def test_the_lean_tokenizer_cuts_any_text_as_the_whole_vocabulary_does(encoder):
    path = hub.locate(encoder.name) / "tokenizer.json"
    lean, whole = tokenizer.Tokenizer(path, 16), Tokenizer.from_file(str(path))
    whole.no_padding()
    whole.enable_truncation(16)
    parts = [
        "<s>",
        " <mask>",
        "<unk>",
        " ",
        "\n",
        "internationalisation",
        "東京都に住む",
        "ﬁ①",
        "e\u0301",
        "▁",
        "𓀀",
    ]

    @settings(max_examples=300)
    @given(st.lists(st.text(max_size=6) | st.sampled_from(parts), max_size=8).map("".join), st.booleans())
    @example("Zoë's café opened in 1987. Моя сестра живёт в Тарту, وأخي في القاهرة", True)
    def check(text, specials):
        expected = whole.encode(text, add_special_tokens=specials)
        assert lean.encode(text, specials) == tokenizer.Tokens(
            expected.ids, expected.offsets, bool(expected.overflowing)
        )

    check()
