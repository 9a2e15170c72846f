from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterturn.pipeline.text.dates import anchored, unanchored, with_anchors_of
from afterturn.pipeline.text.envelope import opened
from afterturn.pipeline.text.secrets import holds_secret
from afterturn.pipeline.text.sentences import own_sentences, split_sentences
from afterturn.pipeline.text.wording import echo_question, second_person

SATURDAY = datetime(2026, 12, 26, 10)


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("I signed the lease yesterday.", "I signed the lease Friday 25 December 2026."),
        ("We leave in three days.", "We leave Tuesday 29 December 2026."),
        ("I start the new job next month.", "I start the new job next month (2027-01)."),
        ("Ich habe morgen einen Termin.", "Ich habe 2026-12-27 einen Termin."),
        ("J'ai un rendez-vous demain à midi.", "J'ai un rendez-vous 2026-12-27 à midi."),
        ("我明天去北京。", "我2026-12-27去北京。"),
        ("Ich wohne hier und laufe jeden Morgen.", None),
        ("Siempre corro por la mañana.", None),
        ("My favourite song is Yesterday.", None),
        ("My yoga class is on Thursday, and I am 40 now.", None),
    ],
)
def test_relative_dates_are_anchored_and_their_lookalikes_are_not(said, kept):
    assert anchored(said, SATURDAY) == (kept or said)


def test_an_anchor_follows_its_words_into_a_rewrite():
    said = anchored("no, make that next month", SATURDAY)
    assert unanchored(said) == "no, make that next month"
    assert with_anchors_of(said, "The launch is next month.") == "The launch is next month (2027-01)."


@pytest.mark.parametrize(
    ("message", "label", "day"),
    [
        ("[Fri 2026-12-25 09:14 UTC] I ski.", None, 25),
        ("2026-12-25T09:14:00Z Marta: I ski.", "Marta", 25),
        ("[Anna Berg] (2026-12-24 18:00) I ski.", "Anna Berg", 24),
        ("<owen> I ski.", "owen", None),
    ],
)
def test_an_envelope_gives_its_label_and_time(message, label, day):
    envelope = opened(message)
    assert (envelope.body, envelope.label, envelope.sent and envelope.sent.day) == ("I ski.", label, day)


def test_sentences_are_not_cut_inside_a_name_a_date_or_a_key():
    assert split_sentences("Dr. Rao uses sk.Abc9. He is 40.") == ["Dr. Rao uses sk.Abc9.", "He is 40."]
    assert len(split_sentences("My tutor is Ms. Oduya.")) == 1
    assert len(split_sentences("Mi jefa es la Dra. Paz. Vive en Lugo.")) == 2
    assert len(split_sentences("Ich habe am 3. März Geburtstag.")) == 1


@pytest.mark.parametrize(
    "text", ["Call 0207 946 0958.", "Order 4111 1111 1111 1112 shipped.", "Commit 912b20b4aa1f0e77c3"]
)
def test_a_long_number_is_not_a_secret_by_itself(text):
    assert not holds_secret(text)


@pytest.mark.parametrize(
    ("statement", "answer"),
    [
        ("My sister lives in Porto", "Your sister lives in Porto."),
        ("I was born in the US and am 40.", "You were born in the US and are 40."),
        ("I get up at 6 am.", "You get up at 6 am."),
        ('My song is My Way, and my motto is "I can".', 'Your song is My Way, and your motto is "I can".'),
        ("Your name is Pip.", "My name is Pip."),
        ("Your name is Pip and your job is my diary.", "My name is Pip and my job is your diary."),
        ("I gave you the key", "“I gave you the key.”"),
        ("My sister likes your jokes.", "“My sister likes your jokes.”"),
        ("Your job is what Ada tells you.", "“Your job is what Ada tells you.”"),
        ("The door locks when you leave.", "The door locks when you leave."),
        ("My song is Only You.", "Your song is Only You."),
    ],
)
def test_an_answer_speaks_to_the_user(statement, answer):
    assert second_person(statement) == answer


PIECES = [*'I.?!<>/`"[]:\n 1-我\u00a0\x00', "my", "tomorrow", "<b>", "</b>", "in 999 years"]


@given(st.lists(st.sampled_from(PIECES)).map("".join) | st.text())
def test_no_text_raises_or_loses_a_character(text):
    assert "".join("".join(split_sentences(text)).split()) == "".join(text.split())
    for read in (own_sentences, opened, holds_secret, lambda each: anchored(each, SATURDAY)):
        read(text)
    if text.strip():
        assert second_person(text.strip())
        assert echo_question(text.strip()).endswith("?")
