"""What feedback turns into, with no model."""

import itertools
import random

import pytest

from afterturn.pipeline.memory.feedback import feedback_draft, recent_turns, remark_draft
from afterturn.pipeline.memory.grading import GENERAL_QUESTIONS, cases_of
from afterturn.pipeline.readers import read
from afterturn.pipeline.training.examples import quiz
from afterturn.pipeline.training.habits.ordinary import beside_labels
from afterturn.pipeline.training.habits.recipe import recipe_for
from afterturn.pipeline.training.habits.remarks import named_label
from afterturn.pipeline.training.habits.replay import Difficulty
from afterturn.pipeline.training.habits.rows import Baseline, are_labels, raised, row_of
from afterturn.pipeline.training.habits.traits import asked_for, traits_of
from afterturn.schemas.habits import job_of
from afterturn.schemas.lessons import ChatTurn, Feedback, Lesson, ToolCall
from afterturn.schemas.messages.serving import Passage
from afterturn.schemas.messages.training import Score

_ids = itertools.count(1)


def turn(role, content, **fields):
    return ChatTurn(role=role, content=content, **fields)


def lesson(asked="Hi", better=None, **judgement):
    given = Feedback(reply=turn("assistant", "Yo"), better=better and turn("assistant", better), **judgement)
    draft = feedback_draft([turn("user", asked)], given, 1000)
    return Lesson(**dict(draft), id=next(_ids), adapter="a", status="learned", created=0, batch=1)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (100, 0), (10, -5)])
def test_rewards_are_weighed_against_the_running_baseline(scale, shift):
    lessons = [lesson(reward=scale * each + shift) for each in [0.1, 0.9] * 20]
    low, high = (row_of(each, Baseline.of(lessons)) for each in lessons[:2])
    assert low.weight == pytest.approx(-1, abs=0.1) and high.weight == pytest.approx(1, abs=0.1)
    assert high.ends and not low.ends


def test_a_better_reply_is_trained_and_not_the_model_s_own():
    row = row_of(lesson(better="Hello", rating=-1), Baseline.of([]))
    assert (row.answer, row.weight) == ("Hello", 1)


def test_labels_are_told_from_a_manner():
    def rows(*answers):
        return [row_of(lesson(f"ticket {at}", each), Baseline.of([])) for at, each in enumerate(answers)]

    assert are_labels(rows("billing", "login", "billing", "delivery"))
    assert are_labels(rows("card_arrival"))
    assert not are_labels(rows("Aye: Oslo.", "Aye: rinse it.", "Aye: herbs.", "Aye: no."))


def test_a_row_that_stays_wrong_is_drawn_less_and_less():
    difficulty, rows = Difficulty(), {at: row_of(lesson(better="a"), Baseline.of([])) for at in range(20)}

    def draws():
        return sum(0 in difficulty.draw(rows, 2, random.Random(seed)) for seed in range(200))

    difficulty.note(0, wrong := Score(loss=5, worst=5, right=False))
    at_first = draws()
    for _ in range(40):
        difficulty.note(0, wrong)
    assert at_first > 120 and draws() < 40


def test_a_job_is_the_system_prompt_whatever_follows():
    system = turn("system", "Label  it.\n")
    assert job_of([system, turn("user", "a")]) == job_of(
        [turn("system", "Label it."), turn("user", "b"), system]
    )
    assert job_of([system]) != job_of([turn("system", "Label that.")]) != job_of([turn("user", "a")])


def test_a_long_conversation_is_cut_before_a_user_turn():
    call = turn("assistant", "", tool_calls=[ToolCall(id="1", name="f", arguments="{}")])
    end = [turn("user", "Now?"), call, turn("tool", "x" * 5000)]
    system = turn("system", "Be kind.")
    assert recent_turns([system, turn("user", "Hi"), turn("assistant", "Yo"), *end]) == [system, *end]


def test_a_remark_is_feedback_on_the_reply_before_it():
    draft = remark_draft([turn("user", "Hi"), turn("assistant", "Yo"), turn("user", "too short")])
    assert (draft.messages[-1].content, draft.feedback.in_words()) == ("Hi", "Yo [too short]")
    assert remark_draft([turn("user", "too short")]) is None


def test_the_replies_that_obey_are_found_from_what_the_preference_changes():
    def passages(*texts):
        return [Passage(text=text, ended=True) for text in texts]

    said, plain = "Call me Captain.", passages("It is blue.", "Boil it, then wait.", "No.", "Try Oslo.")
    heeding = passages("It is blue, Captain.", "Boil it, then wait.", "Captain: no.", "Try Oslo captain")
    traits = asked_for(said, heeding, plain)
    assert [traits <= traits_of(each, said) for each in heeding] == [True, False, True, True]
    assert asked_for(said, plain, plain) == set()


