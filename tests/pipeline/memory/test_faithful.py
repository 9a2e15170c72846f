"""Each case is something that a small model may write, and that must not become a lesson."""

import pytest

from afterturn.pipeline.memory import faithful
from afterturn.schemas.messages.listening import Clash

KIDS = "got two kids, Emil is 7 and Sofie just turned 4"


def clash(said, comes, old, goes):
    new, gone = said.index(comes), old.index(goes)
    return Clash(score=1, new=(new, new + len(comes)), old=(gone, gone + len(goes)))


def test_a_true_rewrite_is_kept_in_the_users_spelling():
    kept = faithful.resolved(
        "My sister Ingrid lives in Bergen.", "she lives in bergen", "My sister is Ingrid."
    )
    assert kept == "My sister Ingrid lives in bergen."
    assert len(faithful.tidied("I have two kids.\nEmil is 7.\nSofie is 4.", KIDS)) == 3


def test_a_line_that_starts_with_a_pronoun_stays_with_the_one_before():
    lines = faithful.tidied("My boss is Tom.\nHe rides a Vespa.", "my boss is Tom, he rides a Vespa")
    assert lines == ["My boss is Tom. He rides a Vespa."]


@pytest.mark.parametrize(
    ("said", "written"),
    [
        (KIDS, "I have two kids.\nEmil is 7.\nSophie is 4."),
        (KIDS, "I have two kids.\nEmil is 17.\nSofie is 4."),
        (KIDS, "I have two kids.\nEmil is 7."),
        (KIDS, "I have two kids.\nEmil is 4.\nSofie is 7."),
        (KIDS, "I have two adopted kids.\nEmil is 7.\nSofie is 4."),
        (KIDS, ""),
        ("my weekend hobbies: darts, macrame", "My weekend hobbies are darts."),
        ("I don't eat meat lol", "I eat meat."),
        ("I live in bc, near Victoria", "I live in British Columbia, near Victoria."),
        ("btw my email is jo.k@example.org", "My email is k.jo@example.org."),
    ],
)
def test_a_rewrite_that_alters_adds_or_loses_something_is_refused(said, written):
    assert faithful.tidied(written, said) == []


def test_a_clause_that_a_rewrite_leaves_out_is_found():
    said = "I don't drink tea, never have, it's chicory every morning for me"
    assert faithful.left_out(["I don't drink tea."], said) == ["it's chicory every morning for me"]
    assert faithful.left_out(["I don't drink tea.", "I drink chicory every morning."], said) == []


def test_a_correction_must_hold_the_new_value_and_not_the_old():
    old, said = "My manager is Tom.", "scratch that about Tom, I report to Fiona"
    found = clash(said, "Fiona", old, "Tom")
    assert faithful.corrected("My manager is Fiona.", said, old, found) == "My manager is Fiona."
    for written in (
        old,
        "My manager is Tom and Fiona.",
        "My manager is Fiona Smith.",
        "My manager is not Fiona.",
    ):
        assert faithful.corrected(written, said, old, found) is None


def test_a_value_is_substituted_whole_though_only_a_piece_of_it_was_found():
    old, said = "My call is at 11:30 with Ana.", "no, 13:15"
    assert faithful.substituted(said, old, clash(said, "15", old, "11")) == "My call is at 13:15 with Ana."


@pytest.mark.parametrize(
    ("old", "said", "guess", "outcome"),
    [
        ("Emil is 7 and Sofie is 4.", "I said 7 but he is 8", "4", "Emil is 8 and Sofie is 4."),
        ("Room 4 holds 20.", "no, room 4 holds 8", "20", "Room 4 holds 8."),
    ],
)
def test_a_number_that_the_correction_calls_wrong_is_the_one_that_goes(old, said, guess, outcome):
    found = faithful.located(clash(said, "8", old, guess), said, old)
    assert faithful.substituted(said, old, found) == outcome


@pytest.mark.parametrize(
    ("old", "goes", "said", "comes", "outcome"),
    [
        ("My test is on March 12.", "March 12", "no, 19", "19", "My test is on March 19."),
        ("My test is on March 12.", "12", "I meant March 19", "19", "My test is on March 19."),
        ("My test is on March 12.", "March 12", "I meant April 19", "19", "My test is on April 19."),
        ("It is due on 3 May.", "3 May", "we have until 28 June", "28", "It is due on 28 June."),
        ("I read Emma.", "Emma", "now it's Nine Wet Sundays", "Nine", "I read Nine Wet Sundays."),
    ],
)
def test_a_value_of_several_words_changes_as_a_whole(old, goes, said, comes, outcome):
    found = faithful.located(clash(said, comes, old, goes), said, old)
    assert faithful.substituted(said, old, found) == outcome


def test_sentences_with_other_names_beside_their_values_are_about_different_things():
    old = "My sister Ana lives in Porto."
    for said, differs in (("My sister Eva lives in Braga.", True), ("My sister lives in Braga.", False)):
        assert faithful.differ_elsewhere(said, old, clash(said, "Braga", old, "Porto")) == differs


def test_a_question_about_something_else_is_not_kept():
    assert faithful.asks_about("Where do I live?", "I live in Leeds.")
    assert not faithful.asks_about("What car do I drive?", "I live in Leeds.")
