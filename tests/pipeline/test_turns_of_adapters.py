"""No lesson or rebuild holds up work that matters more."""

import random
import time

import pytest

from afterturn.pipeline import LessonFailed
from tests.support import FACTS, as_lessons, eventually

QUESTION, ANSWER = next(iter(FACTS.items()))
# More noise than a block can hold, so that its training goes on until something ends it.
ENDLESS = [
    {"role": "user", "content": "Pick one"},
    {"role": "assistant", "content": "".join(random.Random(0).choices("abcdefghij ", k=400))},
]


def test_a_long_lesson_lets_others_pass_and_ends_when_it_is_taken_back(launch):
    pipeline = launch(config={"learning": {"max_steps": 10**6}, "limits": {"reply_tokens": 16}})

    def steps():
        return pipeline.status()["metrics"].get("steps.applied", 0)

    ways = [
        lambda adapter: adapter.undo(),
        lambda adapter: adapter.reset(),
        lambda adapter: adapter.reset(purge=True),
        lambda adapter: adapter.forget(1),
        lambda adapter: adapter.delete(),
    ]
    for number, take_back in enumerate(ways):
        adapter, before = pipeline.adapter(f"slow{number}"), steps()
        teaching = adapter.teach(messages=ENDLESS)
        eventually(lambda before=before: steps() > before + 1)
        if number == 0:
            pipeline.adapter("other").teach(question=QUESTION, answer=ANSWER).result(60)
        assert not teaching.done()
        assert pipeline.adapter("other").chat(QUESTION).text == ANSWER
        take_back(adapter)
        with pytest.raises(LessonFailed, match=r"lesson 1 was (undone|forgotten)"):
            teaching.result()
        if number < len(ways) - 1:  # an adapter has one turn at a time, so the old one must have ended
            adapter.teach(question="Who?", answer="Al").result(60)
    time.sleep(1.5)  # for a heartbeat. The deletion left the other adapters loaded
    assert pipeline.status()["actors"]["inference"]["resident_adapters"] > 0
    pipeline.adapter("slow4").teach(question="Who?", answer="Al").result(60)


def test_a_new_lesson_does_not_wait_for_the_rebuilds_after_training(adapter):
    adapter.teach_many(as_lessons(FACTS)).result()
    with adapter.trainer() as trainer:
        trainer.forward_backward([{"question": "Hello", "answer": "Yes please"}])
        trainer.optim_step()
        trainer.save()
    adapter.teach(question="Who is on call?", answer="Storage")
    adapter.wait()
    assert [each.cause for each in adapter.versions()][-2:] == ["rebuild", "rebuild"]
    assert {question: adapter.chat(question).text for question in FACTS} == FACTS


def test_training_pushes_no_conversation_out_of_the_cache(pipeline, adapter):
    history = [{"role": "user", "content": "Let me tell you a long story. " * 5}]
    adapter.chat(history, learn=False)
    # More prompts than the cache has places.
    with pipeline.adapter(f"{adapter.name}-other").trainer() as trainer:
        trainer.forward_backward([{"question": f"{number} is what?", "answer": "A"} for number in range(80)])
    assert adapter.chat(history, learn=False).cached_tokens > 30
