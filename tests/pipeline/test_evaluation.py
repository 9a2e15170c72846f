import pytest

from afterturn.pipeline.evaluation import GENERAL_QUESTIONS, Case, Score, cases_of, fault, rephrased, wilson
from afterturn.pipeline.readers import Row, read

ANSWERS = ["New York", "York", "Porto", "Ana", "Al"]


@pytest.mark.parametrize(
    ("reply", "reason", "expected"),
    [
        ("In NEW  york!", "stop", None),
        ("Ana also lives in New York.", "stop", None),
        ("York.", "stop", "it lacks the answer"),
        ("New York, New York, New", "length", "it did not stop"),
        ("New York or Porto.", "stop", "it also gives another row's answer, 'Porto'"),
    ],
)
def test_the_scoring_rule(reply, reason, expected):
    assert fault(Case("Where does Ana live?", "New York."), reply, reason, ANSWERS) == expected


def test_keywords_and_numbers():
    case = Case("Who won?", "The Otters won 12 to 3 in Leeds.", ["Otters", "12", "Leeds"])
    assert fault(case, "The otters, in Leeds.", "stop") is None
    assert fault(case, "The Otters, in 2012.", "stop") == "it lacks the answer"


@pytest.mark.parametrize(
    ("right", "total", "interval"), [(8, 10, (0.4902, 0.9433)), (0, 10, (0, 0.2775)), (30, 30, (0.8865, 1))]
)
def test_wilson_intervals(right, total, interval):
    assert wilson(right, total) == pytest.approx(interval, abs=1e-4)


def test_no_questions_give_no_rate():
    assert Score().summary() == {"right": 0, "total": 0, "rate": None, "interval": None}


def test_cases_of_each_kind_of_row():
    turns = [
        {"role": role, "content": text} for role, text in zip(["user", "assistant"] * 2, "abcd", strict=True)
    ]
    rows = [
        Row("line 1", {"question": "Who is on call?", "answer": "Ana"}),
        Row("line 2", {"question": "who is on call", "answer": "Bo"}, ["Who has the pager?"]),
        Row("line 3", {"statement": "My sister lives in Porto."}),
        Row("line 4", {"messages": turns}),
    ]
    pair, statement, dialogue = cases = cases_of(rows)
    assert (pair.where, pair.answer, pair.from_statement) == ("line 2", "Bo", False)
    assert statement.from_statement and "Porto" in statement.answer and "Porto" not in statement.question
    assert (dialogue.history, dialogue.question, dialogue.answer) == (turns[:2], "c", "d")
    assert [(case.question, case.answer) for case in rephrased(cases)] == [("Who has the pager?", "Bo")]


def test_no_general_question_gives_its_answer_away():
    cases = cases_of(read(GENERAL_QUESTIONS).rows)
    assert len(cases) == 30
    assert all(fault(case, case.question, "stop") for case in cases)
