import pytest

from afterturn.actors.inference.serving.choice import Choice
from afterturn.actors.inference.serving.holding import Holding
from afterturn.schemas.lessons import Turn
from afterturn.schemas.recall import Recall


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
def test_a_doubtful_reply_is_sent_only_if_it_makes_nothing_up(template_of, reply, is_sent):
    template = template_of(None)
    refusal = Choice(Recall(untold=True), opening="You haven't told me that.", closed=True)
    choice = Choice(Recall(doubtful=True), notes={1: "My dog Bo, or Bolivar, is 4."}, fallback=refusal)
    holding = Holding(template, choice, [Turn(role="user", content="We are in Tartu. How is my dog?")])
    tokens = template.answer(reply)
    failed = any(holding.fails(tokens[:at], at == len(tokens), False) for at in range(1, len(tokens) + 1))
    assert failed != is_sent and not holding.holds
