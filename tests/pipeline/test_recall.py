"""How recalled lessons reach a reply: as an exact block, as notes, or not at all."""

import os
import signal

import pytest
from tokenizers import Tokenizer

from afterturn.actors import hub
from afterturn.pipeline import InvalidInput
from afterturn.pipeline.text.wording import echo_question
from afterturn.schemas.config import Config
from afterturn.schemas.lessons import Turn
from afterturn.schemas.recall import ACKNOWLEDGEMENT, with_notes
from tests.support import afterturn, as_lessons

SISTER = "My sister Wilma lives in Tampere."
TASK = "Write a short birthday poem for my sister."
PORT = "Which port does the staging database use?"
SCHEMA = {"type": "object", "properties": {"port": {"enum": [1, 6543]}}, "required": ["port"]}


@pytest.fixture(scope="module")
def memory(pipeline):
    """Lesson 1 is a statement, and lesson 2 a question with its answer."""
    adapter = pipeline.adapter("recalling")
    adapter.configure(learn_from_turns=False)
    adapter.teach_many([{"statement": SISTER}, *as_lessons({PORT: "6543"})]).result()
    return adapter


def user(text):
    return {"role": "user", "content": text}


def test_a_direct_question_gets_the_exact_block_and_no_note(memory, pipeline):
    reply = memory.chat("What port is the staging database on?")
    assert reply.recalled == [{"lesson": 2, "from": "weights"}] and reply.lesson == 2 and reply.applied
    assert (
        reply.prompt_tokens
        == pipeline.adapter("base").chat("What port is the staging database on?").prompt_tokens
    )


def test_an_exact_block_that_goes_astray_gives_way_to_its_sentence(memory):
    [lesson, _], astray = memory.lessons(), {"logit_bias": {300: 100}, "max_tokens": 64}
    asked = echo_question(SISTER)
    sound, mended = memory.chat(asked), memory.chat(asked, **astray)
    assert sound.text == mended.text == lesson.reply
    assert [each.recalled[0]["from"] for each in (sound, mended)] == ["weights", "note"]
    alone = memory.chat(asked, notes=False, **astray)
    assert alone.text != lesson.reply and alone.recalled == sound.recalled


def test_two_questions_in_one_get_their_exact_blocks_in_turn(real_pipeline, name):
    adapter = real_pipeline.adapter(name)
    adapter.teach_many([{"statement": SISTER}, {"statement": "My dog is a whippet."}]).result()
    reply = adapter.chat("Where does my sister live, and what breed is my dog?", learn=False)
    assert [each["from"] for each in reply.recalled] == ["weights", "weights"]
    assert sorted(reply.text.split("\n")) == ["Your dog is a whippet.", "Your sister Wilma lives in Tampere."]
    assert not adapter.chat("Write to my sister about my dog's breed.", learn=False, max_tokens=1).applied


def test_a_reply_never_opens_by_echoing_the_notes_acknowledgement(memory, tiny_model):
    tokenizer = Tokenizer.from_file(str(tiny_model() / "tokenizer.json"))
    first = tokenizer.encode(ACKNOWLEDGEMENT, add_special_tokens=False).ids[0]
    pushed = {"logit_bias": {first: 100}, "max_tokens": 1}
    assert memory.chat(TASK, notes=False, **pushed).text == tokenizer.decode([first])
    assert memory.chat(TASK, **pushed).text != tokenizer.decode([first])


def test_a_task_gets_a_note_which_keeps_the_system_prompt_and_the_cache(memory, pipeline):
    before = [
        {"role": "system", "content": "Be brief. " * 8},
        user("Hello"),
        {"role": "assistant", "content": "Hi."},
    ]
    opening = memory.chat(before[:2])
    reply = memory.chat([*before, user(TASK)])
    assert reply.recalled == [{"lesson": 1, "from": "note"}] and not reply.applied
    assert reply.cached_tokens >= opening.prompt_tokens - 1
    noted = with_notes([Turn(**each) for each in (*before, user(TASK))], [SISTER])
    assert noted[0].content == before[0]["content"]
    same = pipeline.adapter("base").chat([each.model_dump() for each in noted])
    assert (same.text, same.prompt_tokens) == (reply.text, reply.prompt_tokens)


def test_without_notes_an_unstudied_lesson_leaves_the_base_model(memory, pipeline):
    base = pipeline.adapter("base").chat(TASK).text
    reply = memory.chat(TASK, notes=False)
    assert (reply.text, reply.recalled) == (base, [])
    memory.configure(notes=False)
    try:
        assert not memory.chat(TASK).recalled and memory.chat(TASK, notes=True).recalled
        assert memory.chat(PORT).text == "6543"
    finally:
        memory.configure(notes=None)


