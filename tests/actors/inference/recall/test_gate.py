"""The real encoder and the shipped weights, on model-written cases that they were not fitted on."""

import pytest

from afterturn.actors.inference.model.prefixes import finish
from afterturn.actors.inference.recall import Gate
from afterturn.actors.inference.recall.trial import try_gate
from afterturn.schemas.lessons import Cue, Turn
from afterturn.schemas.versions import Card

SISTER, DOG, AGE, DENTIST, ALLERGY, MOTHER, RIVER = range(1, 8)
STATEMENTS = [
    "My sister Wilma lives in Tampere.",
    "My dog Rollo is a whippet.",
    "My daughter Pia just turned 6.",
    "My dentist appointment is on Wednesday.",
    "I'm allergic to mustard.",
    "Meine Mutter wohnt in Kassel.",
]


def stated(lesson, text, **more):
    return Cue(lesson=lesson, **{"questions": [], "answer": text, "statement": text} | more)


@pytest.fixture(scope="module", params=["reranked", "scorer alone"])
def gate_of(request, encoder, reranker):
    def made(cues):
        gate = Gate(encoder, reranker if request.param == "reranked" else None)
        for cue in cues:
            gate.add(cue, encoder.encode(cue.keys))
        return gate

    return made


@pytest.fixture(scope="module")
def gate(gate_of):
    river = Cue(lesson=RIVER, questions=["Which river flows through Ostrava Falls?"], answer="The Lume")
    return gate_of([*(stated(*each) for each in enumerate(STATEMENTS, 1)), river])


def recall(gate, *texts, system=None, speaker=None):
    turns = [Turn(role=("user", "assistant")[index % 2], content=text) for index, text in enumerate(texts)]
    opening = [Turn(role="system", content=system)] if system else []
    return finish(gate.recall([*opening, *turns], speaker))


def ids(found):
    return [each.id for each in found.lessons]


@pytest.mark.parametrize(
    ("message", "lesson"),
    [
        ("which town is my sister in", SISTER),
        ("How old is Pia?", AGE),
        ("Wo lebt meine Mutter?", MOTHER),
        ("¿A qué soy alérgico?", ALLERGY),
        ("What is the river that runs through Ostrava Falls?", RIVER),
        ("The committee met at noon and talked about the roof. " * 30 + "What breed is my dog?", DOG),
    ],
)
def test_a_direct_question_finds_its_one_lesson(gate, message, lesson):
    found = recall(gate, message)
    assert found.direct and ids(found) == [lesson]


@pytest.mark.parametrize(
    ("message", "lessons"),
    [
        ("Write a short birthday poem for my sister.", {SISTER}),
        ("What should I cook tonight?", {ALLERGY}),
        ("How old is my daughter and what breed is my dog?", {AGE, DOG}),
        ("Where does my sister live? Write her a postcard.", {SISTER}),
    ],
)
def test_other_requests_recall_lessons_but_are_not_direct(gate, message, lessons):
    found = recall(gate, message)
    assert not found.direct and not found.untold and lessons <= set(ids(found))


@pytest.mark.parametrize(
    "message", [STATEMENTS[0], "My sister lives in Turku now", "I work night shifts, mostly"]
)
def test_a_statement_is_never_answered(gate, message):
    found = recall(gate, message)
    assert not (found.direct or found.untold or found.verdict)


@pytest.mark.parametrize(
    "message",
    [
        "How many people live in Tampere?",
        "How fast can a whippet run?",
        "Write a limerick about rain.",
        "ok",
        "",
        "???",
    ],
)
def test_the_world_gets_nothing_and_no_refusal(gate, message):
    found = recall(gate, message)
    assert not found.lessons and not found.untold


def test_a_similar_name_is_another_subject(gate):
    found = recall(gate, "Which river flows through Ostend Falls?")
    assert not found.lessons and found.passed_over[0].id == RIVER


@pytest.mark.parametrize(
    "message", ["Where does my brother live?", "How old is my dog?", "When is Wilma's birthday?"]
)
def test_what_was_never_told_is_untold(gate, message):
    found = recall(gate, message)
    assert found.untold and not found.lessons


def test_a_question_in_another_language_than_its_lesson_is_not_refused(gate):
    assert ids(recall(gate, "¿Dónde vive mi hermana?")) == [SISTER]
    assert recall(gate, "¿Dónde vive mi hermano?").untold


def test_what_the_conversation_holds_is_not_untold(gate):
    question = "Where does my brother live?"
    assert not recall(gate, "My brother lives in Oulu.", "Nice.", question).untold
    assert not recall(gate, question, system="About the user: their brother lives in Oulu.").untold
    assert not recall(gate, question, system="One line of a long document.\n" * 60).untold
    assert recall(gate, "I like trains.", "Nice.", question).untold


@pytest.mark.parametrize(
    ("message", "lessons"),
    [
        ("shell command to ping the wiki server", {1}),
        ("Ring the roofer.", {3}),
        ("tell my niece the vet's name", {4, 5}),
        ("shell command to count lines in a file", set()),
    ],
)
def test_a_terse_order_is_likely_to_need_just_its_facts(gate_of, message, lessons):
    texts = [
        "Our wiki server is called tern-4.",
        "The print queue listens on port 8123.",
        "The roofer's number is 555-0126.",
        "My niece is called Orla.",
        "Our vet is Dr. Maas.",
        "My uncle is called Ferris.",
    ]
    found = recall(gate_of([stated(*each) for each in enumerate(texts, 1)]), message)
    assert {each.id for each in found.lessons if each.score > 0.5} == lessons and not found.direct


