import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterturn.pipeline.language import (
    drafts_from_statement,
    drafts_from_turn,
    is_correction,
    phrase,
    question_topic,
    supersedes,
)
from afterturn.schemas.lessons import Draft, Turn


def phrased(statement):
    return phrase(Draft(form="statement", statement=statement))


@pytest.mark.parametrize(
    ("statement", "answer"),
    [
        ("My sister Ana lives in Porto", "Your sister Ana lives in Porto."),
        ("I am a nurse.", "You are a nurse."),
        ("i'm allergic to nuts", "You are allergic to nuts."),
        ("I wasn't born in Hull", "You weren't born in Hull."),
        ("We keep our bikes in the shed", "You keep your bikes in the shed."),
        ("My wife and I met in Prague", "You and your wife met in Prague."),
        ("My favourite song is My Way", "Your favourite song is My Way."),
        ("I was born in the US", "You were born in the US."),
        ("My train is at 7 am", "Your train is at 7 am."),
        ("The ship is named after Elizabeth I", "The ship is named after Elizabeth I."),
        ("Your name is Pip", "My name is Pip."),
        ("iOS 19 ships in June", "iOS 19 ships in June."),
    ],
)
def test_the_answer_speaks_to_the_user(statement, answer):
    assert phrased(statement).answer == answer


@pytest.mark.parametrize(
    ("statement", "value", "asked"),
    [
        (
            "My sister Ana lives in Porto",
            "Porto",
            ["Where does my sister live?", "Which city is Ana based in?"],
        ),
        ("The database runs on port 6543", "6543", ["Which port does the database run on?"]),
        ("Zorbia's capital is Quillhaven", "Quillhaven", ["What is the capital of Zorbia?"]),
        ("The bridge was built in 1938", "1938", ["When was the bridge built?"]),
        ("I have three cats", "three", ["How many cats do I have?"]),
        ("My parents live in Lyon", "Lyon", ["Where do my parents live?"]),
        ("Dr. Patel works as a vet", "vet", ["What is Dr. Patel's job?"]),
    ],
)
def test_questions_ask_for_the_value_without_giving_it(statement, value, asked):
    questions = phrased(statement).questions
    assert set(asked) <= set(questions)
    assert not any(value in question for question in questions)


def test_a_question_lesson_is_left_as_it_is():
    phrasing = phrase(Draft(form="question", question="who am i", answer="my friend"))
    assert (phrasing.questions, phrasing.answer, phrasing.statement) == (["who am i"], "my friend", None)


@pytest.mark.parametrize(
    ("text", "statements"),
    [
        ("My sister Ana lives in Porto", ["My sister Ana lives in Porto"]),
        ("Dr. J. Smith arrives at 9 a.m. daily.", ["Dr. J. Smith arrives at 9 a.m. daily."]),
        ("My sister lives in Porto. She is 30.", ["My sister lives in Porto.", "My sister is 30."]),
        ("I keep bees and I live in Hull", ["I keep bees.", "I live in Hull."]),
        ("I cycle, but if it rains I take the bus", ["I cycle, but if it rains I take the bus"]),
        ("Never deploy on Fridays", ["Never deploy on Fridays"]),
    ],
)
def test_nothing_that_is_taught_on_purpose_is_dropped(text, statements):
    assert [draft.statement for draft in drafts_from_statement(text)] == statements


_WORDS = (
    "no, my My I i'm the sister Ana Ana's is are was not it it's she lives moved to in at on a and but "
    ", . ? ( ) : 7 called who {s} \n"
)
_TEXT = st.text() | st.lists(st.sampled_from(_WORDS.split(" ")), max_size=12).map(" ".join)


@given(_TEXT, _TEXT)
def test_any_text_gives_lessons_that_can_be_phrased(first, second):
    messages = [
        Turn(role="user", content=first),
        Turn(role="assistant", content=""),
        Turn(role="user", content=second),
    ]
    taught = drafts_from_statement(first)
    assert taught
    assert is_correction(messages) in (True, False)
    assert question_topic(first) == question_topic(f" {first} ")
    for draft in [*taught, *drafts_from_turn(messages)]:
        assert draft.question or 3 <= len(phrase(draft).questions) <= 6
        assert supersedes(draft, draft) == bool(draft.topic)


@pytest.mark.parametrize(
    ("statement", "asked"),
    [
        ("My barber is Kemal.", True),
        ("My barber lives in Hull.", False),
        ("My son's barber is Kemal.", False),
    ],
)
def test_the_users_own_people_are_asked_for_by_what_they_do(statement, asked):
    assert ("Who cuts my hair?" in phrase(Draft(form="statement", statement=statement)).questions) == asked


@pytest.mark.parametrize("statement", ["New is better than old.", "Favourite is a British spelling."])
def test_a_subject_that_is_only_a_modifier_can_be_phrased(statement):
    assert len(phrase(Draft(form="statement", statement=statement)).questions) >= 3
