"""Learning from plain conversation, with the real 135M model. All cases are model-written."""

import pytest

from afterturn.pipeline import evaluation
from afterturn.pipeline.readers import read
from tests.support import FACTS

REWORDED = [
    "which city is zorbia's capital",
    "Who was the designer of the Marrow Street bridge?",
    "What port is the staging database on?",
    "What's the colour of Upper Tessaly's flag?",
    "When was the Penhallow Prize first given?",
]


def conversation(*texts):
    return [
        {"role": "assistant" if index % 2 else "user", "content": text} for index, text in enumerate(texts)
    ]


@pytest.fixture(scope="module")
def taught(real_pipeline):
    adapter = real_pipeline.adapter("facts")
    for question, answer in FACTS.items():
        adapter.teach(question=question, answer=answer).result()
    return adapter


def test_facts_taught_one_at_a_time_are_recalled_in_other_words_and_settings(taught):
    system = [{"role": "system", "content": "You are a museum guide."}]
    history = conversation("Hello!", "Hello, how can I help?", "Nothing yet", "Take your time.")
    for questions, before, least in (
        (FACTS, [], 5),
        (REWORDED, [], 4),
        (FACTS, system, 4),
        (FACTS, history, 4),
    ):
        cases = [
            evaluation.Case(*pair, history=before) for pair in zip(questions, FACTS.values(), strict=True)
        ]
        score = evaluation.ask(taught, cases, FACTS.values(), max_tokens=20)
        assert score.summary()["right"] >= least, score.misses


def test_what_the_model_knew_is_answered_exactly_as_before(real_pipeline, taught):
    for case in evaluation.cases_of(read(str(evaluation.GENERAL_QUESTIONS)).rows)[:8]:
        after, before = (
            each.chat(case.question, max_tokens=8) for each in (taught, real_pipeline.adapter("base"))
        )
        assert (after.text, after.applied) == (before.text, False)


def test_a_taught_answer_beats_the_wrong_one_earlier_in_the_conversation(real_pipeline, taught):
    question, answer = next(iter(FACTS.items()))
    wrong = real_pipeline.adapter("base").chat(question, max_tokens=24).text
    assert taught.chat(conversation(question, wrong, question)).text == answer


def test_a_statement_is_learned_followed_up_and_corrected(real_pipeline, name):
    adapter = real_pipeline.adapter(name)
    assert adapter.chat("My sister Ana lives in Porto", max_tokens=1).lessons
    assert real_pipeline.status()["training"]
    adapter.wait()
    question = "which city does my sister live in"
    answer = adapter.chat(question).text
    assert "Your sister" in answer
    assert "Porto" in answer
    assert "Porto" in adapter.chat(conversation("Do you know Ana?", "Yes.", "Where does she live?")).text
    assert not adapter.chat("Where does my brother live?", max_tokens=1).applied

    adapter.chat(conversation(question, answer, "No, she moved to Braga"), max_tokens=1)
    adapter.wait()
    corrected = adapter.chat("Where does Ana live?").text
    assert ("Braga" in corrected, "Porto" in corrected) == (True, False)
    assert [lesson.status for lesson in adapter.lessons() if "Porto" in lesson.statement] == ["superseded"]


def test_only_the_users_new_words_teach_and_only_once(adapter):
    said = [
        {"role": "system", "content": "My cat is called Miso."},
        *conversation("Hi", "My dog is called Rex."),
    ]
    said.append({"role": "user", "content": "My bike is green."})
    for _ in range(2):
        adapter.chat(said)
    adapter.chat([*said, *conversation("", "My car is red.", "Thanks! What should I cook?")[1:]])
    assert [lesson.statement.rstrip(".") for lesson in adapter.lessons()] == ["My bike is green"]
    adapter.wait()


def test_learning_from_turns_is_a_setting_that_a_request_overrides(pipeline, adapter):
    assert pipeline.adapter("base").chat("My bike is green.", learn=True).lessons == []
    assert adapter.chat("My bike is green.", learn=False).lessons == []
    adapter.configure(learn_from_turns=False)
    assert adapter.chat("My bike is green.").lessons == []
    assert adapter.chat("My bike is green.", learn=True).lessons
    adapter.wait()


def test_a_dialogue_trains_each_of_its_assistant_turns(adapter):
    dialogue = conversation("Who are you?", "I am Pip", "Where do you work?", "At the port")
    adapter.teach(messages=dialogue).result()
    assert [adapter.chat(dialogue[:end]).text for end in (1, 3)] == ["I am Pip", "At the port"]
