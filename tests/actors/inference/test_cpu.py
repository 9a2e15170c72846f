"""The tuned CPU path, and what it falls back to."""

import subprocess
import sys
from functools import partial

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterturn.actors.inference.model.cpu import blas, exponentials

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="a Mac keeps Accelerate and Metal")
sizes = st.sampled_from([1, 2, 3, 5, 8, 15, 16, 17, 33, 64, 100, 257, 600])


@given(sizes, sizes, sizes, st.booleans(), st.booleans())
def test_products_match_float64(lanes, rows, inner, columns, transpose_left, transpose_right):
    random = np.random.default_rng(0)
    left, right, extra = (
        random.standard_normal(shape, np.float32)
        for shape in ((rows, inner), (inner, columns), (rows, columns))
    )

    def laid_out(values, transposed):
        return mx.array(values.T.copy()).T if transposed else mx.array(values)

    a, b, exact = laid_out(left, transpose_left), laid_out(right, transpose_right), left.astype(float) @ right
    np.testing.assert_allclose(a @ b, exact, atol=1e-3)
    np.testing.assert_allclose(
        mx.addmm(mx.array(extra), a, b, alpha=2, beta=0.5), 2 * exact + extra / 2, atol=1e-3
    )


def test_with_no_fast_blas_it_runs_and_names_the_cure():
    source = """
from afterturn.actors.inference.model.cpu import blas
blas._load_kernels, blas.SYSTEM_OPENBLAS = lambda threads: None, ()
path = blas.prepare()
import mlx.core as mx
from afterturn.actors.inference.model.cpu import exponentials
assert not exponentials.install()
print(path.fast, (mx.ones((2, 3)) @ mx.ones((3, 2))).sum().item(), path.warning)
"""
    printed = subprocess.run(
        [sys.executable, "-P", "-c", source], capture_output=True, text=True, check=True
    ).stdout
    assert printed.startswith("False 12.0")
    assert "C compiler" in printed
    assert "libopenblas0" in printed


def test_threads_follow_a_containers_quota(tmp_path):
    (tmp_path / "cpu.max").write_text("50000 100000")
    assert blas.default_threads(tmp_path / "cpu.max") == 1


def agree(ours, stock, arrays):
    weights = mx.random.normal(stock(*arrays).shape, key=mx.random.key(1))
    found, expected = (mx.vjp(function, arrays, [weights]) for function in (ours, stock))
    for one, other in zip([*found[0], *found[1]], [*expected[0], *expected[1]], strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-4, atol=2e-5)


def test_the_vector_sigmoid_and_its_gradient_equal_mlxs(lanes):
    x = mx.concatenate([mx.linspace(-120, 120, 4999), mx.array([0, -mx.inf, mx.inf, mx.nan])])
    agree(exponentials.sigmoid, exponentials.stock_sigmoid, [x])


@pytest.mark.parametrize("mask", [None, "causal", "where", "added"])
@pytest.mark.parametrize(("queries", "keys"), [(1, 1), (1, 37), (5, 16), (33, 33), (70, 300)])
def test_vector_attention_and_its_gradients_equal_mlxs(lanes, mask, queries, keys):
    random = np.random.default_rng(0)
    shapes = [(2, 6, queries, 16), (2, 2, keys, 16), (2, 2, keys, 24), (2, 1, queries, keys)]
    *arrays, noise = (mx.array(random.standard_normal(shape, np.float32)) for shape in shapes)
    options = {"scale": 0.4, "mask": {"where": noise > -1, "added": noise}.get(mask, mask)}
    agree(
        partial(exponentials.attention, **options), partial(exponentials.stock_attention, **options), arrays
    )
