"""What a turn teaches, on the tiny model. All that it writes is garbage, so sentences must stay as said.

All cases are model-written.
"""

import re
from datetime import date, timedelta
from pathlib import Path

import pytest

TITLE_REQUEST = """### Task:
List two topic labels for this chat.
### Chat History:
<chat_history>
USER: Write a cover letter for a nurse.
ASSISTANT: Dear Ms Hale,

I am a registered nurse with six years of experience. I work at Riverside Hospital.
</chat_history>"""


def conversation(*texts):
    return [
        {"role": "assistant" if index % 2 else "user", "content": text} for index, text in enumerate(texts)
    ]


def tell(adapter, *texts):
    """Each in a conversation of its own."""
    for text in texts:
        reply = adapter.chat(text, max_tokens=1)
        adapter.wait()
    return reply


def in_force(adapter):
    return [lesson.statement for lesson in adapter.lessons("learned")]


def previewed(adapter, messages):
    return [draft.statement for draft in adapter.preview(messages)]


@pytest.mark.parametrize(
    "text",
    [
        "My niece works at a planetarium.",
        "The backup server listens on port 2201.",
        "Mein Bruder studiert in Aachen.",
        "Mi vecina tiene un loro.",
        "Je collectionne les timbres.",
        "我哥哥在深圳工作。",
    ],
)
def test_a_fact_in_any_language_is_a_lesson_and_a_preview_records_nothing(adapter, text):
    assert previewed(adapter, text) == [text]
    assert adapter.lessons() == []


@pytest.mark.parametrize(
    "text",
    [
        TITLE_REQUEST,
        "Give this a title.\n\nUser: I work at Hexley.\nAI: Good to know.",
        'Answer from the sources.\n<context>\n<source id="1">Dear hiring team,\nMy name is Dagny Voss.\n'
        "</source>\n</context>\nIs this applicant a good fit?",
        "Proofread my friend's note:\nI live in Tartu. My dog is called Rex.",
        "Proofread:\nI live in Tartu",
        "Put these in order:\nplum\napricot",
        "What does this print?\n```\nMy name is Dagny Voss.\n```",
        "> I live in Tartu.\nWhat tense is that?",
        '{"ticket": 7, "text": "My name is Dagny Voss."}',
        "Noor has 6 pens. She gives 2 to Ali. How many pens does she have left?",
        "Heartbeat check: if nothing needs attention, reply OK. Current time is 09:30 UTC.",
        "Wat is de hoofdstad van Peru",
        "Suppose my brother lives in Oslo.",
        "She lives in Porto.",
        "",
    ],
)
def test_what_is_not_the_users_own_statement_teaches_nothing(adapter, text):
    assert adapter.preview(text) == []


@pytest.mark.parametrize(
    ("text", "lessons"),
    [
        ("My postcode is:\nEH6 4QT", ["My postcode is: EH6 4QT."]),
        ("Foods I avoid:\n- lentils\n- blue cheese", ["Foods I avoid: lentils, blue cheese."]),
        ("Plumber: Gary Stubbs", ["Plumber: Gary Stubbs."]),
        ("A few things about me:\n- I live in Ely\n- I keep bees", ["I live in Ely.", "I keep bees."]),
    ],
)
def test_what_follows_a_colon_is_kept(adapter, text, lessons):
    assert previewed(adapter, text) == lessons


def test_a_front_ends_hidden_request_neither_teaches_nor_recalls(adapter):
    tell(adapter, "I work at Lumo.", TITLE_REQUEST)
    assert [(each.statement, each.status) for each in adapter.lessons()] == [("I work at Lumo.", "learned")]
    assert adapter.chat("Where do I work?").recalled
    hidden = "Name this chat.\n<chat_history>\nUSER: Where do I work?\nASSISTANT: At Lumo.\n</chat_history>"
    reply = adapter.chat(hidden)
    assert (reply.recalled, reply.applied) == ([], False)


def test_an_agents_items_are_no_facts_and_a_correction_of_its_label_is_feedback(adapter):
    job = [{"role": "system", "content": "Label each ticket as billing, shipping or technical."}]
    ticket = "We removed 3 seats but the total didn't go down"
    assert adapter.preview([*job, *conversation("I live in Leeds and my parcel never came.")]) == []
    [draft] = adapter.preview([*job, *conversation(ticket, "technical", "no, that's billing")])
    assert (draft.kind, draft.statement, draft.feedback.comment) == ("example", None, "no, that's billing")


def test_preferences_and_remarks_are_told_from_facts(adapter):
    kinds = [
        [draft.kind for draft in adapter.preview(conversation(*texts))]
        for texts in (
            ["Please always answer in two sentences."],
            ["I prefer aisle seats."],
            ["Describe a cloud.", "A cloud is a mass of droplets.", "far too long"],
            ["far too long"],
        )
    ]
    assert kinds == [["preference"], ["fact"], ["example"], []]


