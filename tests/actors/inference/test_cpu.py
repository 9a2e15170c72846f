"""The tuned CPU path, and what it falls back to."""

import subprocess
import sys

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterturn.actors.inference.cpu import blas

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="a Mac keeps Accelerate and Metal")
sizes = st.sampled_from([1, 2, 3, 5, 8, 15, 16, 17, 33, 64, 100, 257, 600])


@given(sizes, sizes, sizes, st.booleans(), st.booleans())
def test_products_match_float64(rows, inner, columns, transpose_left, transpose_right):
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
from afterturn.actors.inference.cpu import blas
blas._load_kernels, blas.SYSTEM_OPENBLAS = lambda threads: None, ()
path = blas.prepare()
import mlx.core as mx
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
