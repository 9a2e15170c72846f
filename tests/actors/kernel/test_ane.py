"""Each measure of the `ane` back end is needed: without it the simulated hardware gives a wrong answer."""

import numpy as np
import pytest

from afterturn.actors.kernel.backends import half, open_backend
from afterturn.actors.kernel.backends.programs import BudgetSpent
from afterturn.schemas.config import KernelConfig
from afterturn.schemas.errors import AfterturnError
from tests.actors.kernel.cases import assert_conforms, errors, operands
from tests.actors.kernel.simulated import mil_interpreter


def gradients(backend, **sizes):
    case = operands(**sizes)
    return backend.gradients(*(case[name] for name in "xgab"))


def test_without_scaling_small_gradients_are_lost(ane, monkeypatch):
    case = operands(g=1e-4, b=1e-4)
    assert_conforms(ane, case)
    monkeypatch.setattr(half, "run_scaled", lambda program, kernels, tiles, filled: program.run(tiles))
    assert errors(ane, case)["da"] > 0.5


def test_without_levelling_one_token_flushes_the_rest(ane, monkeypatch):
    case = operands(x=1e-3)
    case["x"][:, 0] *= 1e6
    case["g"][:, 0] = 0
    monkeypatch.setattr(half, "level_tokens", lambda tile: np.float32(1))
    assert errors(ane, case)["da"] > 0.5


def test_without_padding_the_zeros_are_noticed(ane, engine):
    ane.alignment = 1
    with pytest.raises(AfterturnError, match=r"wrong results.*error 1\.0e\+00"):
        gradients(ane)
    assert (engine.loaded, len(ane.programs), ane.programs.compiles) == (0, 0, 1)


def test_without_splitting_a_wide_site_is_refused_before_it_is_compiled(ane, engine):
    ane.max_width = 65_536
    with pytest.raises(AfterturnError, match="cannot run"):
        gradients(ane, sites=1, inputs=18_944)
    assert engine.compiles == 0


def test_a_later_chip_splits_later(engine, monkeypatch):
    monkeypatch.setenv("ANEFORGE_TARGET", "h16")
    with pytest.raises(RuntimeError, match="over the limit"):  # the simulated chip is still an M1
        gradients(open_backend("ane", KernelConfig()), sites=1, inputs=18_944)
    monkeypatch.setattr(mil_interpreter, "MAX_DIMENSION", 65_536)
    assert_conforms(open_backend("ane", KernelConfig()), operands(sites=1, inputs=18_944))


def test_an_overflow_is_retried_lower_on_the_same_program(ane, engine):
    case = operands(sites=2, tokens=256, inputs=64, outputs=4096)
    assert_conforms(ane, case)
    compiles, overflows = engine.compiles, engine.overflows
    for values in case.values():
        values[0] = 0.99
    assert_conforms(ane, case)
    assert engine.overflows > overflows
    assert engine.compiles == compiles


def test_a_device_that_always_overflows_is_an_error_and_no_loop(ane, monkeypatch):
    gradients(ane)
    monkeypatch.setattr(mil_interpreter, "OVERFLOW", 0)
    with pytest.raises(AfterturnError, match="overflow"):
        gradients(ane)


def test_values_that_are_not_finite_cause_no_retry(ane, engine):
    gradients(ane)
    before = engine.dispatches
    assert np.isnan(gradients(ane, g=np.nan)[0]).all()
    assert engine.dispatches == before + 1


def test_the_least_recently_used_program_is_released(engine):
    backend = open_backend("ane", KernelConfig(loaded_programs=2))
    for tokens in (20, 50, 20, 100, 20):
        gradients(backend, tokens=tokens)
    assert (engine.compiles, engine.loaded) == (3, 2)
    gradients(backend, tokens=50)
    assert (engine.compiles, engine.loaded) == (4, 2)


def test_a_spent_budget_compiles_no_more_and_still_runs_what_it_has(engine):
    backend = open_backend("ane", KernelConfig(compile_budget=1))
    first = gradients(backend, tokens=20)
    with pytest.raises(BudgetSpent):
        gradients(backend, tokens=50)
    np.testing.assert_array_equal(gradients(backend, tokens=20)[0], first[0])
    assert engine.compiles == 1
