import pytest

from afterturn.pipeline.readers import Columns, Entry, Layout, read_records
from afterturn.schemas.errors import InvalidInput


@pytest.mark.parametrize(
    "text",
    [
        'question,answer\n"Who, then?",007\n',
        "Question ; ANSWER\nWho, then?;007\n;\n;\n",
        "sep=;\nquestion;answer\nWho, then?;007\n",
        'Facts\nExported,today\n\nid,answer,question,\n\n1, 007, "Who, then?" ,\n',
        "Text\n\nquestion|answer\nWho, then?|007\nquestion|answer\n",
    ],
)
def test_tables_as_people_save_them(lessons, text):
    assert lessons(text, "a.csv") == lessons(text) == [("Who, then?", "007")]


def test_bad_rows_are_reported_by_line_and_no_answer_is_cut(reading):
    text = 'question,answer\nA?,"two\nlines"\nB?,red, green\nC?\nD?,"open\nE?,fine\n'
    found = reading(text, "a.csv")
    assert [row.lesson["answer"] for row in found.rows] == ["two\nlines", "fine"]
    assert [str(problem)[:24] for problem in found.problems] == [
        "line 4: 3 values for 2 c",
        "line 5: 'answer' is empt",
        "line 6: a quote is not c",
    ]


def test_quotes_that_are_text(lessons):
    assert lessons('question\tanswer\n"Emma" is by?\tAusten\nSize?\t5"\n') == [
        ('"Emma" is by?', "Austen"),
        ("Size?", '5"'),
    ]


def test_the_commas_of_a_single_column_are_text(lessons):
    assert lessons('statement\nAna, my sister, paints.\n"Bo, too."\n', "a.csv") == [
        ("Ana, my sister, paints.",),
        ("Bo, too.",),
    ]


@pytest.mark.parametrize(
    ("text", "asked", "message", "settled"),
    [
        (
            "Frage;Antwort\nWho?;Ana\n",
            {},
            "'frage', 'antwort'.*--question",
            {"columns": Columns("Frage", "Antwort")},
        ),
        ("Who?\tAna\nWho?\tAna\n", {}, "--no-header", {"header": False}),
        ("text,category\nWho?,Ana\n", {}, "--answer category", {"columns": Columns("text", "category")}),
        ("question,answer,answer\nWho?,Bo,Ana\n", {}, "answer#2", {"columns": Columns(answer="answer#2")}),
        ("1\tWho?\tAna\n", {"header": False}, "'1', '2', '3'", {"columns": Columns("2", "3")}),
        (
            "Who?;Ana;1,5\n",
            {"header": False},
            "--separator",
            {"separator": ";", "columns": Columns("1", "2")},
        ),
    ],
)
def test_an_ambiguous_table_names_the_flag_that_settles_it(lessons, text, asked, message, settled):
    with pytest.raises(InvalidInput, match=message):
        lessons(text, **asked)
    assert set(lessons(text, **asked | settled)) == {("Who?", "Ana")}


def test_plain_records_of_a_table_with_no_header(tmp_path):
    (path := tmp_path / "a.tsv").write_text("Good, I think\t4,27\n\nBad, I fear\t3\n")
    assert read_records(path, layout=Layout(header=False)).items == [
        Entry("line 1", {"1": "Good, I think", "2": "4,27"}),
        Entry("line 3", {"1": "Bad, I fear", "2": "3"}),
    ]


def test_a_table_can_mix_kinds_of_lesson(lessons):
    text = "question,answer,statement\nWho?,Ana,\n,,Bo sings.\n"
    assert lessons(text) == [("Who?", "Ana"), ("Bo sings.",)]


def test_two_stray_quotes_do_not_swallow_the_rows_between_them(reading):
    found = reading('question,answer\nWidth?,"55\nWho?,Ana\nHeight?,27"\n')
    assert [row.lesson["answer"] for row in found.rows] == ["Ana", '27"']
    assert [problem.where for problem in found.problems] == ["line 2"]
    unsure = reading('front,back\nwidth,"55\nheight,27"\n')
    assert "Line 2 has a quoted value whose lines look like rows" in unsure.notes[0]
    prose = reading('question,answer\nWho?,"Ana\nWhy?, you ask"\n')
    assert (len(prose.rows), prose.problems, prose.notes) == (1, [], [])
