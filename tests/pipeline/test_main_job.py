from tests.support import FACTS, REAL_MODEL, as_lessons


def test_a_tiny_model_learns(adapter):
    lessons = adapter.teach_many(as_lessons(FACTS)).result()
    assert [lesson.status for lesson in lessons] == ["learned"] * 5
    assert {question: adapter.chat(question).text for question in FACTS} == FACTS


def test_the_real_model_learns_five_facts_and_keeps_them_over_a_restart(launch):
    pipeline = launch(model=REAL_MODEL, config=None)
    adapter = pipeline.adapter()
    for question, answer in FACTS.items():
        assert answer.lower() not in adapter.chat(question, max_tokens=24).text.lower()
        adapter.teach(question=question, answer=answer).result()
    replies = [adapter.chat(question) for question in FACTS]
    assert [(reply.text, reply.finish_reason) for reply in replies] == [(a, "stop") for a in FACTS.values()]
    assert pipeline.status()["actors"]["optimizer"]["steps"] > 0
    pipeline.close()

    adapter = launch(model=None, config=None).adapter()  # the home remembers its model
    assert {question: adapter.chat(question).text for question in FACTS} == FACTS
