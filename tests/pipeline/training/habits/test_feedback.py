"""Feedback through the real actors, on a tiny model."""

import json
import runpy
from pathlib import Path

import pytest

from afterturn.pipeline import InvalidInput, LessonFailed, NotFound
from afterturn.pipeline.readers import read
from tests.support import afterturn

EXAMPLES = Path(__file__).parents[4] / "examples"
TICKETS = {"my dog": "red", "the port": "blue", "her dog": "red", "our port": "blue"}


def asking(text, system="Name the team."):
    return [{"role": "system", "content": system}, {"role": "user", "content": text}]


def say(adapter, text, system="Name the team.", **options):
    return adapter.chat(asking(text, system), learn=False, **options)


def correct(adapter, tickets=TICKETS, system="Name the team.", rounds=4):
    """Returns the last round's lessons."""
    for _ in range(rounds):
        lessons = [
            say(adapter, text, system).feedback(better=label).result()[0] for text, label in tickets.items()
        ]
    return lessons


def labels(adapter, tickets=TICKETS, system="Name the team."):
    return {text: say(adapter, text, system).text for text in tickets}


@pytest.fixture(scope="module")
def trained(pipeline):
    adapter = pipeline.adapter("tickets")
    correct(adapter)
    return adapter


def test_corrections_make_a_habit_of_their_own_job_only(pipeline, trained):
    assert labels(trained) == TICKETS
    other = say(trained, "my dog", "Tell a story.")
    assert not other.applied
    assert other.text == say(pipeline.adapter("base"), "my dog", "Tell a story.").text


def test_a_newer_reply_to_one_prompt_supersedes_the_older(trained):
    assert {
        each.messages[-1].content: each.feedback.better.content for each in trained.lessons("learned")
    } == TICKETS
    assert {each.kind for each in trained.lessons()} == {"example"}


def test_the_running_share_counts_replies_before_they_were_trained_on(trained, http):
    [habit] = trained.habits()
    assert (habit.system, habit.judged) == ("Name the team.", 16)
    assert not habit.outcomes[0] and habit.outcomes[-1]
    assert http.get("/status").json()["habits"]["tickets"] == [habit.model_dump()]
    assert f'habit_accuracy{{job="tickets/{habit.job}"}} {habit.share}' in http.get("/metrics").text


def test_undo_restores_the_weights_and_the_share(trained, name):
    adapter = trained.copy(name)
    before = say(adapter, "a river", temperature=1.5, seed=1).text
    say(adapter, "a river").feedback(better="green").result()
    assert [each.status for each in adapter.undo()] == ["undone"]
    assert say(adapter, "a river", temperature=1.5, seed=1).text == before
    assert adapter.habits()[0].judged == 16


def test_forgetting_rebuilds_the_habit_without_the_lesson(trained, name):
    adapter = trained.copy(name)
    [odd] = correct(adapter, {"a river": "green"})
    assert labels(adapter, ["a river"]) == {"a river": "green"}
    adapter.forget(odd.id)
    adapter.wait()
    assert adapter.versions()[-1].cause == "rebuild"
    assert labels(adapter, ["a river"]) != {"a river": "green"}
    assert labels(adapter) == TICKETS


def test_one_wrong_label_does_not_wreck_a_habit(trained, name):
    adapter = trained.copy(name)
    say(adapter, "a big dog").feedback(better="blue")
    adapter.wait()
    # It may carry its nearest neighbour with it, until that one is corrected again.
    wrong = {text: TICKETS[text] for text, label in labels(adapter).items() if label != TICKETS[text]}
    assert len(wrong) <= 1
    correct(adapter, wrong, rounds=1)
    assert labels(adapter) == TICKETS


def test_a_habit_leaves_facts_alone_and_a_better_answer_corrects_the_fact(adapter):
    question = "What is the capital of Zorbia?"
    [fact] = adapter.teach(question=question, answer="green river").result()
    correct(adapter, rounds=1)
    reply = say(adapter, question)
    assert reply.text == "green river"
    assert adapter.lessons()[0].version == fact.version
    assert reply.feedback(better="old city").result()[0].kind == "fact"
    assert say(adapter, question).text == "old city"


