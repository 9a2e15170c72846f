"""What the reranker adds to the gate, on model-written cases that it was not fitted on."""

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from afterturn.actors import hub
from afterturn.actors.inference.model.prefixes import finish
from afterturn.actors.inference.recall import Gate, Reranker
from afterturn.actors.inference.recall.bert import Bert
from afterturn.actors.inference.recall.reranker import PairTokenizer
from afterturn.actors.inference.recall.rereading import LEAST_ENGLISH
from afterturn.schemas.config import Config
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lessons import Cue, Turn

STATEMENTS = [
    "Mr Achterberg has been cutting my hair for a decade.",
    "My aunt moved to Gdynia last spring.",
    "The rabbit we adopted goes by Clover.",
    "Our router sits at 10.4.0.1.",
    "Meine Mutter wohnt in Kassel.",
]
BARBER, AUNT, RABBIT, ROUTER, MOTHER = range(1, 6)


@pytest.fixture(scope="module")
def recall(encoder, reranker):
    gate = Gate(encoder, reranker)
    for lesson, text in enumerate(STATEMENTS, 1):
        gate.add(Cue(lesson=lesson, questions=[], answer=text, statement=text), encoder.encode([text]))
    return lambda text: finish(gate.recall([Turn(role="user", content=text)]))


def test_a_pair_is_read_as_transformers_reads_it():
    folder, pair = hub.locate(Config().reranker), ("Who cuts my hair?", STATEMENTS[0])
    bert, theirs = Bert(Config().reranker), AutoTokenizer.from_pretrained(folder)(*pair, return_tensors="pt")
    [(tokens, types, _)] = PairTokenizer(bert).encode([], pair[0], pair[1:])
    assert [tokens, types] == [theirs[name][0].tolist() for name in ("input_ids", "token_type_ids")]
    states = bert.embed([tokens, tokens[:5]], types + types[:5])
    for index in range(bert.layers):
        states = bert.layer(index, states, [len(tokens), 5], firsts=index == bert.layers - 1)
    with torch.no_grad():
        wanted = AutoModel.from_pretrained(folder)(**theirs).last_hidden_state[0, 0].numpy()
    assert states[0] == pytest.approx(wanted, abs=0.01)


def test_another_lora_shares_the_rerankers_weights_without_its_tuning(reranker):
    site, draw = "encoder.layer.2.intermediate.dense", np.random.default_rng(0).standard_normal
    x, a, b = (draw(shape, np.float32) for shape in ((3, 384), (4, 384), (1536, 4)))
    shared = reranker.bert.with_lora({f"{site}.a": a, f"{site}.b": b})
    untuned = Bert(Config().reranker).linear(site, x)
    assert shared.weights[f"{site}.weight"] is reranker.bert.weights[f"{site}.weight"]
    assert shared.linear(site, x) == pytest.approx(untuned + x @ a.T @ b.T, abs=0.001)
    assert reranker.bert.linear(site, x) != pytest.approx(untuned, abs=0.01)


@pytest.mark.parametrize(
    ("message", "lesson"),
    [
        ("Who is my hairdresser?", BARBER),
        ("I'm posting a parcel. Which town is my aunt in these days?", AUNT),
        ("what's the bunny called", RABBIT),
    ],
)
def test_a_question_in_other_words_or_amid_talk_is_direct(recall, message, lesson):
    found = recall(message)
    assert found.direct and [each.id for each in found.lessons] == [lesson]


def test_two_questions_are_told_from_a_task_that_needs_the_same_facts(recall):
    asked = recall("Where does my aunt live, and what is our rabbit called?")
    ordered = recall("Write a postcard from our rabbit, by name, addressed to my aunt's town.")
    assert [{each.id for each in found.lessons} for found in (asked, ordered)] == [{AUNT, RABBIT}] * 2
    assert asked.several and not (asked.direct or ordered.several or ordered.direct)


def test_it_knows_when_a_text_is_not_english(reranker):
    read = reranker.read([], "Where does my aunt live?", [STATEMENTS[AUNT - 1]])
    read += reranker.read([], "Wo lebt meine Mutter?", [STATEMENTS[MOTHER - 1]])
    assert read[0].english > LEAST_ENGLISH > read[1].english


def test_a_swapped_word_between_shared_ones_is_marked(reranker):
    [pair] = reranker.pairs.encode([], "is my red car old", ["my blue car is new"])
    asked, told = pair.marks[1:6], pair.marks[7:12]
    assert asked[:, 0].tolist() == [1, 1, 0, 1, 0] and told[:, 2].tolist() == [1, 0, 1, 1, 0]
    assert asked[2, 1] == told[1, 3] == 1 and not asked[:, 2:].any() and not told[:, :2].any()


def test_the_last_step_of_a_long_procedure_is_found(encoder, reranker):
    steps = [f"{at}. Wipe down bench {at} and put its tools back on the rack." for at in range(1, 12)]
    text = "\n".join(["Workshop, Closing up:", *steps, "12. Leave the gate key with the porter."])
    gate = Gate(encoder, reranker)
    for lesson, each in enumerate([text, *STATEMENTS], 1):
        gate.add(Cue(lesson=lesson, questions=[], answer=each, statement=each), encoder.encode([each]))
    assert finish(gate.recall([Turn(role="user", content="Who do I leave the gate key with?")])).best == 1


def test_another_model_is_refused_by_name():
    with pytest.raises(InvalidInput, match="not the model that recall's weights were fitted to"):
        Reranker(Config().encoder)
