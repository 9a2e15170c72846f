import pytest

from afterturn.schemas.details import (
    before_invention,
    find,
    has_said,
    has_served,
    is_under_way,
    names_and_figures,
)


def test_names_and_figures_are_found_whole():
    text = "We drive a 2016 Skoda Octavia to Cape Town. Write to ana@example.org by 09:30."
    assert names_and_figures(text) == ["2016 Skoda Octavia", "Cape Town", "ana@example.org", "09:30"]


def test_a_title_is_part_of_its_name():
    assert names_and_figures("Our vet is Dr. Okafor. She is kind.") == ["Dr. Okafor"]


def test_a_detail_is_under_way_from_its_first_letters_to_its_last():
    replies = ("Go to Ca", "Go to Cape Town", "Go to Cape Town,", "Go to inCa", "Go to")
    assert [is_under_way(["Cape Town"], each) for each in replies] == [True, True, False, False, False]


def test_a_fact_is_said_only_whole_and_with_no_blank():
    replies = ("On 17 March.", "On 20 March.", "On 17 March", "Hi [?], on 17 March.")
    assert [has_said(["17 March"], "When is it?", each) for each in replies] == [True, False, False, False]
    assert has_said(["17 March"], "Which day in March?", "The 17th")


def test_a_detail_is_not_found_inside_another_word_or_number():
    assert (find("4", "in 2024 or 45"), find("Ana", "banana"), find("ana", "Dear Ana,")) == ([], [], [5])


@pytest.mark.parametrize(
    ("asked", "reply", "served"),
    [
        ("How old is Sofie?", "She is 4", False),  # it might go on to be 44
        ("How old is Sofie?", "She is 4.", True),
        ("Describe my daughter", "She is 4.", False),
        ("Describe my daughter", "Sofie is 4.", True),
        ("Describe my daughter", "Sofie, oh Sofie", True),
        ("Is Sofie 4?", "Yes,", False),
    ],
)
def test_a_block_has_served_once_what_was_lacking_is_said_or_repeated(asked, reply, served):
    assert has_served(["Sofie", "4"], asked, reply) is served


def test_a_block_that_repeats_the_start_of_its_detail_has_served():
    replies = ("Thanks, Sunniva", "Thanks, Sunniva Sunni", "Go Achter, Achter")
    assert [has_served(["Sunniva Achterberg"], "Thank her", each) for each in replies] == [False, True, True]


def test_a_teachers_reply_is_cut_before_what_it_invents():
    fact = "My sister is called Ingrid."
    assert before_invention("Dear Ingrid, happy 25th birthday", fact) == "Dear Ingrid, happy"
    assert before_invention("Love from Tom to Ingrid", fact) == "Love from"
    assert before_invention("Happy birthday, Ingrid!", fact) == "Happy birthday, Ingrid!"
