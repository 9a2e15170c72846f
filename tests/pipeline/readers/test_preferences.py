import json

import pytest

from afterturn.pipeline.readers import Columns, read


def turn(role, content):
    return {"role": role, "content": content}


ASKED, GOOD, BAD = turn("user", "Hi?"), turn("assistant", "Hello."), turn("assistant", "What.")


@pytest.fixture
def rows(tmp_path):
    def of(*records, name="data.jsonl", **options):
        text = "\n".join(each if isinstance(each, str) else json.dumps(each) for each in records)
        (tmp_path / name).write_text(text)
        found = read(tmp_path / name, feedback=True, **options)
        return [row.lesson for row in found.rows] + [each.message for each in found.problems]

    return of


@pytest.mark.parametrize(
    "record",
    [
        {"prompt": "Hi?", "chosen": "Hello.", "rejected": "What."},
        {"prompt": [ASKED], "chosen": [GOOD], "rejected": [BAD]},
        {"prompt": "Hi?", "chosen": [ASKED, GOOD], "rejected": [ASKED, BAD]},
        {"chosen": "\n\nHuman: Hi?\n\nAssistant: Hello.", "rejected": "\n\nHuman: Hi?\n\nAssistant: What."},
        {"input": {"messages": [ASKED]}, "preferred_output": [GOOD], "non_preferred_output": [BAD]},
        {
            "conversations": [{"from": "human", "value": "Hi?"}],
            "chosen": {"from": "gpt", "value": "Hello."},
            "rejected": {"from": "gpt", "value": "What."},
        },
    ],
)
def test_every_layout_of_a_pair_is_the_same_feedback(rows, record):
    assert rows(record) == [{"messages": [ASKED], "feedback": {"reply": BAD, "better": GOOD}}]


def test_a_table_of_pairs_keeps_its_system_prompt(rows):
    [lesson] = rows("system,prompt,chosen,rejected", "Be kind.,Hi?,Hello.,What.", name="data.csv")
    assert lesson["messages"] == [turn("system", "Be kind."), ASKED]


def test_labels_are_ratings_unless_the_fields_are_named(rows):
    records = [
        {"prompt": "Hi?", "completion": "Hello.", "label": True},
        {"messages": [ASKED, BAD], "label": False},
    ]
    assert [each["feedback"] for each in rows(*records)] == [
        {"reply": GOOD, "rating": 1},
        {"reply": BAD, "rating": -1},
    ]
    assert rows(records[0], columns=Columns("prompt", "completion")) == [
        {"question": "Hi?", "answer": "Hello."}
    ]


def test_a_broken_pair_is_a_problem_of_its_row(rows):
    found = rows({"chosen": "a", "rejected": "b"}, {"prompt": "Hi?", "chosen": "", "rejected": "b"})
    assert found == ["there is no prompt for 'chosen'", "'chosen' is empty, or is no reply"]
