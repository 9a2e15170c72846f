import orjson
import pytest

from afterturn.pipeline.readers import Columns
from afterturn.schemas.errors import InvalidInput, TooLarge

PAIR = {"question": "Who?", "answer": "Ana"}
TURNS = [{"role": "user", "content": "Who?"}, {"role": "assistant", "content": "Ana"}]
ONE = orjson.dumps(PAIR).decode()


@pytest.mark.parametrize(
    ("record", "lesson"),
    [
        ({"Question ": " Who?", "ANSWER": ["Ana"], "perturbed_answer": ["Bo"]}, PAIR),
        ({"prompt": "Who?", "completion": " Ana"}, PAIR),
        ({"src": "Who?", "pred": "Bo", "alt": "Ana", "answers": ["Bo"]}, PAIR),
        ({"instruction": "Who?", "input": "", "output": "Ana", "text": "all of it"}, PAIR),
        ({"instruction": "Add.", "input": "1 2", "output": 3}, {"question": "Add.\n\n1 2", "answer": "3"}),
        ({"instruction": "Be brief.", **PAIR}, PAIR | {"question": "Be brief.\n\nWho?"}),
        ({"instruction": "Who?", "instances": [{"input": "", "output": "Ana"}]}, PAIR),
        (
            {
                "Definition": ["Add."],
                "Negative Examples": [PAIR],
                "Instances": [{"input": "1 2", "output": ["3"]}],
            },
            {"question": "Add.\n\n1 2", "answer": "3"},
        ),
        ({"instruction": "Be brief.", "data": [PAIR]}, PAIR | {"question": "Be brief.\n\nWho?"}),
        (
            {
                "messages": [
                    TURNS[0] | {"content": [{"type": "text", "value": "Who?"}], "loss_weight": 0.0},
                    TURNS[1],
                ]
            },
            {"messages": TURNS},
        ),
        ({"text": "Ana lives here."}, {"statement": "Ana lives here."}),
        ({"text": "Q: Who?\nA: Ana"}, PAIR),
        ({"statement": "Ana lives here.", "question": None}, {"statement": "Ana lives here."}),
        (PAIR | {"statement": None, "messages": None}, PAIR),
        ({"messages": TURNS}, {"messages": TURNS}),
        (TURNS, {"messages": TURNS}),
        ({"prompt": TURNS[:1], "completion": TURNS[1:]}, {"messages": TURNS}),
        (
            {"messages": [{"role": "user", "content": [{"type": "text", "text": "Who?"}]}, TURNS[1]]},
            {"messages": TURNS},
        ),
        (
            {
                "system": "Hi.",
                "conversations": [{"from": "human", "value": "Who?"}, {"from": "gpt", "value": "Ana"}],
            },
            {"messages": [{"role": "system", "content": "Hi."}, *TURNS]},
        ),
    ],
)
def test_each_shape_of_record(reading, record, lesson):
    for content in (orjson.dumps(record), orjson.dumps([record], option=orjson.OPT_INDENT_2)):
        assert [row.lesson for row in reading(content).rows] == [lesson]


@pytest.mark.parametrize(
    "text",
    [
        f"[{ONE},{ONE},]",
        f"[\n{ONE},\n{ONE}\n]",
        f"// mine\n{ONE}, // one\n\n/* two */ {ONE},\n",
        f"{ONE}{ONE}",
        f'{{"version": 1, "tags": ["a"], "data": [\n{ONE},\n{ONE}\n]}}',
        orjson.dumps(PAIR, option=orjson.OPT_INDENT_2).decode() * 2,
    ],
)
def test_each_way_to_hold_several(lessons, text):
    assert lessons(text) == [("Who?", "Ana")] * 2


