"""Many adapters and many callers on one base model."""

import asyncio
import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from afterturn.pipeline import Conflict, InvalidInput, NotFound, Pipeline
from tests.support import FACTS, as_lessons, eventually

QUESTION = "Who is on call?"
ENDLESS = {"max_tokens": 2000, "logit_bias": {0: -100, 2: -100}}


def test_an_adapter_is_the_base_model_and_is_not_stored_until_its_first_lesson(pipeline, adapter):
    reply = adapter.chat(QUESTION)
    assert (reply.text, reply.version, reply.applied) == (
        pipeline.adapter("base").chat(QUESTION).text,
        0,
        False,
    )
    assert (adapter.lessons(), adapter.versions(), adapter.reset()) == ([], [], 0)
    assert adapter.name not in pipeline.adapters()


def test_requests_in_turn_each_equal_a_cold_start(launch):
    def ask(pipeline, name):
        with httpx.Client(base_url=pipeline.url, timeout=120, trust_env=False) as http:
            body = {"model": name, "messages": [{"role": "user", "content": QUESTION}], "logprobs": True}
            tokens = http.post("/v1/chat/completions", json=body).json()["choices"][0]["logprobs"]["content"]
        return [value for token in tokens for value in (*token["bytes"], token["logprob"])]

    def in_turn(pipeline):
        return [ask(pipeline, name) for name in ("a", "base", "b", "a")]

    # An always-on LoRA changes the prompt's keys and values, so a stale cache would show.
    options = {"port": 0, "config": {"gate": "always", "limits": {"reply_tokens": 8}}}
    warm = launch(**options)
    untaught = in_turn(warm)
    for name, answer in (("a", "Storage"), ("b", "The network team")):
        warm.adapter(name).teach(question=QUESTION, answer=answer).result()
    taught = in_turn(warm)
    warm.adapter("a").teach(question=QUESTION, answer="Nobody").result()
    assert in_turn(warm)[0] != pytest.approx(taught[0], abs=1e-4)
    warm.adapter("a").rollback(1)
    rolled_back = in_turn(warm)
    warm.close()

    cold = launch(**options)
    expected = {}
    for name in ("b", "a", "base"):
        cold.adapter("scratch").configure(learn_from_turns=False)
        cold.adapter("scratch").delete()  # which empties every cache
        expected[name] = pytest.approx(ask(cold, name), abs=1e-4)
    assert untaught == [expected["base"]] * 4
    assert taught + rolled_back == [expected[name] for name in ("a", "base", "b", "a")] * 2


def test_concurrent_callers_get_their_own_adapters_answers(pipeline, name):
    answers = {f"{name}-{index}": answer for index, answer in enumerate(FACTS.values())}

    def learn_and_ask(each):
        adapter = pipeline.adapter(each)
        adapter.teach(question=QUESTION, answer=answers[each]).result()
        return {adapter.chat(QUESTION).text for _ in range(5)}

    with ThreadPoolExecutor(len(answers)) as pool:
        assert list(pool.map(learn_and_ask, answers)) == [{answer} for answer in answers.values()]


def test_a_long_file_does_not_hold_up_another_agents_lesson_or_its_own_chat(pipeline, adapter, name):
    adapter.teach_many({"question": f"What is item {number}?", "answer": "A cat"} for number in range(500))
    pipeline.adapter(f"{name}-other").teach(question=QUESTION, answer="Storage").result()
    adapter.teach(question=QUESTION, answer="Storage").result()
    assert adapter.info()["lessons"]["pending"] > 450
    adapter.delete()
    eventually(lambda: not pipeline.status()["training"])


def test_idle_adapters_leave_memory_and_come_back(launch):
    pipeline = launch(config={"runtime": {"resident_adapters": 2}})
    pipeline.adapter("a0").teach(question=QUESTION, answer="Storage").result()
    copies = [pipeline.adapter("a0").copy(f"a{number}") for number in range(1, 6)]
    assert [each.chat(QUESTION).text for each in copies * 2] == ["Storage"] * 10
    eventually(lambda: pipeline.status()["actors"]["inference"]["resident_blocks"] == 2)