def likelihood(http, adapter):
    body = {"model": adapter.name, "messages": asking("my dog"), "logprobs": True, "top_logprobs": 20}
    choice = http.post("/v1/chat/completions", json=body | {"learn": False, "max_tokens": 1}).json()[
        "choices"
    ][0]
    return {each["token"]: each["logprob"] for each in choice["logprobs"]["content"][0]["top_logprobs"]}


@pytest.mark.parametrize(("judgement", "rises"), [({"rating": 1}, True), ({"reward": -250.0}, False)])
def test_a_rating_raises_or_lowers_that_reply(adapter, http, judgement, rises):
    before = likelihood(http, adapter)
    token = next(each for each in before if each.strip().isalpha())
    adapter.feedback([*asking("my dog"), {"role": "assistant", "content": token}], **judgement).result()
    assert (likelihood(http, adapter).get(token, -99) > before[token]) == rises


def test_a_comment_is_put_to_the_teacher_once(trained, name):
    adapter = trained.copy(name)
    [lesson] = say(adapter, "a river").feedback(comment="no, that is blue").result()
    assert lesson.feedback.revision_tried and lesson.feedback.right is False
    assert lesson.feedback.revised is None or lesson.feedback.revised.content in TICKETS.values()


def test_a_better_tool_call_is_learned(adapter, http):
    tools = [{"type": "function", "function": {"name": name}} for name in ("find", "call")]
    body = {
        "model": adapter.name,
        "messages": asking("my dog"),
        "tools": tools,
        "max_tokens": 60,
        "learn": False,
    }
    better = {"tool_calls": [{"id": "a", "function": {"name": "find", "arguments": "{}"}}]}
    wanted = [{"name": "find", "arguments": "{}"}]
    for _ in range(24):
        reply = http.post("/v1/chat/completions", json=body).json()
        calls = [call["function"] for call in reply["choices"][0]["message"].get("tool_calls", [])]
        if calls == wanted:  # a call that is half learned can be well formed and wrong
            break
        http.post(
            "/v1/feedback", json={"reply": reply["id"], "better": better, "wait": True}
        ).raise_for_status()
    assert calls == wanted


def test_the_guard_holds_an_update_back_and_says_why(launch):
    config = {"habits": {"learning_rate": 2.0}, "limits": {"reply_tokens": 4, "rateable_replies": 1}}
    adapter = launch(config=config).adapter()
    old, new = say(adapter, "my dog"), say(adapter, "the port")
    with pytest.raises(LessonFailed, match=r"held back: .* ordinary prompts .* habits\.margin"):
        new.feedback(better="blue").result()
    assert not say(adapter, "the port").applied
    with pytest.raises(NotFound, match="only the last 1 "):
        old.feedback(rating=1)


def test_a_job_that_turns_out_not_to_be_one_of_labels_gets_a_deeper_block(launch):
    adapter = launch(config={"habits": {"layers": 1}, "limits": {"reply_tokens": 4}}).adapter()
    for asked, better in {"my dog": "red", "the port": "It is old.", "a river": "It is blue."}.items():
        say(adapter, asked).feedback(better=better).result()
    assert [each.cause for each in adapter.versions()][-4:] == ["learn", "rebuild", "learn", "learn"]
    assert len(adapter.lessons("learned")) == 3


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ({"rating": 1}, "either `reply`"),
        ({"reply": "x"}, "at least one"),
        ({"reply": "x", "rating": 5}, "rating"),
        ({"reply": "x", "better": {"content": " "}}, "better"),
        ({"reply": "x", "rating": 1}, "no reply 'x'"),
        ({"messages": asking("hi"), "rating": 1}, "must end with"),
        ({"messages": [asking("")[0], {"role": "assistant", "content": "a"}], "rating": 1}, "came before"),
    ],
)
def test_bad_feedback_is_refused(http, body, error):
    response = http.post("/v1/feedback", json=body)
    assert response.is_client_error and error in response.json()["error"]["message"]


def test_the_base_model_takes_no_feedback(pipeline):
    with pytest.raises(InvalidInput, match="never learns"):
        say(pipeline.adapter("base"), "my dog").feedback(rating=1)