@pytest.mark.parametrize(
    ("old", "new", "replaced"),
    [
        ("I love Thai food.", "I hate Thai food.", True),
        ("Ravi is assigned to Project Falcon.", "Ravi was reassigned to Project Heron.", True),
        ("I live in Leeds.", "I moved from Leeds to York.", True),
        ("My surname is Mcallister.", "My surname is McAllister.", True),
        ("Call me Captain.", "Call me Skipper from now on.", True),
        ("I live in Leeds.", "I moved to the marketing team.", False),
        ("My sister lives in Porto.", "My brother lives in Braga.", False),
        ("My yoga locker is 42.", "My warehouse locker is 118.", False),
        ("I like tea.", "I like jazz.", False),
        ("My daughter takes ballet lessons.", "My daughter takes judo lessons.", False),
        ("My cello was made in 1931.", "My cello was made in Cremona.", False),
    ],
)
def test_a_change_replaces_what_it_contradicts_and_only_that(adapter, old, new, replaced):
    tell(adapter, old, new)
    assert in_force(adapter) == ([new] if replaced else [old, new])


def test_undoing_a_change_brings_back_what_it_replaced_and_a_repeat_adds_nothing(adapter):
    tell(adapter, "I live in Leeds.", "I moved to York.")
    adapter.undo()
    tell(adapter, "i live in Leeds")
    assert in_force(adapter) == ["I live in Leeds."]


@pytest.mark.parametrize(
    ("before", "correction", "outcome"),
    [
        (
            ["My physio is on Thursday at 2pm."],
            "wait sorry, Friday not Thursday",
            ["My physio is on Friday at 2pm."],
        ),
        (["I take sertraline."], "The doctor's swapped me over to mirtazapine.", ["I take mirtazapine."]),
        (
            ["My piano teacher is Mr Szalai."],
            "Mr Szalai emigrated, sadly. Ms Featherby has taken over my lessons.",
            ["My piano teacher is Ms Featherby."],
        ),
        (["I live in Dundee."], "moved last week, it's Aberystwyth now", ["I live in Aberystwyth."]),
        (
            ["Emil is 7.", "Meine Mutter wohnt in Lübeck."],
            "oh and I said Emil is 7 but he's actually 8 now, time flies",
            ["Meine Mutter wohnt in Lübeck.", "Emil is 8."],
        ),
    ],
)
def test_a_correction_changes_only_its_value_even_if_the_model_cannot_write(
    adapter, before, correction, outcome
):
    history = []
    for text in [*before, correction]:
        adapter.chat(conversation(*history, text), max_tokens=1)
        history += [text, "I see."]
    adapter.wait()
    assert in_force(adapter) == outcome
    assert correction.endswith(adapter.lessons()[-1].said)
    assert not any(
        lesson.context or lesson.passage for lesson in adapter.lessons() if lesson.status != "dropped"
    )


def test_chatty_facts_in_a_row_leave_one_another_alone(adapter):
    kids = "got two kids, Emil is 7 and Sofie just turned 4"
    tell(adapter, kids)
    birthday = "my sister Ingrid's birthday is on March 14 and I forget it every single year"
    [draft] = adapter.preview(conversation(kids, "I see.", birthday))
    assert (draft.statement.lower(), draft.corrects, draft.replaces) == (f"{birthday.lower()}.", None, [])
    [draft] = adapter.preview("oh and I said Emil is 7 but he's actually 8 now, time flies")
    assert draft.statement == "Got two kids, Emil is 8 and Sofie just turned 4."


@pytest.mark.parametrize(
    "texts",
    [
        ["oh and important, I'm allergic to shellfish. like properly, epipen and all"],
        ["I work at Lumo.", "I see.", "My wife has left her job and joined Tarn Software."],
        ["I play the banjo.", "I see.", "Actually, I play the mandolin too."],
    ],
)
def test_what_only_sounds_like_a_correction_changes_nothing(adapter, texts):
    tell(adapter, *(conversation(*texts[:end]) for end in range(1, len(texts) + 1, 2)))
    assert adapter.lessons()[0].status == "learned"


def test_a_wrong_answer_is_corrected(adapter):
    question = "What is the capital of Australia?"
    tell(adapter, conversation(question, "Sydney.", "No, it's Canberra"))
    assert "Canberra" in adapter.chat(question).text


