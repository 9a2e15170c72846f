"""Whole runs through the real actors, on the tiny model."""

import shutil
import tomllib
from pathlib import Path

import numpy as np
import orjson
import pytest

from afterturn.actors.checkpoint import blocks
from afterturn.pipeline import Conflict, InvalidInput, NotFound
from tests.reference import relative_error


@pytest.fixture
def weights(pipeline, home):
    def served(adapter):
        block = pipeline.adapter(adapter).info()["origin"]["block"]
        return blocks.decode(next(Path(home).rglob(f"blocks/{block}.*")).read_bytes()).weights

    return served


def losses(result):
    return [step["loss"] for step in result.metrics["steps"]]


def stop_at(step):
    return [lambda event: event.type == "step" and event.step == step]


@pytest.mark.parametrize("method", ["lora", "bottleneck", "prefix", "full"])
def test_each_method_lowers_held_out_loss_and_is_served_and_rolled_back(
    method, examples, pipeline, adapter, tmp_path
):
    config = tomllib.loads((examples / f"{method}.toml").read_text())
    config["tasks"][0]["train"] = str(examples / "data/support.jsonl")
    config["training"] |= {"max_steps": 8, "batch": 4, "accumulate": 1}
    config |= {"evaluation": {"serve": "last", "reply_tokens": 8}, "tracking": {"plot": False}}
    base = pipeline.adapter("base")
    before = base.chat("How do I pin a note?").text
    result = adapter.train(config, output=tmp_path)
    first, *_, last = result.metrics["validations"]
    assert (result.status, result.version, adapter.versions()[-1].cause) == ("finished", 1, "train")
    assert last["loss"] < first["loss"] - 0.3

    sample = result.metrics["test"]["tasks"]["main"]["samples"][0]
    assert adapter.chat(sample["prompt"], max_tokens=8, learn=False).text == sample["reply"]
    assert base.chat("How do I pin a note?").text == before != adapter.chat("How do I pin a note?").text
    adapter.teach(question="What is the capital of Zorbia?", answer="Quillhaven").result()
    assert adapter.chat("What is the capital of Zorbia?").text == "Quillhaven"
    adapter.rollback(0)
    assert adapter.chat("How do I pin a note?").text == before


def test_accumulating_four_of_two_equals_a_batch_of_eight(train, weights, name):
    # SGD, because Adam would hide a gradient of the wrong size.
    sgd = {"kind": "sgd", "learning_rate": 0.05, "clip_norm": 0.0}
    whole = train(f"{name}a", optimizer=sgd, training={"batch": 8})
    parts = train(f"{name}b", optimizer=sgd, training={"batch": 2, "accumulate": 4})
    assert losses(parts) == pytest.approx(losses(whole), rel=1e-5)
    assert losses(whole)[-1] < losses(whole)[0] - 0.1
    assert relative_error(weights(f"{name}b"), weights(f"{name}a")) < 1e-5


def test_a_resumed_run_equals_an_unbroken_one(train, weights, adapter, name, examples):
    tasks = [
        {"train": str(examples / "data/support.jsonl"), "train_rows": 10},
        {"name": "intents", "kind": "classification", "train": str(examples / "data/intents.csv")},
    ]
    settings = {"tasks": tasks, "method": {"dropout": 0.1, "layers": 2}, "training": {"max_steps": 7}}
    settings["evaluation"] = {"every": 2}
    unbroken = train(f"{name}a", **settings)
    with pytest.raises(NotFound, match="no checkpoint"):
        train(resume=True, **settings)
    stopped = train(callbacks=stop_at(3), **settings)
    assert (stopped.status, stopped.version, adapter.info()["version"]) == ("interrupted", None, 0)

    def crash(event):
        if event.type == "step" and event.step == 5:
            raise RuntimeError("as if killed, one step after a checkpoint")

    with pytest.raises(RuntimeError):
        train(resume=True, callbacks=[crash], **settings)
    with pytest.raises(Conflict, match="other data"):
        train(resume=True, seed=1, **settings)
    resumed = train(resume=True, **settings)
    assert losses(resumed) == pytest.approx(losses(unbroken), rel=1e-5)
    assert [each["step"] for each in resumed.metrics["validations"]] == [0, 2, 4, 6, 7]
    assert relative_error(weights(name), weights(f"{name}a")) < 1e-4
    assert adapter.versions()[-1].steps == resumed.metrics["served_step"]


def test_early_stopping_serves_the_best_and_can_serve_the_last(train, examples, weights, name, tmp_path):
    # What it is validated on contradicts what it is trained on, so it only gets worse.
    for split, labels in (("train", "ab"), ("validation", "ba")):
        (tmp_path / f"{split}.csv").write_text(f"text,label\nred dog,{labels[0]}\nWhich port?,{labels[1]}\n")
    files = {split: str(tmp_path / f"{split}.csv") for split in ("train", "validation")}
    tasks = [{"kind": "classification", **files, "test": files["validation"]}]
    settings = {"tasks": tasks, "training": {"max_steps": 50}}
    result = train(evaluation={"patience": 2}, **settings)
    scored = {each["step"]: each["loss"] for each in result.metrics["validations"]}
    assert (result.status, list(scored), result.metrics["served_step"]) == ("stopped_early", [0, 1, 2, 3], 1)
    assert result.metrics["test"]["loss"] == pytest.approx(scored[1], rel=1e-5)
    last = train(resume=True, evaluation={"patience": 2, "serve": "last"}, **settings)
    assert (last.version, last.metrics["test"]["loss"]) == (2, pytest.approx(scored[3], rel=1e-5))