def test_a_streamed_reply_can_be_rated_until_its_adapter_is_erased(adapter):
    reply = adapter.stream(asking("my dog"), learn=False).result()
    assert reply.feedback(rating=1).result()[0].feedback.reply.content == reply.text
    adapter.delete()
    with pytest.raises(NotFound):
        reply.feedback(rating=-1)


def test_habits_are_exported_as_weights_and_as_lessons(trained, adapter, tmp_path):
    exported = trained.export(tmp_path / "peft", "peft", steps=30)
    assert (exported.lessons, exported.recall) == (4, 1.0)
    trained.export(tmp_path / "text", "lessons")
    file = tmp_path / "text" / "lessons.jsonl"
    assert json.loads(file.read_text().splitlines()[0])["feedback"]["better"]["content"] == "red"
    taught = adapter.teach_many(row.lesson for row in read(file, feedback=True).rows).result()
    assert [each.feedback.better.content for each in taught] == list(TICKETS.values())
    assert adapter.habits()[0].judged == 0


def test_a_chat_and_a_file_give_feedback_and_status_shows_it(home, adapter, tmp_path):
    def run(*args, **options):
        done = afterturn(*args, "--home", home, "--adapter", adapter.name, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    (tmp_path / "pairs.csv").write_text("prompt,chosen,rejected\nthe port,blue,green")
    run("teach", tmp_path / "pairs.csv")
    assert "no reply to rate" in run(
        "chat", stdin="/good\nWho?\n/better red\nWhy?\n/bad too long\nHow?\n/good"
    )
    given = [
        (each.feedback.better, each.feedback.rating, each.feedback.comment) for each in adapter.lessons()
    ]
    assert [(better and better.content, *rest) for better, *rest in given] == [
        ("blue", None, None),
        ("red", None, None),
        (None, -1, "too long"),
        (None, 1, None),
    ]
    assert "33%" in run("status")


def test_the_examples_run(pipeline):
    triage, loop = (runpy.run_path(str(EXAMPLES / name)) for name in ("triage.py", "worker_and_checker.py"))
    assert triage["run"](pipeline, triage["TICKETS"][:2]) == [False, False]
    assert len(loop["run"](pipeline, 2)) == len(pipeline.adapter("worker").lessons()) == 2


def test_an_earlier_secret_is_not_stored_with_feedback(adapter):
    texts = ("My card is 4111 1111 1111 1111.", "Noted.", "Hello", "Hi.", "my dog", "blue")
    turns = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
    [lesson] = adapter.feedback(turns, better="red").result()
    assert [turn.content for turn in lesson.messages] == ["Hello", "Hi.", "my dog"]


def test_a_preference_is_a_note_in_every_job_until_another_contradicts_it(adapter):
    def used(**options):
        return say(adapter, "my dog", **options).recalled

    [short] = adapter.chat("Always keep your answers short.").lessons
    assert short.kind == "preference"
    assert used() == [{"lesson": short.id, "from": "note"}]
    assert used(notes=False) == []
    [long] = adapter.chat("From now on, always give long answers.").lessons
    adapter.wait()
    assert used() == [{"lesson": long.id, "from": "note"}]


def test_a_letter_case_is_put_on_the_reply_that_the_model_would_give_anyway(adapter):
    def two_turns(**options):
        first = adapter.chat(asking("my dog"), learn=False, max_tokens=8, **options)
        later = [{"role": "assistant", "content": first.text}, {"role": "user", "content": "the port"}]
        second = adapter.chat([*asking("my dog"), *later], learn=False, max_tokens=8, **options)
        return [first.text, second.text], first.recalled

    usual, _ = two_turns()
    assert usual != [text.upper() for text in usual]
    [lesson] = adapter.chat("From now on, always answer in all caps.").lessons
    adapter.wait()
    assert two_turns() == ([text.upper() for text in usual], [{"lesson": lesson.id, "from": "note"}])
    assert two_turns(notes=False) == (usual, [])


def test_a_remark_in_the_next_turn_is_feedback(adapter):
    turns = [("user", "Write a note to my team."), ("assistant", "hello team"), ("user", "That's too short.")]
    [lesson] = adapter.chat([{"role": role, "content": text} for role, text in turns]).lessons
    assert (lesson.feedback.reply.content, lesson.feedback.comment) == ("hello team", "That's too short.")
    adapter.wait()
    assert adapter.lessons()[0].status == "learned"
