"""Blocks that several lessons share, always-on blocks, and origins."""

import pytest

from afterturn.pipeline import InvalidInput, LessonFailed
from tests.support import FACTS, as_lessons, eventually

QUESTIONS = list(FACTS)
ROOMY = {"rank": 16, "alpha": 16.0, "targets": ["down_proj", "v_proj", "q_proj"]}
SHORT = {"limits": {"reply_tokens": 16}}


def answers(adapter, **options):
    return {question: adapter.chat(question, max_tokens=30, **options).text for question in FACTS}


def test_a_shared_block_keeps_old_lessons_and_is_rebuilt_without_a_forgotten_one(launch):
    pipeline = launch(config=SHORT | {"lora": ROOMY | {"lessons_per_block": 3}})
    adapter = pipeline.adapter()
    adapter.teach_many(as_lessons(FACTS)).result()
    assert answers(adapter) == FACTS
    assert adapter.info()["shared_blocks"] == 2
    adapter.forget(2)
    assert not adapter.chat(QUESTIONS[1]).applied
    adapter.wait()
    assert adapter.versions()[-1].cause == "rebuild"
    forced = answers(adapter, gate="always")
    assert [forced[question] == FACTS[question] for question in FACTS] == [True, False, True, True, True]


def test_lessons_that_slip_from_an_always_on_block_are_swept_and_repaired(launch):
    # With one old lesson in view, the others slip.
    adapter = launch(config=SHORT | {"gate": "always", "lora": ROOMY, "learning": {"recheck": 1}}).adapter()
    adapter.teach_many(as_lessons(FACTS)[:3]).result()
    assert adapter.chat("Something else entirely").applied
    eventually(lambda: any(version.cause == "repair" for version in adapter.versions()))

    def all_are_repaired():
        lessons = adapter.lessons()
        right = [adapter.chat(lesson.question, max_tokens=30).text == lesson.answer for lesson in lessons]
        return all(each.status == "learned" for each in lessons) and all(right)

    eventually(all_are_repaired)


def test_a_full_adapter_says_so(launch):
    small = {
        "gate": "always",
        "lora": {"rank": 1, "layers": 1},
        "learning": {"max_steps": 30, "kl_weight": 0.0},
    }
    adapter = launch(config=SHORT | small).adapter()
    with pytest.raises(LessonFailed) as caught:
        adapter.teach_many(
            {"question": question, "answer": question[0]} for question in ("a", "b", "c", "d")
        ).result()
    assert "the adapter is full" in caught.value.lessons[-1].error


def test_an_app_trains_an_origin_and_lessons_are_rebuilt_on_it(adapter):
    adapter.teach(question=QUESTIONS[0], answer=FACTS[QUESTIONS[0]]).result()
    examples = [{"question": question, "answer": "Yes please"} for question in ("Hello", "Tell me why")]
    with adapter.trainer() as trainer:
        with pytest.raises(InvalidInput, match="no gradient"):
            trainer.optim_step()
        losses = []
        for _ in range(25):
            losses.append(trainer.forward_backward(examples).loss)
            assert trainer.optim_step(0.02).gradient_norm > 0
        assert not adapter.chat("Hello").applied
        trainer.save()
    assert losses[-1] < losses[0] / 10
    adapter.wait()
    assert [version.cause for version in adapter.versions()] == ["learn", "train", "rebuild"]
    assert (adapter.chat("Hello").text, adapter.chat(QUESTIONS[0]).text) == (
        "Yes please",
        FACTS[QUESTIONS[0]],
    )
    adapter.undo()
    assert not adapter.chat("Hello").applied
