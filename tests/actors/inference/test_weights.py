"""Weights in 32, 16, 8 and 4 bits go through the C library, and give what MLX gives in float32."""

import mlx.core as mx
import mlx.nn as nn
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from afterturn.actors.inference.model.cpu import weights

STORED = ["float32", "bfloat16", "float16", (8, 32), (8, 64), (4, 32), (4, 64), (4, 128)]


def held(module, stored):
    """Gives the module to the kernels, and returns the values of its weight."""
    module.weight = mx.random.normal(module.weight.shape, key=mx.random.key(0))
    model = nn.Sequential(module)
    if isinstance(stored, str):
        model.set_dtype(getattr(mx, stored))
        values = module.weight
    else:
        nn.quantize(model, bits=stored[0], group_size=stored[1])
        module = model.layers[0]
        values = mx.dequantize(module.weight, module.scales, module.biases, stored[1], stored[0])
    values = np.array(values.astype(mx.float32), float)
    weights.hold(model)
    return module, values


@settings(max_examples=80)
@given(
    st.sampled_from(STORED),
    st.sampled_from([1, 2, 3, 5, 8, 9, 17, 48, 70, 200]),
    st.sampled_from([128, 384, 640, 1152]),
    st.sampled_from([4, 7, 50, 97, 300]),
    st.booleans(),
)
def test_products_and_their_gradients_match_float64(lanes, stored, rows, inputs, outputs, transposed):
    module, exact = held(nn.Linear(inputs, outputs), stored)
    assert weights.matrix_of(module)
    random = np.random.default_rng(0)
    x, g = (random.standard_normal((rows, width), np.float32) for width in (inputs, outputs))
    given_x, given_g = (mx.array(each.T.copy()).T if transposed else mx.array(each) for each in (x, g))
    [y], [back] = mx.vjp(module, [given_x], [given_g])
    np.testing.assert_allclose(y, x @ exact.T + np.array(module.bias), atol=3e-4)
    np.testing.assert_allclose(back, g @ exact, atol=3e-4)


@pytest.mark.parametrize("stored", STORED)
def test_an_embedding_looks_up_and_serves_as_the_head(lanes, stored):
    module, exact = held(nn.Embedding(30, 128), stored)
    rows = module(mx.array([[3, 29]]))
    assert rows.dtype == mx.float32
    np.testing.assert_allclose(rows[0], exact[[3, 29]], atol=1e-6)
    np.testing.assert_allclose(module.as_linear(rows)[0], exact[[3, 29]] @ exact.T, atol=3e-4)


@pytest.mark.parametrize("stored", ["bfloat16", "float16"])
def test_sixteen_bits_take_no_more_and_read_as_float32(lanes, stored):
    module, exact = held(nn.Linear(640, 8), stored)
    parameters = weights.Parameters(module)
    assert weights.matrix_of(module).nbytes <= 64 + 2 * exact.size
    assert {each.dtype for each in parameters.values()} == {mx.float32}
    assert np.array_equal(parameters.read("weight"), exact)
    # As a model's own code may read it.
    assert module.weight.dtype == getattr(mx, stored)
    assert np.array_equal(module.weight.astype(mx.float32), exact)


@pytest.mark.parametrize(("odd_share", "bits"), [(0, 12.2), (0.01, 13), (0.5, 16.1)])
def test_bfloat16_is_held_in_twelve_bits_where_it_can_be_and_loses_nothing(lanes, odd_share, bits):
    random = np.random.default_rng(0)
    values = random.standard_normal((101, 1152))
    odd = random.random(values.shape) < odd_share
    values[odd] *= 10.0 ** random.integers(-30, 30, odd.sum())
    values[7] = 0
    module = nn.Linear(1152, 101, bias=False)
    module.weight = mx.array(values).astype(mx.bfloat16)
    exact = np.array(module.weight.astype(mx.float32))
    weights.hold(module)
    matrix = weights.matrix_of(module)
    assert 8 * matrix.nbytes / exact.size < (16.1 if matrix.is_faster_rounded else bits)
    assert np.array_equal(matrix.rows(np.arange(101)), exact)
    # Each of these products picks weights out, so it is exact too.
    picks = mx.eye(1152)
    assert np.array_equal(module(picks), exact.T)
    assert np.array_equal(mx.concatenate([module(each) for each in mx.split(picks, 384)]), exact.T)
    assert np.array_equal(mx.vjp(module, [picks[:101]], [mx.eye(101)])[1][0], exact)


def test_a_weight_that_stands_in_is_used_and_has_a_gradient(lanes):
    module, _ = held(nn.Linear(64, 8, bias=False), "bfloat16")

    def total(weight):
        module.weight = weight
        return module(mx.ones((3, 64))).sum()

    value, gradient = mx.value_and_grad(total)(mx.ones((8, 64)))
    assert value == 3 * 8 * 64
    assert (gradient == 3).all()


@pytest.mark.parametrize(
    ("inputs", "outputs", "stored"), [(40, 8, "bfloat16"), (64, 1, "float16"), (64, 8, (6, 32))]
)
def test_what_the_kernels_cannot_read_is_left_to_mlx(inputs, outputs, stored):
    module, exact = held(nn.Linear(inputs, outputs, bias=False), stored)
    assert weights.matrix_of(module) is None
    np.testing.assert_allclose(module(mx.ones((2, inputs)))[0], exact.sum(axis=1), atol=1e-4)
