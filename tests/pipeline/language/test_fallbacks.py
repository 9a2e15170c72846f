"""What is learned where the grammar rules find nothing. All the cases are model-written."""

import pytest

from afterturn.pipeline.language import drafts_from_turn, is_correction
from afterturn.schemas.lessons import Lesson, Turn


def drafts_after(told, asked, message):
    [old] = drafts_from_turn([Turn(role="user", content=told)])
    served = Lesson(**old.model_dump(), id=7, adapter="default", status="learned", created=0, batch=1)
    turns = [
        Turn(role="user", content=asked or told),
        Turn(role="assistant", content="OK."),
        Turn(role="user", content=message),
    ]
    return drafts_from_turn(turns, served if is_correction(turns) else None)


@pytest.mark.parametrize(
    "case",
    [
        "My gym is Ironworks|Which gym do I go to?|Left that ages ago, Fitzone for me|My gym is Fitzone.",
        "My rent is 950|How much is my rent?|Landlord hiked it, 1020 since June|My rent is 1020.",
        "My coach is Dana|Who is my coach?|Dana moved away, Priit coaches me now|My coach is Priit.",
        "Our room is Orion|What is our room?|We've been shunted to Vega|Our room is Vega.",
        "My flight is on Tuesday||I got my days confused. Thursday.|My flight is on Thursday.",
        "My manager is Ola|Who is my manager?|We had a reorg, I report to Femi now|My manager is Femi.",
        "My pills are 20 mg|How strong are my pills?|The doctor upped them to 40|My pills are 40 mg.",
        "Our trip is to Oslo|Where is our trip?|That fell through, we booked Riga|Our trip is to Riga.",
        "I put soy milk in my tea|What milk goes in my tea?|No, it's almond|I put almond milk in my tea.",
        "Our budget is 900 euros|What's our budget?|It got cut to 700|Our budget is 700 euros.",
        "I'm bringing dal to the party||Changed my mind, samosas|I am bringing samosas to the party.",
        "I drive a Skoda||Why did I say Skoda? It's a Seat.|I drive a Seat.",
        "My thesis is on glaciers||well no, strictly speaking it's on moss|My thesis is on moss.",
        "I sing tenor in a choir||er, baritone, rather|I sing baritone in a choir.",
    ],
)
def test_a_new_word_takes_the_place_of_one_of_its_kind(case):
    *said, corrected = case.split("|")
    assert [(draft.statement, draft.corrects) for draft in drafts_after(*said)] == [(corrected, 7)]


@pytest.mark.parametrize(
    "case",
    [
        "My sister lives in Porto|Where does my sister live?|Right. She has a new job at Volvo",
        "My sister lives in Porto||Sorry, I was in a meeting with Karl",
        "My rent is 950|How much is my rent?|Not bad, I earn 3000",
        "My rent is 950|How much is my rent?|Now give me 3 ways to save",
        "My flight is on Tuesday|When is my flight?|Ok, the hotel was booked for Friday",
        "My gym is Ironworks|Which gym do I go to?|I was there with Tom",
        "My dog is called Rex|What is my dog called?|He's at the vet in Leeds now",
        "My coach is Dana|Who is my coach?|Thanks, I emailed it to Priit",
        "My favourite tea is oolong|What's my favourite tea?|No need to be formal",
    ],
)
def test_other_news_with_a_word_of_that_kind_corrects_nothing(case):
    assert not any(draft.corrects for draft in drafts_after(*case.split("|")))


@pytest.mark.parametrize(
    ("message", "last"),
    [
        ("The spare key? It's under the flowerpot", "It's under the flowerpot (re: spare key)."),
        ("my sister had the baby!! they went with Maeve", "They went with Maeve (re: my sister baby)."),
        ("Turns out the thing I'm allergic to is nickel", "The thing I'm allergic to is nickel."),
        ("My apologies, I was on the phone", None),
        ("My laptop is so slow, it's driving me up the wall", None),
        ("If my sister visits, she stays at the Belvedere", None),
    ],
)
def test_a_value_that_the_rules_lose_is_kept_in_the_users_words(message, last):
    drafts = drafts_from_turn([Turn(role="user", content=message)])
    assert (drafts[-1].statement if drafts else None) == last


@pytest.mark.parametrize("news", ["She has a Tesla these days", "She is 30 now", "She works at Volvo now"])
def test_other_news_after_an_answer_corrects_nothing(news):
    drafts = drafts_after("My sister lives in Porto", "Where does my sister live?", news)
    assert [(draft.corrects, "lives" in draft.statement) for draft in drafts] == [(None, False)]