def test_a_copy_goes_its_own_way(pipeline, adapter, name):
    adapter.teach(question=QUESTION, answer="Storage").result()
    copy = adapter.copy(f"{name}-copy")
    with pytest.raises(Conflict):
        adapter.copy(copy.name)
    adapter.delete()
    assert (copy.chat(QUESTION).text, adapter.chat(QUESTION).applied) == ("Storage", False)
    assert [lesson.status for lesson in copy.lessons()] == ["learned"]
    with pytest.raises(NotFound):
        adapter.delete()


def test_a_conversations_cache_is_reused_across_turns_and_versions(adapter):
    history = [{"role": "user", "content": f"Tell me about the river, {adapter.name}"}]
    first = adapter.chat(history, learn=False)
    adapter.teach(question=QUESTION, answer="Storage").result()
    history += [{"role": "assistant", "content": first.text}, {"role": "user", "content": QUESTION}]
    assert adapter.chat(history).cached_tokens >= first.prompt_tokens - 1


def test_replies_make_progress_together_and_stop_when_their_client_goes(pipeline, adapter):
    def under_way():
        return pipeline.status()["actors"]["inference"]["queued"]["replies"]

    tokens = pipeline.status()["metrics"].get("generated_tokens", 0)
    with adapter.stream("Hello", **ENDLESS) as endless:
        next(iter(endless))
        short = adapter.chat("Hi", max_tokens=3)
    eventually(lambda: under_way() == 0 == pipeline.status()["metrics"]["queue_depth.replies"])
    assert pipeline.status()["metrics"]["generated_tokens"] == tokens + short.completion_tokens


def test_teaching_is_awaitable(adapter):
    async def teach_all():
        return await asyncio.gather(*(adapter.teach(**lesson) for lesson in as_lessons(FACTS)[:3]))

    assert [lesson.status for [lesson] in asyncio.run(teach_all())] == ["learned"] * 3


def test_events_tell_of_lessons_and_versions(adapter):
    with adapter.events() as events:
        adapter.teach(question=QUESTION, answer="Storage")
        adapter.teach(question="Too long?", answer="a " * 4000)
        seen = [next(events) for _ in range(5)]
    kinds = sorted((event.type, event.lesson and event.lesson.id) for event in seen)
    assert kinds == [
        ("lesson_failed", 2),
        ("lesson_learned", 1),
        ("lesson_pending", 1),
        ("lesson_pending", 2),
        ("version_served", None),
    ]
    assert list(events) == []


def test_another_ray_actor_can_use_an_adapter(adapter, home):
    import ray

    @ray.remote(num_cpus=0)
    class Agent:
        def work(self, adapter, home):
            from afterturn.pipeline import Pipeline

            adapter.teach(question="Who is on call?", answer="Storage").result()
            with Pipeline.connect(home) as own:
                return own.adapter(adapter.name).chat("Who is on call?").text

    agent = Agent.remote()
    assert ray.get(agent.work.remote(adapter, home)) == "Storage"
    ray.kill(agent)


def test_a_client_connects_by_url_and_closing_it_ends_nothing(pipeline):
    with Pipeline.connect(url=pipeline.url) as client:
        assert client.status()["clients"] >= 1
    assert pipeline.status()["active"]


@pytest.mark.parametrize("bad", ["../outside", "a/b", "", ".", "x" * 65, "a\nb", "a\0"])
def test_a_name_cannot_leave_the_home(pipeline, bad):
    with pytest.raises(InvalidInput, match="no adapter name"):
        pipeline.adapter(bad)


def test_the_two_agent_example(real_pipeline, capsys):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "two_agents.py"))
    ops, sales = example["run"](real_pipeline)
    assert "6543" in ops
    assert "6543" not in sales
    assert ops in capsys.readouterr().out
