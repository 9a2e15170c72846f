import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterturn.actors.inference.recall import Gate
from afterturn.actors.inference.recall.scorer import score
from afterturn.pipeline.language import phrase
from afterturn.schemas.lessons import Cue, Draft, Turn

SISTER, DOG, PORT, MUM, FILM, ALLERGY = range(1, 7)
CUES = [
    Cue(
        lesson=SISTER,
        questions=["Where does my sister live?", "Which city is Ana based in?", "Where is my sister's home?"],
        answer="Your sister Ana lives in Porto.",
        statement="My sister Ana lives in Porto.",
    ),
    Cue(
        lesson=DOG,
        questions=["What is my dog's name?", "What is my dog called?"],
        answer="Your dog is called Biscuit.",
        statement="My dog is called Biscuit.",
    ),
    Cue(
        lesson=PORT,
        questions=["Which port does our staging database use?", "What port is our staging database on?"],
        answer="Your staging database uses port 5433.",
        statement="Our staging database uses port 5433.",
    ),
    Cue(lesson=MUM, questions=["When is my mother's birthday?"], answer="14 March"),
    Cue(lesson=FILM, questions=["Who directed The Salt Orchard?"], answer="Mirela Danescu"),
    Cue(lesson=ALLERGY, questions=["What am I allergic to?"], answer="Peanuts"),
]
FILLER = "The market closed early and the vans left one by one, which nobody seemed to mind. " * 20
RUN_ON = FILLER.lower().replace(".", "").replace(",", "")


def chat(*texts):
    return [Turn(role="assistant" if index % 2 else "user", content=text) for index, text in enumerate(texts)]


def holding(encoder, cues):
    gate = Gate(encoder)
    for cue in cues:
        gate.add(cue, encoder.encode(cue.keys))
    return gate


def asking(encoder, *questions):
    return holding(encoder, [Cue(lesson=n, questions=[q], answer="Yes.") for n, q in enumerate(questions, 1)])


@pytest.fixture(scope="module")
def gate(encoder):
    return holding(encoder, CUES)


@pytest.mark.parametrize(
    ("message", "lesson"),
    [
        ("what town is my sis in", SISTER),
        ("where does ana live these days", SISTER),
        ("Wehre does my sistre live?", SISTER),
        ("My sister Ana lives in Porto", SISTER),
        ("I'm visiting my sister soon. Where does she live?", SISTER),
        ("What did I name my puppy?", DOG),
        ("my dog's name", DOG),
        ("which port is the staging db on", PORT),
        ("when's my mum's birthday", MUM),
        ("who was the director of the salt orchard", FILM),
        ("Which port is the database listening on?", PORT),
        ("Do I have any allergies?", ALLERGY),
        pytest.param(f"{FILLER}Which town does my sister live in? {FILLER}", SISTER, id="buried"),
        pytest.param(f"{RUN_ON}what is my puppy called and {RUN_ON}", DOG, id="buried without punctuation"),
        pytest.param(f"{RUN_ON}who directed the salt orchard", FILM, id="last without punctuation"),
    ],
)
def test_opens_for_a_rewording(gate, message, lesson):
    assert gate.route(chat(message)) == lesson


@pytest.mark.parametrize(
    "message",
    [
        "where does my brother live",
        "where does my brohter live",
        "Where does my sister's boyfriend live?",
        "Where do I live?",
        "How old is my sister?",
        "What is my cat called?",
        "What is your name?",
        "Which port does our production database use?",
        "When is my birthday?",
        "What is my wife allergic to?",
        "who directed the glass harbour",
        "What are good names for a dog?",
        "What is Porto famous for?",
        "What is the capital of France?",
        "Can my dog eat grapes?",
        "Write a poem about my sister.",
        "My sister lives in Braga now",
        "",
        pytest.param(f"My sister lives far away. {FILLER}What is a prime number?", id="only mentioned"),
    ],
)
def test_stays_closed_for_anything_else(gate, message):
    assert gate.route(chat(message)) is None