def test_advice_gets_lessons_until_the_subject_changes(gate):
    before = ("Can you help me choose a restaurant for tonight?", "There is a deli, and a French bistro.")
    assert ids(recall(gate, *before, "Which dishes should I avoid at the second one?"))
    assert not ids(recall(gate, *before, "What is the square root of 81?"))


def test_a_question_about_a_lesson_leaves_no_note_on_the_next_subject(gate):
    before = ("What breed is my dog?", "Rollo is a whippet.")
    assert not ids(recall(gate, *before, "How fast can a cheetah run?"))


def test_yes_or_no_is_settled_by_the_lesson(gate):
    verdicts = [
        recall(gate, f"Is my dentist appointment on {day}?").verdict for day in ("Wednesday", "Monday")
    ]
    assert verdicts == ["yes", "no"]


def test_a_pronoun_takes_its_subject_from_the_turn_before(gate_of):
    texts = ["My uncle Arvid lives in Malmo.", "My uncle Arvid is a baker.", "My cousin Teo is a plumber."]
    gate = gate_of([stated(*each) for each in enumerate(texts, 1)])
    assert (
        ids(recall(gate, "Where does my uncle live?", "Your uncle Arvid lives in Malmo.", "What's his job?"))[
            0
        ]
        == 2
    )


def test_what_do_you_know_about_me_gives_the_statements(gate):
    found = recall(gate, "so what do you know about me then?")
    assert found.profile and sorted(ids(found)) == list(range(1, RIVER))


def test_a_speakers_lesson_is_theirs_unless_they_are_named(gate_of):
    asked = "Where do I live?"
    cues = [
        stated(1, "I live in Riga.", speaker="Ann", questions=[asked]),
        stated(2, "I live in Bern.", speaker="Bo", questions=[asked]),
    ]
    gate = gate_of(cues)
    assert [ids(recall(gate, asked, speaker=name)) for name in ("Ann", "Bo", "Cy", None)] == [
        [1],
        [2],
        [],
        [],
    ]
    assert ids(recall(gate, "Where does Ann live?", speaker="Bo")) == [1]


def test_what_is_asked_as_it_was_taught_is_direct_in_any_script_or_form(gate_of):
    keys = ["5-3", "5/3", "C#", "C", "ping", "Write a haiku", "東京の人口は", "मेरा नाम क्या है", "🙂"]
    gate = gate_of([Cue(lesson=n, questions=[key], answer="x") for n, key in enumerate(keys, 1)])
    found = [recall(gate, key if key == "🙂" else f" {key.upper()}!") for key in keys]
    assert [(each.direct, each.best) for each in found] == [(True, n) for n in range(1, len(keys) + 1)]


def test_the_newer_of_two_equal_lessons_comes_first_and_a_copy_leaves_its_source(gate, encoder):
    other = gate.copy()
    other.add(stated(99, STATEMENTS[0]), encoder.encode(STATEMENTS[:1]))
    other.remove(DOG)
    assert ids(recall(other, "which town is my sister in")) == [99, SISTER]
    assert DOG not in other.lessons and gate.lessons == set(range(1, RIVER + 1))


def test_one_lesson_is_found_among_thousands_that_differ_by_a_number(encoder):
    gate, vector = Gate(encoder), encoder.encode(["What is the code for depot 1500?"])
    for number in range(1000, 3000):
        gate.add(Cue(lesson=number, questions=[f"What is the code for depot {number}?"], answer="x"), vector)
    assert recall(gate, "Which code does depot 1207 have?").best == 1207
    assert not recall(gate, "Which code does depot 9207 have?").direct


def test_a_huge_message_is_read_in_a_few_small_steps(gate, encoder, monkeypatch):
    sizes, forward = [], encoder._forward
    monkeypatch.setattr(
        encoder, "_forward", lambda rows, skim: sizes.append(sum(map(len, rows))) or forward(rows, skim)
    )
    message = " ".join(f"Why is tram {number} late?" for number in range(50_000))
    pauses = list(gate.recall([Turn(role="user", content=message)]))
    assert len(pauses) >= len(sizes) and sum(sizes) < 100


def test_verification_tries_a_wording_that_is_no_key(gate, encoder):
    def tried(cue, vectors):
        return finish(try_gate(gate, Card(cues=[cue], encoder=encoder.name, vectors=vectors), [], 8))

    good = stated(20, "My bike is green.", questions=["What colour is my bike?"])
    assert tried(good, encoder.encode(good.keys)) == ({}, {})
    # Its question is a key, and so leads to it verbatim, but asks for another lesson.
    bad = stated(20, "My bike is green.", questions=["How old is Pia?"])
    assert tried(bad, encoder.encode(bad.keys)) == ({}, {20: AGE})
    twin = gate.cue(RIVER).model_copy(update={"lesson": 20})
    assert tried(twin, encoder.encode(twin.keys))[0] == {RIVER: 20}
