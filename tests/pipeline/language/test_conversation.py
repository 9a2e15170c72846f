"""Which lessons a turn gives. All the cases are model-written."""

import pytest

from afterturn.pipeline.language import drafts_from_turn, is_correction, phrase, supersedes
from afterturn.schemas.lessons import Draft, Lesson, Turn


def chat(*said):
    turns = [
        Turn(role=role, content=text)
        for each in said
        for role, text in (("user", each), ("assistant", "OK."))
    ]
    return turns[:-1]


def statements(*said):
    return [draft.statement for draft in drafts_from_turn(chat(*said))]


def served(draft):
    return Lesson(**draft.model_dump(), id=7, adapter="default", status="learned", created=0, batch=1)


@pytest.mark.parametrize(
    ("message", "facts"),
    [
        ("The staging database runs on port 6543", ["The staging database runs on port 6543."]),
        ("Zorbia's capital is Quillhaven.", ["Zorbia's capital is Quillhaven."]),
        ("remember that the wifi password is Tr0ub4dor&3 lol", ["The wifi password is Tr0ub4dor&3."]),
        ("I don't eat meat, can you suggest a dinner?", ["I don't eat meat."]),
        ("my aunt works at volvo what should i get her", ["My aunt works at volvo."]),
        ("I was born in Gdansk but grew up in Toronto", ["I was born in Gdansk.", "I grew up in Toronto."]),
        ("I speak Finnish, Swedish and German", ["I speak Finnish, Swedish and German."]),
        ("On Tuesdays I go to pottery class", ["I go to pottery class on Tuesdays."]),
        ("Ugh, traffic was awful. I commute by tram now btw", ["I commute by tram."]),
        ("The release notes for v2 are in the wiki", ["The release notes for v2 are in the wiki."]),
        ("Just moved to Ljubljana, still unpacking.", ["I just moved to Ljubljana."]),
        ("cant eat sesame. any lunch ideas?", ["I cant eat sesame."]),
        ("lmaooo my tortoise is 40 n she eats chicory", ["My tortoise is 40.", "My tortoise eats chicory."]),
        ("gave up on golf, only thing i play now is squash", ["I gave up on golf.", "I play squash."]),
        ("I never take notes in Word, only in Vim", ["I never take notes in Word.", "I take notes in Vim."]),
        ("our vet (lovely person, very calm) is a woman called ilse", ["Our vet is called ilse."]),
        ("im not vegan im vegetarian", ["I am not vegan.", "I am vegetarian."]),
        ("pls remember my gate code is 4410", ["My gate code is 4410."]),
        ("Our team chats on Matrix", ["Our team chats on Matrix."]),
        ("Help me plan Sunday: I sing at St Olave's", ["I sing at St Olave's."]),
        ("I have two cats. The grey one is Moth.", ["I have two cats.", "My grey cat is Moth."]),
        ("I cycle to town, get the K9 ferry", ["I cycle to town.", "I get the K9 ferry."]),
        (
            "Our passport is not in the desk, we keep it inside the biscuit tin",
            ["Our passport is not in the desk.", "We keep our passport inside the biscuit tin."],
        ),
        ("What I really love is Ethiopian food", ["I really love Ethiopian food."]),
        ("I play in a band, we're called Moth", ["I play in a band.", "My band is called Moth."]),
        ("Write a nudge to our auditor, Crane & Whitlock.", ["Our auditor is Crane & Whitlock."]),
        (
            "With my son at Oakmere, mornings will be chaos.",
            ["With my son at Oakmere, mornings will be chaos."],
        ),
        ("My son doesn't drink milk, only water", ["My son doesn't drink milk.", "My son drinks water."]),
        (
            "We use Postgres for billing and Redis for caching",
            ["We use Postgres for billing.", "We use Redis for caching."],
        ),
        (
            "My mum's birthday is 3 May and my dad's is 9 June",
            ["My mum's birthday is 3 May.", "My dad's birthday is 9 June."],
        ),
        (
            "btw my sister Ana lives in Porto and she works at Volvo",
            ["My sister Ana lives in Porto.", "My sister Ana works at Volvo.", "My sister is called Ana."],
        ),
        (
            "My brother Tom, who is a pilot, lives in Leeds.",
            ["My brother Tom lives in Leeds.", "My brother Tom is a pilot.", "My brother is called Tom."],
        ),
    ],
)
def test_each_fact_gets_a_lesson(message, facts):
    assert statements(message) == facts


@pytest.mark.parametrize(
    "said",
    [
        "hi there, how are you?",
        "I'm so tired today",
        "That was really helpful, thanks!",
        "I wish I lived in Paris",
        "If I had a dog, I would call it Rex",
        "Suppose my brother lives in Rome. What time zone is he in?",
        "Write a story about a dog named Rex",
        "I have a question about taxes",
        "My code doesn't work",
        "The weather is lovely today",
        "My sister lives in Porto?",
        "I might move to Berlin",
        "I'm looking for a good book",
        "She lives in Porto",
        "Summarise this: The company was founded in 1990. It has 300 staff.",
        "Translate into French. My house is near the river.",
        "My house is near the Seine. Can you translate that into French?",
        'Fix the grammar in "me and my brother goes to Leeds every week"',
        "Tom has 3 apples and eats 1. How many are left?",
        "```\n# my server is called atlas\nMy port is 80\n```",
        "What is the capital of Austria? >> sorry, I meant Australia",
        "Write a haiku >> no, shorter",
        "I like jazz >> wait a second",
        "I like jazz >> sorry, wrong window",
        "Who wrote Emma? >> Sorry, in German",
        "My sister lives in Porto >> No, tell me about Lisbon instead",
        "My dog is called Rex >> no worries",
        "My dog is called Rex >> actually, never mind",
    ],
)
def test_a_turn_with_nothing_to_learn_gives_no_lesson(said):
    assert statements(*said.split(" >> ")) == []


