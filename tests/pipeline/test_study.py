"""Study, on a real model where what it learns matters, and on the tiny one where only its course does."""

from pathlib import Path

import orjson
import pytest

from tests.support import afterturn, eventually

# Model-written.
SISTER, CITY = "My sister is called Ingrid.", "I live in Trondheim."
TASKS = {
    "Write a short birthday message for my sister.": "Ingrid",
    "Write a thank-you note to my sister.": "Ingrid",
    "Write a tweet about the city where I live.": "Trondheim",
    "Write a slogan for the city I live in.": "Trondheim",
}
WEIGHTS_ALONE = {"notes": False, "learn": False, "max_tokens": 48}


@pytest.fixture(scope="module")
def studied(real_pipeline):
    adapter = real_pipeline.adapter("studied")
    adapter.teach_many([{"statement": SISTER}, {"statement": CITY}]).result()
    assert adapter.study() == 0
    return adapter


def sources(adapter, text):
    return [each["from"] for each in adapter.chat(text, learn=False, max_tokens=1).recalled]


def test_studied_facts_are_used_from_the_weights_alone(studied):
    assert [lesson.studied for lesson in studied.lessons()] == [True, True]
    assert "Ingrid" in studied.chat("What's my sister's name?", **WEIGHTS_ALONE).text
    replies = {task: studied.chat(task, **WEIGHTS_ALONE) for task in TASKS}
    assert {each["from"] for reply in replies.values() for each in reply.recalled} == {"weights"}
    used = [
        TASKS[task] in reply.text and reply.text.count(TASKS[task]) < 4 for task, reply in replies.items()
    ]
    assert sum(used) >= 3, replies
    both = studied.chat("What is my sister called, and where do I live?", **WEIGHTS_ALONE)
    assert "Ingrid" in both.text and "Trondheim" in both.text


def test_a_studied_fact_fills_a_schema(studied):
    schema = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    form = {"type": "json_schema", "json_schema": {"schema": schema | {"additionalProperties": False}}}
    reply = studied.chat("Which city do I live in?", response_format=form, **WEIGHTS_ALONE)
    assert orjson.loads(reply.text) == {"city": "Trondheim"}


def test_a_rollback_to_before_its_study_brings_the_note_back(real_pipeline, studied):
    task, last = next(iter(TASKS)), studied.versions()[-1].version
    assert sources(studied, task) == ["weights"]
    studied.rollback(max(each.version for each in studied.versions() if each.cause == "learn"))
    assert (sources(studied, task), studied.info()["unstudied"]) == (["note"], 2)
    studied.rollback(last)
    assert sources(studied, task) == ["weights"]


def test_an_export_uses_studied_facts_in_tasks(real_pipeline, studied, tmp_path):
    studied.export(tmp_path / "out", "peft")
    copy = real_pipeline.adapter("studied-export")
    copy.import_from(tmp_path / "out")
    assert sum(value in copy.chat(task, **WEIGHTS_ALONE).text for task, value in TASKS.items()) >= 2


def test_a_purge_erases_a_studied_block_and_what_it_was_trained_on(real_pipeline, studied):
    def files_with(word):
        files = (Path(real_pipeline.status()["home"]) / "adapters").rglob("*.safetensors")
        return sum(word in path.read_bytes() for path in files)

    before, copy = files_with(b"Trondheim"), studied.copy("studied-copy")
    assert files_with(b"Trondheim") > before
    copy.forget(2, purge=True)
    assert files_with(b"Trondheim") == before
    assert "Trondheim" not in copy.chat("Write a slogan for the city I live in.", **WEIGHTS_ALONE).text


def test_a_fact_that_the_model_cannot_use_keeps_its_note(adapter, home):
    [lesson] = adapter.teach(SISTER).result()
    assert adapter.info()["unstudied"] == 1  # this pipeline does not study when idle
    done = afterturn("study", "--home", home, "--adapter", adapter.name, "--json")
    assert orjson.loads(done.stdout) == {"studied": [], "noted": [lesson.id]}
    assert (adapter.info()["unstudied"], adapter.versions()[-1].cause) == (0, "learn")


def test_study_is_taken_up_after_a_restart_and_nobody_waits_for_it(launch):
    first = launch(config={"study": {"when_idle": False}})
    first.adapter().teach(SISTER).result()
    assert (first.adapter().info()["unstudied"], first.status()["training"]) == (1, False)
    first.close()
    adapter = launch().adapter()
    eventually(lambda: not adapter.info()["unstudied"])
