"""What a document teaches. The documents are model-written."""

import pytest

from afterturn.pipeline.readers.documents.facts import PASSAGE
from afterturn.schemas.errors import TooLarge


@pytest.fixture
def taught(lessons):
    return lambda text: [each[0] if len(each) == 1 else each for each in lessons(text, "a.md")]


@pytest.mark.parametrize(
    "text",
    [
        "# Kin\n## Ana\n- Born: 3 May\n## Rui\n- Born: 9 June",
        "#\xa0Kin \n##\xa0Ana\n-\xa0Born:\xa03 May \n## Rui\n- Born: 9 June",
        "Kin\n===\nAna\n---\nBorn: 3 May\n\nRui\n---\nBorn: 9 June",
        "---\ntitle: Kin\n---\n**Ana**\n* **Born:** 3 May\n\n**Rui:**\nBorn: 9 June",
        "Kin:\n- Ana\n  - Born: 3 May\n- **Rui**\n  - Born: 9 June",
        "Kin\n\nAna\n• Born: 3 May\n\nRui\n• Born: 9 June",
        "<h1>Kin</h1>\n\n<details><summary>Ana</summary>\n\nBorn: 3 May\n</details>\n\n"
        "<h6>Rui</h6><p>Born: 9 June",
    ],
)
def test_a_lesson_carries_what_gives_it_a_subject(taught, text):
    assert taught(text) == ["Kin, Ana:\nBorn: 3 May", "Kin, Rui:\nBorn: 9 June"]


def test_a_subject_that_the_text_has_is_not_added(taught):
    assert taught("# Notes\nMy cat is Tom.\n## Ana\nAna paints.") == ["My cat is Tom.", "Notes:\nAna paints."]


def test_a_lead_in_governs_what_follows_and_no_more(taught):
    text = "Bo is allergic. He must never eat:\n- Peanuts\n- Shellfish\n\nRice is fine."
    assert taught(text) == ["Bo is allergic.", "He must never eat:\n- Peanuts\n- Shellfish", "Rice is fine."]
    text = "On Fridays:\n- The office shuts at four.\n- Nobody deploys."
    assert taught(text) == ["On Fridays:\nThe office shuts at four.", "On Fridays:\nNobody deploys."]


def test_a_long_paragraph_is_cut_between_sentences(taught):
    sentences = [f"Dr. Okafor sees patients in room {number}.5 of the east wing." for number in range(9)]
    found = [each.removeprefix("Clinic:\n") for each in taught("# Clinic\n" + " ".join(sentences))]
    assert " ".join(found) == " ".join(sentences)
    assert all(len(each) <= PASSAGE and each.startswith("Dr. Okafor") for each in found)


def test_a_procedure_and_code_stay_whole(taught):
    steps = "1. Stop the pump.\n2. Run:\n   ```sh\n   # A: no\n   drain --all\n   ```\n3. Wait."
    code = "```sh\nfill\n\n| tee log\n```"
    assert taught(f"# Tank\n{steps}\n\nTo refill it:\n\n{code}") == [
        f"Tank:\n{steps}",
        f"Tank, To refill it:\n{code}",
    ]


def test_a_long_numbered_list_is_facts(taught):
    assert len(taught("# Shelves\n" + "".join(f"{n}. Shelf {n} is full.\n" for n in range(1, 41)))) == 40


@pytest.mark.parametrize(
    "table",
    [
        "| Site | Port | Owner |\n|---|--:|---|\n| East | **6543** | Ana |\n| West | 5433 | |",
        "Site | Port | Owner\n--- | --- | ---\nEast | 6543 | Ana\nWest | 5433",
        "| Site | Port | Owner |\n| East | 6543 | Ana |\n| West | 5433 |",
        "<table><tr><td>Site</td><td>Port</td><td>Owner</td></tr>\n<tr><td>East</td><td>6543</td><td>Ana</td></tr>\n"
        "<tr><td>West</td><td>5433</td></tr></table>",
    ],
)
def test_a_table_gives_facts_by_row_and_column(taught, table):
    assert taught(table) == ["Site East, Port: 6543", "Site East, Owner: Ana", "Site West, Port: 5433"]


def test_a_row_is_named_by_as_many_cells_as_tell_it_apart(taught):
    table = "| Day | Shift | Lead |\n|-|-|-|\n| Mon | Early | Ana |\n| | Late | Bo |\nCy stands in."
    assert taught(table) == [
        "Day Mon, Shift Early, Lead: Ana",
        "Day Mon, Shift Late, Lead: Bo",
        "Cy stands in.",
    ]