def test_a_gain_under_the_minimum_does_not_count(train):
    result = train(training={"max_steps": 9}, evaluation={"every": 1, "patience": 2, "min_gain": 50.0})
    assert (len(losses(result)), result.metrics["served_step"]) == (3, 3)


def test_several_tasks_share_an_adapter_whose_heads_are_served(examples, adapter, http, tmp_path):
    result = adapter.train(examples / "tasks.toml", output=tmp_path)
    metrics = orjson.loads((tmp_path / "metrics.json").read_bytes())
    assert metrics == orjson.loads(orjson.dumps(result.metrics))
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    first, last, test = metrics["steps"][0], metrics["steps"][-1], metrics["test"]["tasks"]
    shares = {"intents": 1, "moods": 2, "resolved": 0.5, "incidents": 1}
    assert last["loss"] == pytest.approx(
        sum(shares[task] * last["task_losses"][task] for task in shares) / 4.5
    )
    assert all(last["task_losses"][task] < first["task_losses"][task] for task in shares)
    assert {"rouge1", "rouge2", "rougeL", "bleu", "perplexity", "latency_ms"} <= set(test["incidents"])
    assert test["incidents"]["loss"] < metrics["baseline"]["tasks"]["incidents"]["loss"]

    rows = [line.rsplit(",", 1) for line in (examples / "data/intents.csv").read_text().splitlines()[1:]]
    route = f"/v1/adapters/{adapter.name}/classify"
    found = http.post(route, json={"task": "intents", "texts": [text for text, _ in rows]}).json()["results"]
    assert np.mean([each["labels"] == [label] for each, (_, label) in zip(found, rows, strict=True)]) > 0.6
    assert adapter.classify(rows[5][0], task="intents").scores == pytest.approx(found[5]["scores"], abs=1e-4)
    moods = adapter.classify("Thanks, but please be quick", task="moods")
    assert set(moods.labels) == {label for label, score in moods.scores.items() if score >= 0.4}
    asked = [adapter.classify("Yes", task="resolved", context=[each]) for each in ("Is it broken?", "Fixed?")]
    assert asked[0].scores != asked[1].scores
    with pytest.raises(InvalidInput, match="intents, moods, resolved"):
        adapter.classify("Hello")
    assert [http.post(route, json=body).status_code for body in ({}, {"text": "a", "task": "x"})] == [
        400,
        404,
    ]
    adapter.rollback(0)
    with pytest.raises(NotFound, match="no classifier"):
        adapter.classify("Hello", task="intents")


def test_a_student_ends_nearer_its_teacher_than_with_plain_tuning(train, tiny_model, name):
    def divergence(alpha):
        teacher = {"model": str(tiny_model("qwen3")), "alpha": alpha, "temperature": 1.0}
        return train(teacher=teacher, training={"max_steps": 8}).metrics["test"]["tasks"]["main"]["kl"]

    assert divergence(1.0) < 0.9 * divergence(0.0)


def test_a_teacher_with_another_vocabulary_is_refused(train, tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model("qwen3"), tmp_path / "teacher")
    tokenizer = orjson.loads((folder / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary["a"], vocabulary["b"] = vocabulary["b"], vocabulary["a"]
    (folder / "tokenizer.json").write_bytes(orjson.dumps(tokenizer))
    with pytest.raises(InvalidInput, match="another vocabulary"):
        train(teacher={"model": str(folder)}, dry_run=True)


def test_lessons_go_on_beside_a_run_and_a_second_run_is_refused(train, adapter):
    def meddle(event):
        if event.type == "step" and event.step == 2:
            adapter.teach(question="Which port does the staging database use?", answer="6543").result()
            with pytest.raises(Conflict, match="another run"):
                train()

    assert train(callbacks=[meddle]).version == 2
    adapter.wait()
    assert adapter.chat("Which port does the staging database use?").text == "6543"


def test_a_run_that_diverges_serves_nothing_and_a_purge_erases_its_checkpoints(train, adapter):
    settings = {"optimizer": {"learning_rate": 1e30}, "training": {"max_steps": 20}}
    result = train(**settings)
    assert (result.status, adapter.info()["version"]) == ("diverged", 0)
    adapter.reset(purge=True)
    with pytest.raises(NotFound):
        train(resume=True, **settings)


def test_mlflow_gets_the_run_in_a_local_store(train, tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY", raising=False)  # DO_NOT_TRACK still holds it off
    train(tracking={"mlflow": True}, callbacks=stop_at(2))
    result = train(tracking={"mlflow": True}, resume=True)
    from mlflow import MlflowClient
    from mlflow.environment_variables import MLFLOW_DISABLE_TELEMETRY

    client, run = MlflowClient(f"sqlite:///{tmp_path}/runs/mlflow.db"), result.metrics["mlflow_run"]
    assert [each.value for each in client.get_metric_history(run, "train.loss")] == losses(result)
    assert (client.get_run(run).info.status, client.get_run(run).data.params["method.rank"]) == (
        "FINISHED",
        "4",
    )
    assert [each.path for each in client.list_artifacts(run)] == ["metrics.json"]
    assert MLFLOW_DISABLE_TELEMETRY.get()
