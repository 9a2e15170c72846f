import pytest


@pytest.mark.parametrize(
    "text",
    [
        "Q: Who?\nA: Ana",
        "My quiz\n\nquestion : Who?\n\nanswer:\n\nAna",
        "1. **Q:** Who?\n   **A:** Ana",
        "**Q1: Who?**\nA1: Ana\n---\n",
        "Q: Who? A: Ana",
        "---\ntitle: Mine\n---\nFAQ\n===\n<!-- not\nthis -->\n## Who?\n\nAna\n",
        "# Facts\n\n| Question | Answer |\n|---|:-:|\n| Who? | Ana |\n",
    ],
)
def test_ways_to_write_a_question(lessons, text):
    assert lessons(text, "a.md") == [("Who?", "Ana")]


def test_banners_categories_and_keywords(reading):
    text = "#####\n# FACTS\n#####\n=====\nCATEGORY: Kin\n=====\n\nQ: Who?\nA: Ana\n"
    text += "KEYWORDS: A, na\n\n####\n# End\n"
    [row] = reading(text).rows
    assert (row.where, row.lesson["answer"], row.keywords) == ("line 8", "Ana", ["A", "na"])
    assert row.extra == {"category": "Kin"}


def test_statements(lessons):
    text = (
        "- Ana lives\n  in Porto\n2. Bo paints\n\n"
        "The staging database, which we moved in the spring, now runs in\nLisbon.\nIt is fast.\n\n"
        "my cat is tom\nmy dog is rex\n"
    )
    assert [statement for (statement,) in lessons(text)] == [
        "Ana lives in Porto",
        "Bo paints",
        "The staging database, which we moved in the spring, now runs in Lisbon.",
        "It is fast.",
        "my cat is tom",
        "my dog is rex",
    ]


def test_statements_with_commas_are_no_table(lessons):
    assert len(lessons("Ana, my sister, paints.\nBo, my brother, sings.\n")) == 2
    assert len(lessons("The rent is 1,200.\nThe deposit is 2,400.\n")) == 2


def test_an_answer_keeps_its_lines_lists_and_code(lessons):
    answer = "Like this.\nReally.\n\n- one\n- two\n\n```sh\n# Q: no\n\nA: no\n```\n\n  Indented."
    assert lessons(f"Q: How?\nA: {answer}\n\nQ: Who?\nA: Ana") == [("How?", answer), ("Who?", "Ana")]


def test_a_paragraph_after_an_answer_is_never_cut_off_silently(reading, lessons):
    text = "Q: Who?\nA: Ana.\n\nShe paints.\n"
    assert lessons(text) == [("Who?", "Ana."), ("She paints.",)]
    assert "Line 4" in reading(text).notes[0] and "--format qa" in reading(text).notes[0]
    assert lessons(text, format="qa") == [("Who?", "Ana.\n\nShe paints.")]


def test_halves_of_pairs_are_problems(reading):
    found = reading("A: Bo\n\nWho is it?\n\nQ: What?\nQ: Who?\nA: Ana\nA: Cy\n")
    assert [problem.where for problem in found.problems] == ["line 1", "line 3", "line 5", "line 8"]
    assert len(found.rows) == 1


def test_a_heading_asks_wherever_its_question_mark_is(lessons):
    assert lessons("## Who is on call? (weekdays)\0\n\nAna") == [("Who is on call? (weekdays)", "Ana")]