@pytest.mark.parametrize(
    ("earlier", "message", "lesson"),
    [
        ("I'm ringing my sister tonight.", "where does she live?", SISTER),
        ("I'm ringing my aunt tonight.", "where does she live?", None),
        ("My sister and my brother are here.", "where does he live?", None),
        ("I just watched The Salt Orchard.", "Who directed it?", FILM),
        ("When is my father's birthday?", "And my mother's?", MUM),
        ("Where does my sister live?", "and my brother?", None),
        ("Where does my sister live?", "thanks!", None),
        ("Where does my sister live?", "No, she moved to Braga.", None),
        ("Where does my sister live?", "Where does the Pope live?", None),
        ("Where does my sister live?", "What's my puppy called?", DOG),
    ],
)
def test_earlier_turns_only_supply_a_missing_subject(gate, earlier, message, lesson):
    system = Turn(role="system", content="What is my dog's name?")
    assert gate.route([system, *chat(earlier, "I see.", message)]) == lesson


def test_keys_that_barely_differ_route_to_their_own_lessons(encoder):
    keys = ["What is 5-3?", "What is 5/3?", "What is 53?", "What is C?", "What is C++?", "What is C#?"]
    keys += [
        "Где живёт Аня?",
        "Где живёт Оля?",
        "我的猫叫什么",
        "我的狗叫什么",
        "दिन क्या है",
        "दान क्या है",
        "🐈",
        "🐕",
    ]
    gate = asking(encoder, *keys)
    assert [gate.route(chat(key.upper().rstrip("?") + "!")) for key in keys] == list(range(1, len(keys) + 1))


@given(st.text(max_size=60))
def test_any_key_routes_to_its_lesson(gate, encoder, key):
    larger = gate.copy()
    larger.add(Cue(lesson=99, questions=[key], answer="Yes."), encoder.encode([key]))
    assert larger.route(chat(key)) == 99


def test_the_newest_of_equal_keys_wins_until_it_is_removed(encoder):
    keys = {700: "What's the door code?", 3: "whats the door code", 40: "WHAT'S THE DOOR CODE"}
    gate = holding(encoder, [Cue(lesson=n, questions=[key], answer="Yes.") for n, key in keys.items()])
    for lesson in (700, 40, 3, None):
        assert gate.route(chat("what's the door code?")) == lesson
        gate.remove(lesson or 12_345)


def test_a_copy_is_independent(gate):
    other = gate.copy()
    other.remove(SISTER)
    assert other.route(chat("what town is my sis in")) is None
    assert gate.route(chat("what town is my sis in")) == SISTER
    assert gate.lessons - other.lessons == {SISTER}


def test_nearest_ranks_by_the_best_key(gate):
    (first, cosine), (_, next_cosine) = gate.nearest("What is my dog called?", 2)
    assert first == DOG and cosine == pytest.approx(1, abs=1e-5) and next_cosine < 0.9


def test_a_number_finds_its_lesson_among_thousands_that_read_alike(encoder):
    gate, vectors = Gate(encoder), encoder.encode(["What is the code for locker 1234?"])
    for number in range(3000):
        gate.add(
            Cue(lesson=number, questions=[f"What is the code for locker {number}?"], answer="A"), vectors
        )
    assert gate.route(chat("which code does locker 1207 have")) == 1207
    assert gate.route(chat("which code does locker 9207 have")) is None


def test_the_encoders_work_is_bounded(gate, encoder, monkeypatch):
    encoded = []

    def encode(texts):
        encoded.extend(texts)
        return np.zeros((len(texts), encoder.width), np.float32)

    monkeypatch.setattr(encoder, "encode", encode)
    assert Gate(encoder).route(chat("Hello?")) is None and not Gate(encoder).nearest("Hello?", 3)
    assert not encoded
    gate.route(chat(" ".join(f"Why is my sister's tram {number} late?" for number in range(20_000))))
    assert 0 < len(encoded) <= 6


def test_a_personal_question_that_nearly_opens_takes_the_nearest_statement(encoder):
    said = phrase(Draft(form="statement", statement="My mother-in-law only ever drinks Campari."))
    cue = Cue(lesson=1, questions=said.questions, answer=said.answer, statement=said.statement)
    gate, asked = holding(encoder, [cue]), chat("What should I pour for my mother-in-law?")
    assert all(score(each.evidence, each.personal) <= 0 for each in gate.candidates(asked))
    assert gate.route(asked) == 1
    assert gate.route(chat("What should one pour for a mother-in-law?")) is None
    assert gate.route(chat("Suggest a gift for my mother-in-law")) is None