@pytest.mark.parametrize("number", ["1.50", "007", "-0", "1e3", "123456789012345678901234567890", "true"])
def test_a_number_keeps_its_text(lessons, number):
    assert lessons(f'{{"question": "1.0, // or?", "answer": {number}}}') == [("1.0, // or?", number)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"question": "Who?", "answer": "An', "not valid JSON"),
        ('{"question": "Who?", "answer": "\\ud800"}', "not valid JSON"),
        ("Who? Ana", "expected a JSON object"),
        ('{"question": "Who?"}', "no answer"),
        ('{"question": "Who?", "answer": NaN}', "'answer' is empty"),
        ('{"question": "Who?", "answer": ["Ana", "Bo"]}', "a list of 2"),
        ('{"question": "a", "answer": "b", "prompt": "c", "completion": "d"}', "--question and --answer"),
        ('{"text": "I lost my card", "label": 3}', "--statement text"),
        ('{"messages": [{"role": "user", "content": "Who?"}]}', "assistant turn after it"),
        ('{"messages": [{"role": "robot", "content": "Who?"}]}', "role 'robot'"),
        ('{"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}', "'image_url'"),
        ('{"messages": [{"role": "user", "content": [{"type": "image", "value": "a.png"}]}]}', "not text"),
        ('{"messages": [{"role": "assistant", "content": "Bo", "loss_weight": 0.0}]}', "weight 0"),
        ('{"messages": [{"role": "assistant", "tool_calls": [{}]}]}', "calls a tool"),
        (f'{{"text": "{"x" * 32_001}"}}', "limits.lesson_characters"),
        ('{"a":' * 100 + "1" + "}" * 100, "limit of 64"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_line_spoils_only_itself(reading, line, message):
    for text, where in ((f"{ONE}\n\n{line}\n{ONE}", "line 3"), (f"{line}\n{ONE}\n{ONE}", "line 1")):
        found = reading(text, "a.jsonl")
        assert [(problem.where, message in problem.message) for problem in found.problems] == [(where, True)]
        assert len(found.rows) == 2


def test_problems_in_one_document_have_lines_too(reading):
    assert [each.where for each in reading(f'[\n{ONE},\n\n{{"a":\n1}}]').problems] == ["line 4"]
    assert [each.where for each in reading(f"[{ONE}, {{}}]").problems] == ["line 1, item 2"]
    with pytest.raises(InvalidInput, match="line 3: this is not valid JSON"):
        reading(f"[\n{ONE}\n{ONE}\n]")
    with pytest.raises(TooLarge, match="nested"):
        reading("[" * 100_000)


def test_named_keys_and_what_is_kept_for_evaluation(reading):
    text = '{"Ask": "Who?", "say": "Ana", "again": ["Which one?"], "keywords": "1,000, Ana", "id": 7}'
    [row] = reading(text, columns=Columns("ask", "Say", rephrase="again")).rows
    assert (row.lesson, row.rephrasings) == (PAIR, ["Which one?"])
    assert (row.keywords, row.extra) == (["1,000", "Ana"], {"id": "7"})
    with pytest.raises(InvalidInput, match="--rephrase names 'again'"):
        reading(ONE, columns=Columns(rephrase="again"))


def test_a_replaced_answer_is_noted(reading):
    assert "line 1 has another answer on line 2" in reading(f"{ONE}\n{ONE.replace('Ana', 'Bo')}").notes[0]


@pytest.mark.parametrize(
    ("field", "good", "bad"),
    [
        ("label", True, False),
        ("Label", "1", "0"),
        ("kto_tag", "TRUE", "False"),
        ("rating", 1, -1),
        ("label", "fine", "bad"),
    ],
)
def test_a_row_that_is_labelled_bad_is_never_taught(reading, field, good, bad):
    rows = [PAIR | {field: good}, PAIR | {"answer": "Bo", field: bad}]
    table = f"question,answer,{field}\nWho?,Ana,{good}\nWho?,Bo,{bad}"
    for content in (orjson.dumps(rows), table):
        found = reading(content)
        assert [row.lesson for row in found.rows] == [PAIR] and "labelled bad" in found.notes[0]


def test_a_label_that_is_a_class_or_the_answer_is_no_verdict(lessons):
    assert len(lessons("question,answer,label\nA?,a,0\nB?,b,2\n")) == 2
    assert lessons('{"text": "Is it?", "label": false}', columns=Columns("text", "label")) == [
        ("Is it?", "false")
    ]
    with pytest.raises(InvalidInput, match=r"no lessons.*labelled bad"):
        lessons(orjson.dumps(PAIR | {"label": False}))
