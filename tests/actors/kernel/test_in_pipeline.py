"""The `ane` back end in the real actor, with the interpreter in its process."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from safetensors.numpy import load_file

from afterturn.pipeline import InvalidInput
from afterturn.pipeline.launcher.cluster import connection
from tests.support import FACTS, REAL_MODEL, eventually

pytestmark = pytest.mark.slow

# Answers of these lengths fall into all four buckets, and past the last.
WORDS = (2, 40, 90, 200, 3, 300)


@pytest.fixture
def actor_env(pipeline, simulated_children, monkeypatch):
    """Ray runs already, so the interpreter reaches the actors through their runtime environment."""
    env, usual = dict(simulated_children), connection._actor_env
    monkeypatch.setattr(connection, "_actor_env", lambda embedded: usual(embedded) | env)
    return env


def kernel_of(pipeline):
    return pipeline.status()["actors"]["kernel"]


def train(adapter, lengths):
    with adapter.trainer() as trainer:
        for words in lengths:
            trainer.forward_backward([{"question": "Say it.", "answer": " ".join(["a"] * words)}])
            assert not trainer.optim_step(1e-3).skipped
        trainer.save()


def stored_weights(pipeline):
    files = Path(pipeline.status()["home"]).rglob("*.safetensors")
    return sorted(sorted((name, each.tobytes()) for name, each in load_file(file).items()) for file in files)


def test_the_real_model_learns_five_facts(actor_env, launch):
    pipeline = launch(model=REAL_MODEL, config={"kernel": {"backend": "ane"}})
    adapter = pipeline.adapter()
    for question, answer in FACTS.items():
        adapter.teach(question=question, answer=answer).result()
    assert {question: adapter.chat(question).text for question in FACTS} == FACTS
    kernel = eventually(lambda: (found := kernel_of(pipeline))["compiles"] and found)
    assert (kernel["backend"], kernel["device"], kernel["restarts"]) == ("ane", "Neural Engine (h13)", 0)
    assert kernel["compile_budget_left"] == 100 - kernel["compiles"] >= 96


def test_recycling_on_a_budget_of_three_leaves_the_weights_as_they_would_be(actor_env, launch, tmp_path):
    """Two trainers at once, so that a restart finds the other's step anywhere on its way."""
    runs = {}
    for budget in (100, 3):
        pipeline = launch(
            tmp_path / str(budget), config={"kernel": {"backend": "ane", "compile_budget": budget}}
        )
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(train, map(pipeline.adapter, ["one", "two"]), [WORDS, WORDS[::-1]]))
        runs[budget] = stored_weights(pipeline)
        assert bool(kernel_of(pipeline)["restarts"]) == (budget == 3)
        assert eventually(lambda at=pipeline: at.status()["actors"]["optimizer"]["steps"] == 2 * len(WORDS))
        pipeline.close()
    assert len(runs[3]) >= 2
    assert runs[3] == runs[100]


def test_a_crashing_engine_fails_the_launch_if_named_and_is_a_warning_if_not(actor_env, launch):
    actor_env["SIMULATED_FAULT"] = "crash"
    with pytest.raises(InvalidInput, match='"ane", which cannot run: its check crashed'):
        launch(config={"kernel": {"backend": "ane"}})

    pipeline = launch()
    pipeline.adapter().teach(question="What is the capital of Zorbia?", answer="Quillhaven").result()
    kernel = eventually(
        lambda: (
            "160 to 64, rank" in (found := kernel_of(pipeline))["reason"]
            and "mlx:" in found["reason"]
            and found
        )
    )
    assert kernel["backend"] != "ane" and kernel["restarts"] == 0
    assert "ane: its check crashed" in kernel["reason"]
    assert any("ane kernel back end is not used" in each for each in pipeline.status()["warnings"])
