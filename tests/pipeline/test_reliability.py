"""Actors die, hang and meet bad numbers, and nothing that was acknowledged is lost."""

import os
import signal

import pytest

from afterturn.pipeline import Conflict, LessonFailed, Unavailable
from tests.support import FACTS, as_lessons, eventually

QUESTION, ANSWER = next(iter(FACTS.items()))
# The tiny model cannot be this sure, so training goes on until something ends it.
ENDLESS = {"learning": {"confidence": 1 - 1e-12, "max_steps": 10**6}, "optimizer": {"learning_rate": 1e-6}}


def actor(pipeline, name):
    return pipeline.status()["actors"][name]


def test_a_call_during_a_restart_waits_for_it(pipeline, adapter):
    adapter.teach(question=QUESTION, answer=ANSWER).result()
    before = actor(pipeline, "inference")
    os.kill(before["pid"], signal.SIGKILL)
    assert adapter.chat(QUESTION).text == ANSWER
    assert actor(pipeline, "inference")["restarts"] == before["restarts"] + 1


def test_a_reply_that_is_cut_off_ends_in_a_retryable_error(launch):
    pipeline = launch()
    never_ends = {"max_tokens": 2000, "logit_bias": {0: -100, 2: -100}}
    with pipeline.adapter().stream("Hello", **never_ends) as stream, pytest.raises(Unavailable) as caught:
        os.kill(actor(pipeline, "inference")["pid"], signal.SIGKILL)
        stream.result()
    assert caught.value.retryable


def test_a_hung_actor_is_replaced(pipeline, adapter):
    hung = actor(pipeline, "checkpoint")["pid"]
    os.kill(hung, signal.SIGSTOP)
    adapter.teach(question=QUESTION, answer=ANSWER).result()
    assert actor(pipeline, "checkpoint")["pid"] != hung
    assert adapter.chat(QUESTION).text == ANSWER


def test_a_lesson_that_keeps_crashing_an_actor_fails(launch):
    pipeline = launch(config=ENDLESS)
    teaching, killed = pipeline.adapter().teach(question=QUESTION, answer=ANSWER), set()
    while not teaching.done():
        optimizer = actor(pipeline, "optimizer")
        if optimizer.get("steps") and optimizer["pid"] not in killed:
            killed.add(optimizer["pid"])
            os.kill(optimizer["pid"], signal.SIGKILL)
    with pytest.raises(LessonFailed, match="optimizer actor crashed"):
        teaching.result()
    assert not pipeline.status()["training"]


def test_steps_that_are_not_finite_fail_the_lesson_and_keep_the_last_version(launch):
    pipeline = launch()
    adapter = pipeline.adapter()
    adapter.teach(question=QUESTION, answer=ANSWER).result()
    pipeline.set_learning_rate(1e38)
    with pytest.raises(LessonFailed, match="not finite"):
        adapter.teach(question="Who is on call?", answer="Storage").result()
    assert pipeline.status()["metrics"]["steps.skipped"] >= 5
    assert (adapter.chat(QUESTION).text, adapter.info()["version"]) == (ANSWER, 1)


def test_a_block_that_is_damaged_while_it_runs_is_learned_again(launch, tmp_path):
    pipeline = launch()
    adapter = pipeline.adapter()
    adapter.teach(question=QUESTION, answer=ANSWER).result()
    next(tmp_path.rglob("*.safetensors")).write_bytes(b"lost")
    assert not adapter.chat(QUESTION).applied
    adapter.wait()
    assert adapter.chat(QUESTION).text == ANSWER
    assert eventually(lambda: pipeline.status()["warnings"])[0].startswith(
        "version 1 of adapter default is damaged"
    )


def test_pending_lessons_survive_a_close_and_move_to_another_model(launch, tiny_model):
    pipeline = launch()
    pipeline.adapter().teach_many(as_lessons(FACTS))
    with pytest.raises(Conflict, match=f"held by process {os.getpid()}"):
        launch()
    pipeline.close()
    with pytest.raises(Conflict, match=r"was made for .*llama, not .*qwen2"):
        launch(model=tiny_model("qwen2"))
    adapter = launch(model=tiny_model("qwen2"), relearn=True).adapter()
    adapter.wait()
    assert {question: adapter.chat(question).text for question in FACTS} == FACTS


def test_a_rollback_restores_replies_exactly_even_while_it_learns(adapter):
    adapter.teach(question=QUESTION, answer=ANSWER).result()

    def replies():
        return [
            adapter.chat(text, gate="always", temperature=1.5, seed=3).text for text in (QUESTION, "Hello")
        ]

    before = replies()
    adapter.teach(question=QUESTION, answer="Somewhere else").result()
    assert replies() != before
    adapter.rollback(1)
    assert replies() == before
    adapter.teach_many(as_lessons(FACTS)[1:])
    adapter.undo()
    adapter.wait()
    assert [lesson.status for lesson in adapter.lessons()] == ["learned"] + ["undone"] * 5
    assert replies() == before