def test_a_bar_in_a_cell_cuts_nothing_off(reading):
    found = reading("| Job | Command |\n|-|-|\n| Count | `ls | wc` |\n| Page | `ls \\| less` |")
    assert [problem.where for problem in found.problems] == ["line 3"]
    assert [row.lesson for row in found.rows] == [{"statement": "Job Page, Command: `ls | less`"}]


@pytest.mark.parametrize(
    "text",
    [
        "Question | Answer\n--- | ---\nWho? | Ana\nWhere? | Porto",
        "**Who?**\nAna\n\n**Where?**\n\nPorto",
        "Who?\nAna\nWhere?\n\nPorto",
        "1. **Who?**\n   Ana\n2. Where?\n   Porto",
        '# FAQ\n* [Who?](#who)\n\n<h3 name="who">\nWho?\n</h3>\n\nAna\n![her](a.png)\n### Where?\nPorto',
        "<details>\n<summary>Who?</summary>\n\nAna\n\n</details>\n<details><summary>Where?</summary>Porto</details>",
    ],
)
def test_questions_find_their_answers(taught, text):
    assert taught(text) == [("Who?", "Ana"), ("Where?", "Porto")]


def test_a_question_that_two_sections_ask_keeps_both_answers(taught):
    text = "## Returns\n### How long?\n30 days\n## Repairs\n### How long?\nA year"
    assert taught(text) == [("Returns: How long?", "30 days"), ("Repairs: How long?", "A year")]


def test_a_question_with_no_answer_does_not_refuse_a_document(reading):
    found = reading("# Plan\nBo leads.\n\nWho pays?")
    assert (len(found.rows), found.problems) == (1, []) and "Line 4 asks a question" in found.notes[0]


@pytest.mark.parametrize(
    "markup",
    [
        '<p align="center">\n<img src="logo.png" alt="Logo">\n</p>',
        "[![build](https://ci.example/b.svg)](https://ci.example) ![logo][l]\n\n[l]: logo.png",
        '<a href="https://ci.example"><img src="b.svg"></a> <br>',
        "<!-- Bo sings. -->\n<div>\n\n</div>\n<script>\nrun()\n</script>",
        "[Install](#install) | [Manual](docs/manual.md)",
        "- ~~Bo sings.~~\n- <del>Bo hums.</del>",
        "> [!NOTE]",
    ],
)
def test_markup_alone_teaches_nothing(taught, markup):
    assert taught(f"{markup}\n\nAna paints.\n\n{markup}") == ["Ana paints."]


@pytest.mark.parametrize(
    ("text", "statement"),
    [
        ("Standup is at ~~9:00~~ *9:40*.\n![logo](logo.png)\n[1]: page.md", "Standup is at 9:40."),
        ("- [ ] Move to port 7000", "To do: Move to port 7000"),
        ("See [the wiki](https://w.example) &amp; [this](#a).", "See the wiki (https://w.example) & this."),
        ("Write to <ops@a.example>, and press <kbd>F5</kbd>.", "Write to ops@a.example, and press F5."),
        ("**Never deploy on Fridays**", "Never deploy on Fridays"),
        ("- Category: hardware", "Category: hardware"),
        (r"2*3*4 is in __init__.py, as List<String>, on \\files\share.", None),
    ],
)
def test_a_statement_is_what_a_reader_sees(taught, text, statement):
    assert taught(text) == [statement or text]


def test_markup_in_a_labelled_answer_stays(taught):
    answer = "Use <b>, or:\n<div>\n**Bold**"
    assert taught(f"Q: How?\nA: {answer}\nQ: Who?\nA: Ana") == [("How?", answer), ("Who?", "Ana")]


def test_a_table_in_a_code_block_is_not_the_file(taught):
    assert len(taught("# Import\nIt reads:\n```\nquestion,answer\nWho?,Ana\n```\nThat is all.")) == 2


@pytest.mark.parametrize("text", [">" * 500 + " Deep.", "<div>" * 5000 + "Deep."], ids=["quotes", "tags"])
def test_deep_nesting_is_refused_and_not_cut_off(reading, text):
    with pytest.raises(TooLarge, match="nested"):
        reading(text)