def test_no_exact_block_acts_under_a_schema_or_beside_tools(memory):
    tool = {"type": "function", "function": {"name": "connect", "parameters": SCHEMA}}
    form = {"type": "json_schema", "json_schema": {"schema": SCHEMA}}
    for options in ({"response_format": form}, {"response_format": form, "gate": "always"}):
        reply = memory.chat(PORT, max_tokens=2, **options)
        assert reply.recalled == [{"lesson": 2, "from": "note"}] and not reply.applied
    body = {"messages": [user(PORT)], "tools": [tool], "tool_choice": "required"}
    found = memory._transport.call("POST", "/v1/adapters/recalling/recall", body)
    assert [(each["id"], each["from"]) for each in found["lessons"]] == [(2, "note")]


def test_a_statement_is_not_answered_with_a_lesson(memory):
    assert not any(memory.chat(text).applied for text in (SISTER, "My sister lives in Turku now."))


def test_it_admits_what_it_was_never_told_in_the_language_of_the_question(memory):
    reply = memory.chat("Where does my brother live?", max_tokens=99)
    assert (reply.text, reply.untold, reply.finish_reason) == ("You haven't told me that.", True, "stop")
    assert memory.chat("Wo wohnt mein Bruder?", max_tokens=99).text == "Das hast du mir nicht gesagt."
    assert memory.chat("Where does my brother live?", max_tokens=2).finish_reason == "length"
    assert not memory.chat("Where does my brother live?", notes=False).untold
    assert not memory.chat("Where does my brother live?", response_format={"type": "json_object"}).untold


def test_a_false_claim_is_denied_and_the_main_facts_are_listed(memory):
    assert memory.chat("Does my sister live in Paris?").text.startswith("No,")
    listed = memory.chat("What do you know about me?", max_tokens=99)
    assert "Tampere" in listed.text and "6543" not in listed.text
    assert listed.recalled == [{"lesson": 1, "from": "note"}]


def test_notes_that_do_not_fit_the_context_are_left_out(memory, pipeline):
    room = pipeline.status()["actors"]["inference"]["context_tokens"] - 70

    def ask(size):
        return memory.chat(
            [{"role": "system", "content": "x " * size}, user(TASK)], max_tokens=64, notes=size > 20
        )

    short, longer = ask(10).prompt_tokens, ask(20).prompt_tokens
    reply = ask(10 + (room - short) * 10 // (longer - short))
    assert reply.recalled == [] and reply.prompt_tokens <= room


def test_a_pending_lesson_is_a_note_at_once_and_hides_the_one_that_it_replaces(adapter, pipeline):
    [old] = adapter.teach(question=PORT, answer="1111").result()
    optimizer = pipeline.status()["actors"]["optimizer"]["pid"]
    os.kill(optimizer, signal.SIGSTOP)  # nothing can be learned meanwhile
    try:
        [new] = adapter.teach(question=PORT, answer="2222").lessons
        found = adapter.recall(PORT)
        assert [(each.id, each.status, each.used_from) for each in found.lessons] == [
            (new.id, "pending", "note")
        ]
        assert old.id not in [each.id for each in found.passed_over]
        assert adapter.chat(PORT, learn=False).recalled == [{"lesson": new.id, "from": "note"}]
    finally:
        os.kill(optimizer, signal.SIGCONT)
    adapter.wait()
    assert adapter.chat(PORT, learn=False).text == "2222"
    adapter.forget(new.id)
    assert not adapter.recall(PORT).lessons


def test_the_recall_route_generates_and_learns_nothing(memory, http):
    route, lessons = "/v1/adapters/recalling/recall", memory.lessons()
    body = http.post(route, json={"messages": [user(TASK)]}).json()
    [used], [other] = body["lessons"], body["passed_over"]
    assert (used["id"], used["from"], used["text"], other["id"]) == (1, "note", SISTER, 2)
    assert used["score"] > 0.5 > other["score"] and memory.lessons() == lessons
    assert http.post(route, json={"messages": []}).status_code == 400
    assert http.post("/v1/adapters/nobody/recall", json={"messages": [user(TASK)]}).json()["lessons"] == []


def test_why_shows_what_was_used_and_what_was_not(memory, home):
    lines = ["/why", TASK, "/why", "/why Where does my brother live?"]
    done = afterturn("chat", "--home", home, "--adapter", memory.name, stdin="\n".join(lines))
    assert "no reply to explain" in done.stderr and "lesson 1 as a note" in done.stderr
    rows = [line.split()[:2] for line in done.stdout.splitlines()]
    assert ["1", "note"] in rows and ["2", "not"] in rows and "No lesson answers" in done.stdout


def test_a_machine_that_cannot_fetch_the_reranker_still_recalls(launch, monkeypatch, tmp_path):
    def offline(name, from_hub=hub._from_hub):
        if name == Config().reranker:
            raise InvalidInput("the hub cannot be reached")
        return from_hub(name)

    monkeypatch.setattr(hub, "_from_hub", offline)
    with pytest.raises(InvalidInput, match="no folder"):
        launch(config={"reranker": str(tmp_path / "missing")})
    pipeline = launch()
    pipeline.adapter().teach(SISTER)
    assert pipeline.status()["config"]["reranker"] == ""
    assert [each.text for each in pipeline.adapter().recall(TASK).lessons] == [SISTER]
