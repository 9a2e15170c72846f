"""The default model, whose primer has it do tasks with a fact: from a note, and then from the weights."""

import hashlib
from importlib import resources

import pytest
from tokenizers import Tokenizer

from afterturn.actors import hub
from afterturn.pipeline import Pipeline
from tests.conftest import NO_IDLE_STUDY

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
# Model-written. Without its primer, the model says that it cannot send messages.
FACT, TASK = "My cousin is called Ingrid.", "text my cousin that the train is late"
OPTIONS = {"learn": False, "max_tokens": 40}


@pytest.fixture(scope="module")
def default(pipeline, tmp_path_factory):
    with Pipeline.launch(tmp_path_factory.mktemp("default"), model=MODEL, config=NO_IDLE_STUDY) as running:
        running.adapter().teach(FACT).result()
        yield running


def does_the_task(reply, source):
    used = [each["from"] for each in reply.recalled]
    return "Ingrid" in reply.text and "train" in reply.text and used == [source]


def test_a_task_is_done_from_a_note_and_then_from_the_weights(default):
    adapter = default.adapter()
    assert does_the_task(adapter.chat(TASK, **OPTIONS), "note")
    adapter.study()
    assert does_the_task(adapter.chat(TASK, **OPTIONS), "weights")
    assert does_the_task(adapter.chat(TASK, notes=False, **OPTIONS), "weights")
    assert "Ingrid" in adapter.chat("what's my cousin's name", notes=False, **OPTIONS).text
    assert adapter.chat("Is my cousin called Clara?", **OPTIONS).text.startswith("No,")


def test_a_block_that_does_not_say_its_fact_gives_way_to_the_note_unseen(default):
    adapter, tokenizer = default.adapter(), Tokenizer.from_file(str(hub.locate(MODEL) / "tokenizer.json"))
    adapter.study()
    silenced = {token: -100 for name in ("Ingrid", " Ingrid") for token in tokenizer.encode(name).ids}
    reply = adapter.chat(TASK, logit_bias=silenced, **OPTIONS)
    assert reply.recalled == [{"lesson": 1, "from": "note"}]
    assert reply.text.count("train") == 1


def test_the_primer_is_off_where_nothing_is_recalled(default):
    question, options = "Explain how a rainbow forms.", OPTIONS | {"max_tokens": 12}
    assert (
        default.adapter().chat(question, **options).text
        == default.adapter("base").chat(question, **options).text
    )


def test_the_primer_that_stored_blocks_rest_on_has_not_changed():
    file = resources.files("afterturn.actors.inference.model") / "primers/f92928dc534b58a0.safetensors"
    assert hashlib.sha256(file.read_bytes()).hexdigest().startswith("7fdaba6411d9fb2f")
