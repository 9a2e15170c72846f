"""Preferences about letters and marks: how they are recognized, and how a case is put on a reply."""

import pytest

from afterturn.actors.inference.listening.networks import ENCODER
from afterturn.actors.inference.listening.spelling import Spellings
from afterturn.actors.inference.recall import Encoder
from afterturn.actors.inference.serving.letter_case import CaseStream, Originals
from afterturn.schemas.lessons import Turn
from afterturn.schemas.messages.listening import Spelling


def test_a_rule_of_spelling_is_told_from_what_only_sounds_like_one():
    spellings = Spellings(Encoder(ENCODER))
    rules = {
        "Please answer me in all lowercase.": Spelling(case="lower"),
        "ALWAYS ANSWER IN ALL CAPS": Spelling(case="upper"),
        "Answer briefly and in lowercase.": Spelling(case="lower", and_more=True),
        "I hate commas, leave them out.": Spelling(avoided=","),
        "Use plenty of commas.": Spelling(),
        "Never use parentheses.": Spelling(),
        "Always write SQL keywords in uppercase.": Spelling(),
    }
    assert {said: spellings.of(said) for said in rules} == rules


@pytest.mark.parametrize("size", [1, 3, 100])
def test_code_and_addresses_keep_their_case_however_the_text_arrives(size):
    text, stream = "Große `ls` at https://a.io/Xy or\n```\nx = `y`\nz\n``` ok", CaseStream("upper")
    shown = "".join(stream.add(text[at : at + size]) for at in range(0, len(text), size))
    assert shown == "GROSSE `ls` AT HTTPS://a.io/Xy OR\n```\nx = `y`\nz\n``` OK"


def test_the_model_reads_its_earlier_turn_as_it_wrote_it_until_that_is_erased():
    stream, originals = CaseStream("upper"), Originals()
    shown = stream.add("In Oslo.")
    turns = [Turn(role=role, content=shown) for role in ("assistant", "user")]
    originals.keep(stream)
    assert [turn.content for turn in originals.restored(turns)] == ["In Oslo.", "IN OSLO."]
    originals.clear()
    assert originals.restored(turns) == turns
