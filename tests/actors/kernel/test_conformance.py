"""One suite for every back end, and for the real Neural Engine where there is one."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.actors.kernel.cases import LIMITS, assert_conforms, computed, error, exact, operands

# Sites, tokens, inputs, outputs, rank.
SHAPES = [
    (1, 1, 1, 1, 1),
    (3, 1, 33, 31, 7),
    (2, 32, 64, 32, 32),
    (1, 33, 97, 129, 33),
    (4, 131, 1536, 576, 4),
    (2, 256, 40, 24, 5),
    (2, 257, 40, 24, 5),
    (1, 1031, 75, 50, 65),
    (11, 9, 75, 50, 3),
    (1, 21, 18_944, 70, 3),
    (1, 21, 70, 18_944, 3),
]
magnitude = st.floats(-7, 3).map(lambda power: 10**power)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_odd_shapes(backend, shape):
    assert_conforms(backend, operands(*shape))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(magnitudes=st.fixed_dictionaries(dict.fromkeys("xghab", magnitude)), tokens=st.integers(1, 600))
def test_any_mix_of_magnitudes_and_lengths(backend, magnitudes, tokens):
    assert_conforms(backend, operands(tokens=tokens, **magnitudes))


@pytest.mark.parametrize("size", [1e-7, 1e3])
def test_every_operand_at_one_extreme(backend, size):
    assert_conforms(backend, operands(**dict.fromkeys("xghab", size)))


def test_sites_of_one_batch_differ_by_ten_orders(backend):
    spread = np.array([1e-7, 1e3])[:, None, None]
    assert_conforms(backend, operands(x=spread, g=spread[::-1], h=spread, a=spread, b=spread))


def test_a_huge_first_token_does_not_drown_the_others(backend):
    case = operands(x=1e-3)
    case["x"][:, 0] *= 1e6
    case["g"][:, 0] = 0
    assert_conforms(backend, case)
    rest = computed(backend, case)["down"][:, 1:]
    assert error(rest, exact(case)["down"][:, 1:]) <= LIMITS[type(backend).__name__]


def test_operands_that_all_agree_in_sign(backend):
    case = operands(sites=1, tokens=256, inputs=1536, outputs=576)
    assert_conforms(backend, {name: np.abs(values) for name, values in case.items()})


@pytest.mark.parametrize("zero", "bgx")
def test_a_zero_operand_gives_exact_zeros(backend, zero):
    case = operands(**{zero: 0})
    assert_conforms(backend, case)
    assert not computed(backend, case)["da"].any()


def test_no_tokens_give_zero_gradients(backend):
    found = computed(backend, operands(tokens=0))
    assert found["down"].shape == (2, 0, 3)
    assert found["da"].shape == (2, 3, 75)
    assert not found["da"].any() and not found["db"].any()


def test_each_gradient_alone(backend):
    case = operands(g=1e-4, b=1e-4)
    wanted, limit = exact(case), LIMITS[type(backend).__name__]
    assert error(backend.gradient_a(case["x"], case["g"], case["b"]), wanted["da"]) <= limit
    assert error(backend.gradient_b(case["x"], case["g"], case["a"]), wanted["db"]) <= limit


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(("name", "spoiled"), {"x": "da db", "g": "da db", "a": "db", "b": "da"}.items())
def test_what_is_not_finite_stays_so_and_spares_the_other_site(backend, name, spoiled, bad):
    case = operands()
    wanted = exact(case)
    case[name][0, 1, 2] = bad
    found = computed(backend, case)
    for gradient in ("da", "db"):
        assert np.isfinite(found[gradient][0]).all() != (gradient in spoiled.split())
        assert error(found[gradient][1], wanted[gradient][1]) <= LIMITS[type(backend).__name__]


def test_a_result_beyond_float32_is_not_finite(backend):
    assert not np.isfinite(computed(backend, operands(x=1e30, g=1e30))["da"]).any()


def test_strided_and_read_only_operands_are_left_as_they_are(backend):
    case = {name: np.asfortranarray(values) for name, values in operands(g=1e-5).items()}
    for values in case.values():
        values.flags.writeable = False
    assert_conforms(backend, case)


def test_operands_that_do_not_fit_are_refused(backend):
    with pytest.raises(ValueError, match="sizes"):
        backend.down(operands()["x"], operands(inputs=74)["a"])
