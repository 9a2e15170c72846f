import pytest

from afterturn.actors.inference.listening.spelling import Spellings
from afterturn.actors.inference.model.prefixes import finish
from afterturn.actors.inference.recall import Gate
from afterturn.actors.inference.recall.library import Served
from afterturn.actors.inference.serving.choice import choose
from afterturn.actors.inference.serving.holding import Holding
from afterturn.schemas.lessons import ChatTurn, Cue
from afterturn.schemas.messages.serving import Generate
from afterturn.schemas.recall import Match, Recall

MESSAGES = [ChatTurn(role="user", content="We are in Tartu. How is my dog?")]


class Doubting(Gate):
    """Whether a real one doubts this message hangs on its fitted scores."""

    def recall(self, messages, speaker=None):
        yield
        return Recall(lessons=[Match(id=1, score=0.4)], doubtful=True)


@pytest.fixture
def choice(encoder):
    gate, fact = Doubting(encoder, None), "My dog Bo, or Bolivar, is 4."
    cue = Cue(lesson=1, questions=[], answer=fact, statement=fact)
    gate.add(cue, encoder.encode(cue.keys))
    request = Generate(adapter="a", version=1, messages=MESSAGES)
    return finish(choose(Served(1, gate), request, encoder, Spellings(encoder)))


def test_a_doubtful_reply_gives_way_to_a_refusal_that_recalls_nothing(choice):
    assert (choice.recalled, choice.opening, choice.untold) == ([{"lesson": 1, "from": "note"}], "", False)
    refusal = choice.fallback
    assert (refusal.recalled, refusal.opening, refusal.untold) == ([], "You haven't told me that.", True)


@pytest.mark.parametrize(
    ("reply", "is_sent"),
    [
        ("Bo weighs 31 kilos.", False),
        ("His vet is Dr Alm.", False),
        ("Your dog Bo is 4.", True),
        ("Ask in Tartu.", True),
        # Its last word is cut where the holding ends.
        ("It is a good dog, he is Bolivar.", True),
    ],
)
def test_a_doubtful_reply_is_sent_only_if_it_makes_nothing_up(template_of, choice, reply, is_sent):
    template = template_of(None)
    holding = Holding(template, choice, MESSAGES)
    tokens = template.answer(reply)
    failed = any(holding.fails(tokens[:at], at == len(tokens), False) for at in range(1, len(tokens) + 1))
    assert failed != is_sent and not holding.holds
