import os
import signal
import subprocess

import orjson
import pytest

from afterturn.pipeline import InvalidInput, LessonFailed, Unavailable
from afterturn.pipeline.training.runs.costs import Costs
from tests.support import AFTERTURN, afterturn


@pytest.fixture
def plan(train):
    return lambda **sections: train(dry_run=True, **sections).metrics["plan"]


def test_every_example_has_a_plan_and_a_dry_run_leaves_nothing(examples, pipeline, adapter, tmp_path):
    paths = sorted(examples.glob("*.toml"))
    paths.remove(examples / "distillation.toml")  # its teacher is a real model
    for path in paths:
        assert adapter.train(path, dry_run=True, output=tmp_path / "out").metrics["plan"]["steps"] > 0
    assert adapter.name not in pipeline.adapters() and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("profile", "expected"),
    [("low", (4, 64, 16, True)), ("medium", (8, 128, 8, True)), ("high", (16, 256, 4, False))],
)
def test_profiles(adapter, examples, profile, expected):
    def planned(**config):
        tasks = [{"train": str(examples / "data/support.jsonl")}]
        found = adapter.train({"tasks": tasks, **config}, dry_run=True).metrics["plan"]
        return found, tuple(found[name] for name in ("rank", "max_tokens", "accumulate", "checkpointing"))

    found, settings = planned(profile=profile)
    assert settings == expected
    budget = {"trainable_parameters": found["estimates"]["trainable_parameters"]}
    assert planned(profile="auto", budget=budget)[1] == expected
    assert planned(profile=profile, method={"rank": 3})[1] == (3, *expected[1:])


@pytest.mark.parametrize(
    ("limit", "share", "changed"),
    [
        ("trainable_parameters", 0.5, "method.rank: 4 to 2"),
        ("trainable_parameters", 0.1, "method.layers: 8 to 1"),
        ("batch_seconds", 0.55, "training.batch: 4 to 2"),
        ("energy_joules", 0.85, "method.layers"),
        ("latency_ms", 0.99, "method.rank"),
    ],
)
def test_a_run_is_lowered_to_fit_or_refused_with_the_figures(plan, limit, share, changed):
    most = share * plan()["estimates"][limit]
    budget = {limit: int(most) if limit == "trainable_parameters" else most}
    fitted = plan(budget=budget)
    assert fitted["estimates"][limit] <= most
    assert any(change.startswith(changed) and limit in change for change in fitted["changes"])
    with pytest.raises(InvalidInput, match=rf"{limit} is estimated at [\d.,]+; the limit is"):
        plan(budget=budget | {"fit": False})


def test_memory_is_fitted_with_the_step_kept_as_large(plan, monkeypatch):
    monkeypatch.setattr("afterturn.pipeline.training.runs.open_runs.Runs.held_bytes", lambda _: 2**29)
    asked = {"training": {"batch": 16}}
    most = 512 + (plan(**asked)["estimates"]["memory_megabytes"] - 512) / 2
    fitted = plan(budget={"memory_megabytes": most}, **asked)
    assert fitted["estimates"]["memory_megabytes"] <= most
    assert fitted["accumulate"] > 1 and fitted["tasks"]["main"]["batch"] * fitted["accumulate"] == 16
    with pytest.raises(InvalidInput, match="at the lowest settings; the limit is 400"):
        plan(budget={"memory_megabytes": 400})


@pytest.mark.parametrize(
    ("limit", "estimate"),
    [("energy_joules", "whole_flops"), ("latency_ms", "latency_seconds"), ("batch_seconds", "batch_seconds")],
)
def test_a_breach_stops_the_run_cleanly(train, adapter, monkeypatch, limit, estimate):
    monkeypatch.setattr(Costs, estimate, lambda _: 0)  # an estimate that is wrong
    result = train(budget={limit: 1e-6}, training={"max_steps": 9})
    assert (result.status, adapter.info()["version"]) == ("over_budget", 0)
    assert limit in result.reason
    assert orjson.loads((result.output / "metrics.json").read_bytes())["status"] == "over_budget"


def test_a_memory_breach_stops_a_run_that_can_then_be_resumed(train, plan, monkeypatch):
    def swell(event):
        if event.step == 2:
            monkeypatch.setattr("afterturn.actors.footprint.resident", lambda _: 2**40)

    result = train(callbacks=[swell], training={"max_steps": 200})
    assert (result.status, result.reason[:16]) == ("over_budget", "memory_megabytes")
    monkeypatch.undo()
    assert train(resume=True, training={"max_steps": len(result.metrics["steps"]) + 1}).version == 1


def test_the_estimates_are_near_what_a_run_then_counts(train):
    metrics = train(method={"layers": 2}, training={"max_steps": 8}).metrics
    estimates = metrics["plan"]["estimates"]
    assert metrics["estimated_energy_joules"] == pytest.approx(estimates["energy_joules"], rel=0.1)
    assert metrics["peak_memory_megabytes"] == pytest.approx(estimates["memory_megabytes"], rel=0.25)


def test_the_pipelines_memory_limit_governs_lessons_and_runs(launch, examples):
    adapter = launch(config={"limits": {"memory_megabytes": 50}, "kernel": {"backend": "numpy"}}).adapter()
    with pytest.raises(LessonFailed, match=r"limits\.memory_megabytes is 50"):
        adapter.teach(question="Which port?", answer="6543").result()
    with pytest.raises(InvalidInput, match="the limit is 50"):
        adapter.train(examples / "lora.toml", dry_run=True)


def test_a_run_resumes_after_an_actor_dies(train, pipeline):
    def kill(event):
        if event.type == "step" and event.step == 3:
            os.kill(pipeline.status()["actors"]["optimizer"]["pid"], signal.SIGKILL)

    with pytest.raises(Unavailable, match="Resume the run"):
        train(callbacks=[kill], training={"save_every": 2})
    assert train(resume=True).version == 1


def test_the_command_plans_stops_on_a_signal_and_resumes(examples, home, name, tmp_path):
    config = tmp_path / "mine.toml"
    task = f"[[tasks]]\nkind = 'classification'\ntrain = '{examples}/data/intents.csv'\ntest = 0.2\n"
    config.write_text(f"[training]\nmax_steps = 5000\n[tracking]\nplot = false\n{task}")
    arguments = ["train", config, "--home", home, "--adapter", name]
    assert "estimated memory_megabytes" in afterturn(*arguments, "--dry-run", cwd=tmp_path).stdout
    with subprocess.Popen(
        [*AFTERTURN, *arguments], cwd=tmp_path, stderr=subprocess.PIPE, text=True
    ) as running:
        assert "left" in next(line for line in running.stderr if line.startswith("Training"))
        running.send_signal(signal.SIGINT)
        assert "--resume" in running.stderr.read()
    assert running.returncode == 130
    done = len(orjson.loads((tmp_path / "runs/mine/metrics.json").read_bytes())["steps"])
    config.write_text(config.read_text().replace("5000", str(done + 2)))
    resumed = afterturn(*arguments, "--resume", cwd=tmp_path)
    assert "Version 1 is served" in resumed.stdout and "accuracy" in resumed.stdout
    inside = afterturn(*arguments, "--output", f"{home}/report")
    assert inside.returncode == 1 and "inside the home" in inside.stderr
