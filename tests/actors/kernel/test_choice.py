"""Checking back ends in a child process, and choosing among them."""

import subprocess
import sys

import pytest

from afterturn.actors.kernel import checks, choice
from afterturn.actors.kernel.checks import check, is_apple_silicon
from afterturn.actors.kernel.choice import Chooser, decide
from afterturn.actors.kernel.workload import TYPICAL, Check, Workload
from afterturn.schemas.config import KernelConfig
from afterturn.schemas.errors import InvalidInput

SMALL = Workload.of([(75, 50)] * 9 + [(50, 75)], rank=3, tokens=300)


def timed(**milliseconds):
    return [
        Check(backend=name, device="x", error=0, seconds=each / 1000) for name, each in milliseconds.items()
    ]


@pytest.mark.parametrize(
    ("times", "winner", "verdict"),
    [
        ({"numpy": 3, "mlx": 2, "ane": 1}, "ane", "the fastest"),
        ({"numpy": 3, "mlx": 2, "ane": 9}, "mlx", "the fastest"),
        ({"numpy": 1, "mlx": 2}, "numpy", "the fastest"),
        ({"numpy": 1, "mlx": 0.95}, "numpy", "close to the fastest"),
    ],
)
def test_auto_takes_the_fastest_and_says_why(times, winner, verdict):
    chosen = decide(KernelConfig(), TYPICAL, timed(**times))
    assert chosen.backend == winner
    assert chosen.reason.startswith(verdict)
    assert all(f"{name}: {each} ms" in chosen.reason for name, each in times.items())


def test_auto_warns_only_of_what_should_have_worked():
    broken = [
        Check(backend="mlx", problem="it broke"),
        Check(backend="ane", problem="no Mac", expected=False),
    ]
    for others in (timed(numpy=5), []):
        chosen = decide(KernelConfig(), TYPICAL, [*others, *broken])
        assert chosen.backend == "numpy"
        assert "it broke" in chosen.reason and "no Mac" in chosen.reason
        assert chosen.warnings == ["The mlx kernel back end is not used: it broke"]


def test_a_step_that_no_budget_could_hold_is_not_begun():
    assert decide(KernelConfig(compile_budget=1), SMALL, timed(numpy=5, ane=1)).backend == "numpy"
    with pytest.raises(InvalidInput, match=r"needs 2 programs, and kernel\.compile_budget is 1"):
        decide(KernelConfig(backend="ane", compile_budget=1), SMALL, timed(ane=1))


def test_mlx_passes_with_no_compiler_and_stays_out_of_the_caller():
    code = """import sys
from afterturn.actors.kernel.workload import TYPICAL
from afterturn.actors.kernel.checks import check
found = check("mlx", TYPICAL)
assert found.problem is None and 0 < found.error < 1e-5 and found.seconds > 0, found
assert "mlx.core" not in sys.modules"""
    subprocess.run([sys.executable, "-P", "-c", code], env={"PATH": ""}, check=True)


def test_the_simulated_engine_passes(simulated_children):
    found = check("ane", SMALL)
    assert (found.problem, found.device) == (None, "Neural Engine (h13)")
    assert 1e-5 < found.error < 5e-3


@pytest.mark.parametrize(("fault", "reason"), [("crash", "its check crashed"), ("zeros", "wrong results")])
def test_a_faulty_engine_is_an_error_if_it_was_named(simulated_children, monkeypatch, fault, reason):
    monkeypatch.setenv("SIMULATED_FAULT", fault)
    with pytest.raises(InvalidInput, match=f'"ane", which cannot run: .*{reason}'):
        Chooser(KernelConfig(backend="ane")).choose(SMALL)


@pytest.mark.skipif(is_apple_silicon(), reason="this machine may have a Neural Engine")
def test_another_machine_is_told_what_it_lacks():
    with pytest.raises(InvalidInput, match="needs macOS on Apple silicon"):
        Chooser(KernelConfig(backend="ane")).choose(TYPICAL)


def test_a_check_that_hangs_is_ended(monkeypatch):
    monkeypatch.setattr(checks, "CHECK_SECONDS", 0.001)
    assert "took over" in check("mlx", SMALL).problem


def test_findings_outlive_the_process_and_a_failure_is_not_repeated(tmp_path, monkeypatch):
    asked = []

    def note(name, workload):
        asked.append(name)
        return Check(backend=name, problem="it crashed") if name == "ane" else timed(**{name: 1})[0]

    monkeypatch.setattr(choice, "check", note)
    lives = [Chooser(KernelConfig(), tmp_path) for _ in range(2)]
    first, second = ([chooser.choose(each) for each in (TYPICAL, SMALL)] for chooser in lives)
    assert first == second
    assert asked == ["numpy", "mlx", "ane", "numpy", "mlx"]

    for path in tmp_path.iterdir():
        path.write_text("{")
    assert Chooser(KernelConfig(), tmp_path).choose(TYPICAL) == first[0]
