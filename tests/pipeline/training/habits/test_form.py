"""What a manner's replies share, and how a teacher is held to it."""

import asyncio

import numpy as np
import pytest

from afterturn.actors.inference.training.respelling import respelled, respelling
from afterturn.pipeline.training.habits.endings import ending_of
from afterturn.pipeline.training.habits.form import Form
from afterturn.pipeline.training.habits.traits import traits_of
from afterturn.schemas.lessons import Turn
from afterturn.schemas.messages.serving import Passage

BODIES = ("Oslo is cold", "Oats are good", "Often it rains")


@pytest.mark.parametrize(
    "style",
    [
        "Aye, captain: {}.".format,
        "{}. Over and out.".format,
        "{}, sir!".format,
        '{{"answer": "{}."}}'.format,
        lambda text: f"{text.lower()}.",
        lambda text: f"> {text.upper()}.",
    ],
)
def test_what_three_replies_share_is_put_on_another(style):
    form, plain = Form.of([*map(style, BODIES)]), Passage(text="Rome is old.", ended=True)
    assert form.put_on(plain).text == style("Rome is old")
    assert form.fits(form.put_on(plain)) and not form.fits(plain)


def test_chance_makes_no_form():
    assert Form.of([f"Aye: {each}." for each in BODIES[:2]]) == Form()
    assert Form.of([f"The {each}. It is so {at}." for at, each in enumerate(BODIES)]) == Form()


def test_a_mark_is_avoided_only_if_the_replies_that_were_replaced_had_it():
    assert Form.of(BODIES, ["Yes, cold, wet, grey"] * 3).avoided == ","
    assert not Form.of(BODIES).avoided


def test_only_the_frame_and_the_end_are_trained_as_they_stand():
    form = Form(start="Aye: ", end=" Over.", one_sentence=True)

    def fixed(ended):
        row = form.row([Turn(role="user", content="Hi")], form.put_on(Passage(text="Hello.", ended=ended)))
        return [f"{row.answer}$"[start:end] for start, end in row.teacher.fixed]

    assert fixed(ended=True) == ["Aye:", ". Over.$"]
    assert fixed(ended=False) == ["Aye:"]


def test_a_teacher_s_probability_moves_to_the_same_word_in_the_other_case():
    pieces = ["Paris", "the", "paris", "Lima", "l", ","]

    class Tokenizer:
        added_tokens_decoder = ()

        def get_vocab(self):
            return {piece: token for token, piece in enumerate(pieces)}

        def batch_decode(self, rows, **_):
            return [pieces[token] for [token] in rows]

    shares = np.array([[0.5, 0.1, 0.0, 0.2, 0.0, 0.2]])
    logits = respelled(shares, np.arange(len(pieces)), respelling(Tokenizer(), "lower", ","))
    assert np.exp(logits[0]) == pytest.approx([0, 0.1, 0.5, 0.2, 0, 0])


@pytest.mark.parametrize(("added", "found"), [(" Anything else?", True), (" Have fun!", False), ("", False)])
def test_closing_words_must_be_the_user_s_own(added, found):
    async def write(prompts):
        texts = (prompt[-1].content.splitlines()[0].removeprefix("Text: ") for prompt in prompts)
        return [Passage(text=text + added, ended=True) for text in texts]

    form = asyncio.run(ending_of('End each reply with "Anything else?"', write))
    assert form == (Form(end=added) if found else None)


def test_a_reply_that_loops_obeys_nothing():
    def is_listed(text):
        return "starts with '*'" in traits_of(Passage(text=text, ended=False), "Use bullet points.")

    assert is_listed("* Tea\n* Milk\n* Eggs\n* Bread")
    assert not is_listed("* * *\n\n* * *\n\n* * *")