def test_only_the_trailing_user_messages_teach():
    messages = [
        Turn(role="system", content="My name is Ada."),
        Turn(role="user", content="My cat is called Miso."),
        Turn(role="assistant", content="My sister lives in Porto."),
        Turn(role="tool", content="The server runs on port 80."),
        Turn(role="user", content="She is 3."),
        Turn(role="user", content="I live in Leeds."),
    ]
    drafts = drafts_from_turn(messages)
    assert [draft.statement for draft in drafts] == ["My cat Miso is 3.", "I live in Leeds."]
    assert {draft.source for draft in drafts} == {"turn"}
    assert drafts_from_turn(messages[:3]) == drafts_from_turn(messages[:4]) == drafts_from_turn([]) == []


def test_a_fact_keeps_its_setting_for_the_gate_but_not_in_its_answer():
    draft = drafts_from_turn(chat("I sing in a choir and we rehearse at Saltmarsh Hall"))[-1]
    assert draft.statement == "We rehearse at Saltmarsh Hall (re: choir)."
    assert phrase(draft).answer == "You rehearse at Saltmarsh Hall."
    assert any("choir" in question for question in phrase(draft).questions)


def test_a_pronoun_skips_people_that_it_cannot_mean():
    said = ["My sister lives in Porto", "My brother lives in Faro", "She drives a Fiat"]
    assert statements(*said) == ["My sister drives a Fiat."]


@pytest.mark.parametrize("learned", [True, False])
@pytest.mark.parametrize(
    ("said", "corrected"),
    [
        ("My sister lives in Porto >> No, she moved to Braga", "My sister moved to Braga."),
        ("my locker code is 4412 >> actually it's 7", "My locker code is 7."),
        ("My dog is called Rex >> sorry, I meant Max", "My dog is called Max."),
        ("My call is on Tuesday at 3pm >> not Tuesday, Friday", "My call is on Friday at 3pm."),
        ("My call is on Tuesday at 3pm >> oops, 4pm", "My call is on Tuesday at 4pm."),
        ("I like tea >> I like coffee, not tea", "I like coffee."),
        ("I drive a Honda Civic >> what car do i drive >> nope, a Yaris", "I drive a Yaris."),
        ("I work at Google >> Where do I work? >> I quit, I'm at Stripe now", "I work at Stripe."),
        ("My boss is Karen >> who is my boss >> No, Karen left. It's Dmitri now.", "My boss is Dmitri."),
        ("My son plays the oboe >> what does he play? >> he switched to the tuba", "My son plays the tuba."),
        ("Our CDN is Akamai >> Which CDN are we on? >> That's stale, we use Fastly", "Our CDN is Fastly."),
        ("My test is at 10:40 >> Silly me, the card says 11:10.", "My test is at 11:10."),
        ("Our sprints last three weeks >> er, make that ten days", "Our sprints last ten days."),
        ("I shop at Aldi >> Where do I shop? >> I shop at Booths", "I shop at Booths."),
        ("I live in Hull >> I don't live in Hull anymore, I live in York", "I live in York."),
    ],
)
def test_a_correction_replaces_the_old_lesson(said, corrected, learned):
    messages = chat(*said.split(" >> "))
    [old] = drafts_from_turn(messages[:1])
    assert is_correction(messages)
    [new] = drafts_from_turn(messages, served(old) if learned else None)
    assert new.statement == corrected
    assert new.corrects == 7 if learned else supersedes(new, old)


def test_a_lesson_from_another_conversation_is_corrected():
    old = drafts_from_turn(chat("My sister Ana lives in Porto"))[0]
    [new] = drafts_from_turn(chat("Which city is Ana in?", "No, it's Braga"), served(old))
    assert (new.statement, new.corrects) == ("My sister Ana lives in Braga.", 7)


@pytest.mark.parametrize(
    "said",
    [
        "My sister lives in Porto >> where does my brother live? >> No, he lives in Faro",
        "My sister lives in Porto >> No, my brother lives in Faro",
        "My locker code is 4412 >> what is my door code? >> No, it's 9000",
        "I live in Leeds >> Actually, I work at Monzo",
        "I work at Google >> I switched from Java to Kotlin",
        "My sister lives in Porto >> Actually, she visited Rome last week",
        "My sister lives in Porto >> actually she has a Tesla",
        "I like tea >> I also like coffee now",
    ],
)
def test_a_correction_of_something_else_leaves_the_lesson(said):
    messages = chat(*said.split(" >> "))
    [old] = drafts_from_turn(messages[:1])
    [new] = drafts_from_turn(messages, served(old))
    assert new.corrects is None
    assert not supersedes(new, old)


def test_a_wrong_answer_is_corrected():
    [new] = drafts_from_turn(chat("What is the capital of Australia?", "No, it's Canberra"))
    assert (new.form, new.question) == ("correction", "What is the capital of Australia?")
    assert phrase(new).answer == "The capital of Australia is Canberra."


def test_a_question_lesson_is_corrected_through_a_rewording():
    old = served(Draft(form="question", question="Who wrote Emma?", answer="Dickens", topic="who wrote emma"))
    [new] = drafts_from_turn(chat("who was it that wrote Emma?", "Wrong. Jane Austen wrote it."), old)
    assert (new.answer, new.corrects) == ("Jane Austen", 7)