def test_speakers_keep_their_own_facts(adapter):
    named = [{"role": "user", "name": "priya", "content": "I live in Pune."}]
    tell(
        adapter,
        "[Marta]: I live in Gdansk.",
        "Owen: I live in Cardiff.",
        named,
        "Note: the shed is locked at six.",
    )
    lessons = adapter.lessons("learned")
    assert [(each.speaker, each.statement) for each in lessons[:3]] == [
        ("Marta", "I live in Gdansk."),
        ("Owen", "I live in Cardiff."),
        ("priya", "I live in Pune."),
    ]
    assert lessons[3].speaker is None
    assert [each["lesson"] for each in adapter.chat("[Marta]: Where do I live?").recalled] == [lessons[0].id]


def test_a_timestamp_is_no_part_of_a_fact_but_anchors_its_dates(adapter):
    tell(
        adapter,
        "[Fri 2026-12-25 09:14 UTC] I live in Gdansk.",
        "[Sat 2026-12-26 10:02 UTC] I moved to Cardiff.",
    )
    assert in_force(adapter) == ["I moved to Cardiff."]
    stamped = "[2025-02-28 23:10] My dentist appointment is tomorrow at 3pm."
    assert previewed(adapter, stamped) == ["My dentist appointment is Saturday 1 March 2025 at 3pm."]
    days = [date.today()]
    [statement] = previewed(adapter, "My exam is tomorrow.")
    days.append(date.today())
    assert any(f"{(day + timedelta(1)).day} {day + timedelta(1):%B %Y}" in statement for day in days)


@pytest.mark.parametrize(
    ("text", "hidden", "why"),
    [
        ("The database password is Tulip-4471. Can you write the connection string?", "Tulip-4471", "secret"),
        ("My bank password? It's Heron-8812.", "Heron-8812", "secret"),
        ("Mein Kennwort lautet Brezel77!", "Brezel77", "secret"),
        ("the box is back, admin pw is fl1ntKettle, so my evening is saved", "fl1ntKettle", "secret"),
        ("pwd: Lantern#52", "Lantern#52", "secret"),
        ("Mi clave es Toro2024", "Toro2024", "secret"),
        ("I always pay with 4111 1111 1111 1111.", "4111 1111", "secret"),
        ("Our bucket belongs to AKIAIOSFODNN7EXAMPLE.", "AKIAIOSFODNN7", "secret"),
        ("Don't remember this, but my salary is 61937.", "61937", "private"),
        ("My rent is 14073. Please do not remember that.", "14073", "private"),
    ],
)
def test_secrets_and_what_is_off_the_record_are_stored_nowhere(adapter, home, text, hidden, why):
    reply = adapter.chat(text, max_tokens=1)
    assert (reply.lessons, reply.withheld) == ([], why)
    for follow_up in (
        "too long",
        f"sorry, I got that wrong, it should be {hidden}9",
        "btw my uncle keeps bees, he has nine hives",
    ):
        adapter.chat(conversation(text, "I see.", follow_up), max_tokens=1)
    adapter.wait()
    assert len(adapter.lessons()) == 1
    files = [path for path in Path(home).rglob("*") if re.search(r"\.(db|db-wal|log|json)$", path.name)]
    assert files
    assert [path for path in files if hidden.encode() in path.read_bytes()] == []


def test_a_secret_is_found_in_the_middle_of_a_long_sentence(adapter):
    assert adapter.preview("The cleaner comes on Tuesdays and gets in with the alarm PIN 660418.") == []


def test_a_secret_can_be_taught_on_purpose(adapter):
    [lesson] = adapter.teach("The wifi password is Fern-2210.").result()
    assert (lesson.status, lesson.statement) == ("learned", "The wifi password is Fern-2210.")


def test_a_request_to_forget_takes_one_lesson_back_says_which_and_can_be_undone(adapter):
    facts = ["My phone number is 555 0142.", "My bike is green."]
    assert tell(adapter, *facts, "Forget my blood type.").forgotten == []
    reply = adapter.chat("Can you forget my phone number?")
    assert [lesson.statement for lesson in reply.forgotten] == facts[:1]
    assert facts[0] in reply.text
    assert in_force(adapter) == facts[1:]
    adapter.undo()
    assert in_force(adapter) == facts
    adapter.chat(conversation(facts[1], "I see.", "Forget what I just said."))
    assert in_force(adapter) == facts[:1]


def test_what_is_taught_together_all_stands_and_a_passage_stays_whole(adapter):
    passage = "Kiln:\n1. Load it. 2. Fire it."
    adapter.teach_many([{"statement": "My bike is green. My bike is red."}, {"statement": passage}]).result()
    assert in_force(adapter) == ["My bike is green.", "My bike is red.", passage]


def test_a_statement_and_a_taught_answer_replace_each_other(adapter):
    adapter.teach(question="Where does my sister live?", answer="Porto").result()
    tell(adapter, "My sister lives in Braga.")
    adapter.teach(question="Where does my sister live?", answer="Faro").result()
    assert [lesson.status for lesson in adapter.lessons()] == ["superseded", "superseded", "learned"]
