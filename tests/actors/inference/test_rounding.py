"""Where a CPU multiplies faster in bfloat16, a tape does. It stays near float32, and alike for any batch."""

import mlx.core as mx
import mlx.nn as nn
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mlx_lm.models.cache import KVCache

from afterturn.actors.inference.model import playback
from afterturn.actors.inference.model.cpu import weights
from afterturn.actors.inference.model.cpu.past import Past
from afterturn.actors.inference.model.cpu.program import Kind, Op, Playing, Program, Segment
from afterturn.actors.inference.model.prefixes import finish
from tests.actors.inference.test_tape import built, some_lora, under_mlx
from tests.actors.inference.test_weights import held
from tests.reference import relative_error


@pytest.fixture(scope="module", autouse=True)
def _needs_the_kernels():
    matrix = weights.matrix_of(held(nn.Linear(32, 4), "bfloat16")[0])
    if not (matrix and matrix.is_faster_rounded):
        pytest.skip("this needs an AMD CPU with AVX-512 BF16")


def rounded(values):
    return np.array(mx.array(values, mx.float32).astype(mx.bfloat16).astype(mx.float32), float)


def product(kind, matrix, x, width):
    ops = [Op(Kind.GIVEN, (), x.shape[1]), Op(kind, (0,), width, data=matrix)]
    past = Past([KVCache()], (1, 16), 0)
    playing = Playing(Program(ops, 1, {}, rounded=True), [Segment([0] * len(x), past)])
    playing[0][:] = x
    finish(playing.until())
    return playing[1]


@settings(max_examples=80)
@given(
    st.sampled_from(["bfloat16", (8, 32), (4, 32)]),
    st.sampled_from([1, 2, 6, 7, 11, 17, 70, 200]),
    st.sampled_from([32, 96, 640, 1312, 2592]),
    st.sampled_from([4, 7, 50, 97, 300]),
)
def test_products_and_gradients_are_those_of_the_rounded_operands(stored, rows, inputs, outputs):
    module, exact = held(nn.Linear(inputs, outputs), stored)
    matrix, random = weights.matrix_of(module), np.random.default_rng(0)
    x, g = (random.standard_normal((rows, width), np.float32) for width in (inputs, outputs))
    # MLX rounds a quantized weight's product and its sum apart, which can tip its last bit.
    limit = 1e-6 if stored == "bfloat16" else 3e-4
    y = product(Kind.PROJECT, matrix, x, outputs)
    assert relative_error(y, rounded(x) @ rounded(exact).T) < limit
    assert relative_error(product(Kind.PROJECT_BACK, matrix, g, inputs), rounded(g) @ rounded(exact)) < limit
    assert np.array_equal(product(Kind.PROJECT, matrix, x[-1:], outputs), y[-1:])


@pytest.mark.parametrize(("name", "bits"), [("llama", None), ("qwen3", None), ("granite", 8), ("phi3", 4)])
def test_logits_are_near_float32_and_the_same_to_the_bit_in_any_batch(name, bits):
    network = built(name, bits, may_round=True)
    tape, text = playback.tape_for(network), np.random.default_rng(0).integers(200, size=90).tolist()
    loras = [some_lora(network, 0)]

    def fresh():
        return Past(network.new_cache(), tape.heads, 0)

    whole = tape.logits([Segment(text, fresh(), loras)])
    assert 1e-4 < relative_error(whole, under_mlx(network, text, loras)) < 2e-2
    past, found = fresh(), []
    for start, stop, others in [(0, 37, 50), (37, 38, 0), (38, 39, 7), (39, 41, 1), (41, 90, 0)]:
        beside = [Segment(text[:others], fresh())] if others else []
        found.append(tape.logits([*beside, Segment(text[start:stop], past, loras)])[others:])
    assert np.array_equal(np.concatenate(found), whole)


def test_gradients_are_near_those_of_float32():
    found, above = [], np.random.default_rng(0).standard_normal((40, 64), np.float32)
    for may_round in (False, True):
        network = built("llama", may_round=may_round)
        tape, lora = playback.tape_for(network), some_lora(network, 0)
        assert tape.rounded == may_round
        segments = [Segment(list(range(40)), Past(network.new_cache(), tape.heads, 0), [lora])]
        found.append(
            finish(finish(tape.forward(segments, 0, np.empty(0), tuple(lora.pairs))).backward(above))
        )
    for site, pair in found[0].items():
        assert max(map(relative_error, found[1][site], pair)) < 2e-2


def test_a_model_that_rounding_would_change_keeps_float32(monkeypatch):
    monkeypatch.setattr(playback, "_ROUNDING_ERROR", 1e-4)
    assert not playback.tape_for(built("llama", may_round=True)).rounded


@pytest.mark.parametrize("stored", ["float32", "float16"])
def test_weights_with_more_precision_are_not_rounded(stored):
    assert not weights.matrix_of(held(nn.Linear(32, 4), stored)[0]).is_faster_rounded
