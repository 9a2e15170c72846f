"""The Arm kernels, cross-compiled and emulated. On an Arm machine, the other tests run them directly."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import mlx.core as mx
import mlx.nn as nn
import numpy as np
import pytest

from afterturn.actors.inference.model.cpu import blas, weights
from tests.actors.inference.test_weights import STORED, held
from tests.reference import relative_error

COMPILER, EMULATOR = shutil.which("aarch64-linux-gnu-gcc"), shutil.which("qemu-aarch64")


@pytest.mark.skipif(
    not (COMPILER and EMULATOR and blas.library()), reason="apt install gcc-aarch64-linux-gnu qemu-user"
)
def test_neon_kernels_match_mlx(tmp_path):
    folder, runner = Path(weights.__file__).resolve().parent, tmp_path / "runner"
    sources = [Path(__file__).with_name("kernel_runner.c"), *folder.glob("*.c")]
    flags = ["-O3", "-std=gnu11", "-ffp-contract=fast", "-pthread", "-static", f"-I{folder}"]
    subprocess.run([COMPILER, *flags, *sources, "-o", runner, "-lm"], check=True)
    sent, expected = [], []
    for stored in STORED:
        module, exact = held(nn.Linear(640, 103), stored)
        start, size = weights.matrix_of(module).address, weights.matrix_of(module).nbytes
        for rows in (1, 5, 29):
            x = np.random.default_rng(rows).standard_normal((rows, 640), np.float32)
            sent += [np.array([rows, size // 4]).tobytes(), ctypes.string_at(start, size), x.tobytes()]
            row, gain = mx.array(x[0, :-1]), mx.array(x[0, 1:])
            expected += [x @ exact.T, x @ exact.T @ exact, x @ x.T @ x]
            expected += [mx.sigmoid(row), mx.softmax(row), mx.fast.rms_norm(row, gain, 1e-5)]
    done = subprocess.run([EMULATOR, runner], input=b"".join(sent), capture_output=True, check=True)
    assert done.stderr == b"NEON"
    results = np.split(
        np.frombuffer(done.stdout, np.float32), np.cumsum([each.size for each in expected])[:-1]
    )
    for found, wanted in zip(results, expected, strict=True):
        assert relative_error(found, np.ravel(wanted)) < 1e-5
