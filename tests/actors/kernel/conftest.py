import functools
import os
import sys
from pathlib import Path

import mlx.core as mx
import pytest
from aneforge._runtime import E5RT

from afterturn.actors.inference.model import cpu
from afterturn.actors.kernel.backends import open_backend
from afterturn.actors.kernel.checks import EXACT_MLX, check, is_apple_silicon
from afterturn.actors.kernel.workload import TYPICAL
from afterturn.schemas.config import KernelConfig
from tests.actors.kernel.simulated.mil_interpreter import Engine

os.environ |= EXACT_MLX


@pytest.fixture(autouse=True)
def _private_program_cache(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("ANEFORGE_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "aneforge"))


@pytest.fixture
def engine(monkeypatch):
    """A simulated M1 in this process."""
    engine = Engine()
    monkeypatch.setenv("ANEFORGE_TARGET", "h13")
    monkeypatch.setattr(E5RT, "compile", engine.compile)
    return engine


@pytest.fixture
def simulated_children(monkeypatch):
    """A simulated M1 in each process that is started from now on. Gives the environment that does it."""
    # Ray's workers need the path that they would have had. It leaves out the checkout's root.
    path = [str(Path(__file__).with_name("simulated"))]
    path += [entry for entry in sys.path if entry and Path(entry).resolve() != Path.cwd()]
    env = {"PYTHONPATH": os.pathsep.join(path), "ANEFORGE_TARGET": "h13"}
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    return env | {"ANEFORGE_CACHE_DIR": os.environ["ANEFORGE_CACHE_DIR"]}


@pytest.fixture
def ane(engine):
    return open_backend("ane", KernelConfig())


@pytest.fixture(params=["numpy", "mlx", "ane-simulated", "ane-hardware"])
def backend(request):
    if request.param == "ane-simulated":
        return request.getfixturevalue("ane")
    if request.param == "ane-hardware":
        if not is_apple_silicon():
            pytest.skip("the Neural Engine needs macOS on Apple silicon")
        return _hardware()
    if request.param == "mlx":  # other tests run with it off
        mx.enable_compile()
        request.addfinalizer(cpu.tune)
    return open_backend(request.param, KernelConfig())


@functools.cache
def _hardware_check():
    return check("ane", TYPICAL)


@functools.cache
def _hardware():
    """One for the whole run, since the compile budget is the process's."""
    found = _hardware_check()
    if found.problem and found.device is None:  # as in a virtual machine; wrong results are no excuse
        pytest.skip(f"the Neural Engine cannot be reached: {found.problem}")
    assert found.problem is None
    return open_backend("ane", KernelConfig())