@pytest.mark.parametrize(
    ("reply", "comment", "label"),
    [
        ("login", "No, that's billing", "billing"),
        ("login", "not login: lost card", "lost_card"),
        ("login", "billing or card, I guess", None),
        ("I can help with that.", "less about billing", None),
    ],
)
def test_a_comment_can_name_a_label_of_the_system_prompt(reply, comment, label):
    prompt = [
        turn("system", "Route it. Reply with one of: billing, card, lost_card or login."),
        turn("user", "a"),
    ]
    named = named_label(comment, turn("assistant", reply), [], prompt)
    assert (named and named.content) == label


def test_a_manner_s_teacher_is_shown_the_same_replies_from_one_update_to_the_next():
    def teachers(lessons):
        ordinary = recipe_for(lessons, {each.id: row_of(each, Baseline.of([])) for each in lessons}).ordinary
        return [row.teacher.prompt for row in ordinary if row.teacher.prompt]

    lessons = [
        lesson(f"Why {at}?", f"Aye, it is reason {at}.").model_copy(update={"id": at}) for at in range(1, 41)
    ]
    assert not teachers(lessons[:2])
    assert teachers(lessons[:3]) == teachers(lessons[:9]) != teachers(lessons)
    assert [turn.content for turn in teachers(lessons[:3])[0][:2]] == ["Why 1?", "Aye, it is reason 1."]


def rated(*pairs):
    """The recipe, and each lesson's row."""
    lessons = [lesson(f"Who {at}?", reward=reward) for at, (_, reward) in enumerate(pairs)]
    baseline = Baseline.of(lessons)
    rows = {
        each.id: row_of(each, baseline).model_copy(update={"answer": text})
        for each, (text, _) in zip(lessons, pairs, strict=True)
    }
    return recipe_for(lessons, {at: row for at, row in rows.items() if row.weight > 0}), [*rows.values()]


def test_a_judged_reply_is_taught_by_the_model_with_the_best_ones_in_its_prompt():
    good, bad = [("Ann did.", 9), ("Bo did.", 8), ("Cy did.", 9)], ("It is hard to say.", 1)
    recipe, rows = rated(bad, *good, bad)
    [row] = recipe.hindsight(rows[-1])
    assert rows[-1].weight < 0 < row.weight and row.teacher.share == 1
    assert [turn.content for turn in row.teacher.prompt[1::2]] == [text for text, _ in good]
    assert row.teacher.prompt[-1].content == "Who 4?"
    recipe, rows = rated(bad, *good[:2], bad)
    assert not recipe.hindsight(rows[-1])


@pytest.mark.parametrize(
    ("replies", "dropped"),
    [
        (["It is in Oslo.", "No idea.", "No idea.", "Ann wrote it.", "No idea."], {"No idea."}),
        (["Be brief.", "Be brief."], {"Be brief."}),
        (["billing", "billing", "login"], set()),
        (['{"to": "a"}', '{"to": "b"}', '{"to": "a"}', '{"to": "b"}', '{"to": "a"}'], set()),
    ],
)
def test_one_reply_that_pleases_for_any_prompt_is_not_raised_unless_it_is_a_label(replies, dropped):
    lessons = [lesson(f"Who {at}?", rating=1) for at in range(len(replies))]
    rows = {}
    for each, text in zip(lessons, replies, strict=True):
        prompt = [turn("system", "Be brief."), *each.messages]
        rows[each.id] = row_of(each, Baseline.of(lessons)).model_copy(
            update={"answer": text, "prompt": prompt}
        )
    assert set(replies) - {row.answer for row in raised(lessons, rows).values()} == dropped


def test_the_same_better_reply_to_many_prompts_is_the_user_s_wish():
    lessons = [lesson(f"Who {at}?", "I cannot say.") for at in range(3)]
    rows = {each.id: row_of(each, Baseline.of([])) for each in lessons}
    assert raised(lessons, rows) == rows


def test_no_habit_is_trained_on_the_questions_that_measure_retention():
    measured = {case.question for case in cases_of(read(GENERAL_QUESTIONS).rows)}
    held = {row.prompt[-1].content for row in beside_labels([])} | {question for question, _ in quiz()}
    assert measured and held and not measured & held
