"""The kernels as apps call them."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import mlx.core as mx
import numpy as np
import pytest

from afterturn.pipeline import InvalidInput, LoraSite, lora_backward, lora_forward
from afterturn.pipeline.client import kernels
from tests.actors.kernel.cases import error, operands

X, G, A, B = (operands(sites=1, tokens=36)[name][0] for name in "xgab")


@pytest.fixture(autouse=True)
def _fresh_backends():
    yield
    kernels._opened.cache_clear()
    kernels._chooser.cache_clear()


@pytest.mark.parametrize(("name", "limit"), [("numpy", 1e-5), ("mlx", 1e-5), ("ane", 5e-3), ("auto", 5e-3)])
def test_they_agree_with_automatic_differentiation_from_any_thread(engine, simulated_children, name, limit):
    x, g = X.reshape(4, 9, -1), G.reshape(4, 9, -1)

    def forward(a, b):
        return 0.5 * (mx.array(x) @ a.T) @ b.T

    (added,), gradients = mx.vjp(forward, [mx.array(A), mx.array(B)], [mx.array(g)])
    assert error(lora_forward(x, A, B, scale=0.5, backend=name), np.array(added)) < limit
    with ThreadPoolExecutor(1) as other:
        found = other.submit(lora_backward, x, g, A, B, scale=0.5, backend=name).result()
    assert all(error(ours, np.array(theirs)) < limit for ours, theirs in zip(found, gradients, strict=True))


def test_lists_other_types_and_mlx_arrays_are_taken():
    assert lora_forward([1, 2], [[1, 1]], np.array([[2.0], [3.0]])).tolist() == [6, 9]
    np.testing.assert_array_equal(lora_forward(mx.array(X), mx.array(A), B), lora_forward(X, A, B))


def test_micro_steps_fit_a_target_and_leave_the_callers_arrays_alone():
    a, b, target = 0.1 * A[::-1], np.zeros_like(B), lora_forward(X, 0.1 * A, 0.1 * B)
    site = LoraSite(a, b, scale=2, learning_rate=3e-3)
    for _ in range(200):
        assert site.micro_step(X, site.forward(X) - target) > 0
    assert error(site.forward(X), target) < 0.1
    assert site.steps == 200
    assert not b.any()


def test_the_first_micro_step_moves_each_weight_by_the_learning_rate():
    site = LoraSite(A, B, learning_rate=0.25, weight_decay=0, clip_norm=0)
    site.micro_step(X, G)
    da, db = lora_backward(X, G, A, B)
    np.testing.assert_allclose(site.a, A - 0.25 * np.sign(da), atol=1e-5)
    np.testing.assert_allclose(site.b, B - 0.25 * np.sign(db), atol=1e-5)


def test_a_micro_step_that_is_not_finite_is_skipped():
    site = LoraSite(A, B)
    assert site.micro_step(X, G * np.nan) is None
    assert site.steps == 0
    np.testing.assert_array_equal(site.a, A)


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda: lora_forward(X, A.T, B), r"a must be \[rank, inputs\]"),
        (lambda: lora_forward(G, A, B), r"x must be \[\.\.\., 75\]"),
        (lambda: lora_forward("text", A, B), "real numbers"),
        (lambda: lora_forward(X * 1j, A, B), "real numbers"),
        (lambda: lora_forward(X, A, B, scale=np.nan), "scale"),
        (lambda: lora_forward(X, A, B, backend="cuda"), "backend"),
        (lambda: lora_backward(X, G[1:], A, B), "same tokens"),
        (lambda: LoraSite(A, B, lr=1.0), "lr: unknown key"),
    ],
)
def test_wrong_input_is_named(call, reason):
    with pytest.raises(InvalidInput, match=reason):
        call()


def test_numpy_needs_neither_ray_nor_mlx():
    code = """import sys
from afterturn.pipeline import lora_forward
assert lora_forward([1], [[2]], [[3]]) == 6
assert not {"ray", "mlx.core", "aneforge"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-P", "-c", code], check=True)
