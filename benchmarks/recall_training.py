"""All that the scorer is fitted on: the model-written files in data/recall, and some public data."""

import random
import re
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import orjson
from recall_cases import (
    ANY_REQUEST,
    WRITTEN,
    Case,
    Suite,
    alternatives,
    disguised,
    lines_of,
    people,
    requesters,
    task_writers,
    zsre,
)
from recall_templates import group_chat, made_up

_MESSAGES = tomllib.loads((WRITTEN / "messages.toml").read_text())
_CLINC = {
    "own check": "balance credit_score routing pto_balance income user_name credit_limit bill_due payday",
    "world check work": """
        definition calculator measurement_conversion time weather translate spelling fun_fact
        are_you_a_bot how_old_are_you what_is_your_name where_are_you_from do_you_have_pets who_made_you
        jump_start oil_change_how cook_time calories improve_credit_score what_are_your_hobbies
        what_can_i_ask_you date timer who_do_you_work_for flip_coin tell_joke exchange_rate timezone
        meaning_of_life""",
    "remark": "yes no maybe greeting goodbye thank_you",
}


def suites(data: Path) -> list[Suite]:
    chance = random.Random(0)
    records = orjson.loads((data / "facts/zsre_1000.json").read_bytes())[:500]
    # These are written freely, so they count twice, each time in another disguise.
    written = [*people("people.txt"), *people("people.txt")]
    for suite in written[: len(written) // 2]:
        suite.cases += [*_checks(suite, chance), *_doubled(suite, chance)]
    tasks = [suite for _ in range(2) for suite in (*requesters(), *task_writers(reporting=False))]
    personal = [*written, *made_up(64, random.Random(0))]
    for suite in (*personal, *tasks):
        suite.cases += _orders(suite, chance)
    world = [
        _near_misses(zsre(data, start, start + 125), records[start:], chance) for start in range(0, 500, 125)
    ]
    for case in _unrelated(data, records, chance):
        chance.choice(chance.choices([personal, tasks, world], [6, 3, 1])[0]).cases.append(case)
    found = [*personal, *tasks, *world, _faq(), *(group_chat(chance) for _ in range(6)), *_advice(chance)]
    padding = filler(data)
    for suite in found:
        suite.cases = [disguised(case, suite, padding, chance) for case in suite.cases]
    found[0].cases += [Case("nothing", text, "remark") for text in padding]
    # An adapter with no lessons teaches only the kind of each message.
    return [
        *found,
        Suite(cases=[Case("advice", text, "advice") for text in alternatives(_MESSAGES["advice"])]),
    ]


def filler(data: Path) -> list[str]:
    """Sentences that have nothing to do with any lesson."""
    papers = lines_of(data / "tasks/scitldr_dev.jsonl")[:60]
    return [each["source"][end].strip() for end in (0, -1) for each in papers]


def _checks(suite: Suite, chance: random.Random) -> list[Case]:
    """Asks whether a lesson's last name or figure is right, or another lesson's."""
    values = {}
    for case in suite.cases:
        if case.group == "direct":
            told = re.findall(r"(?<=\s)[A-Z\d][\w-]+", suite.cues[min(case.needs) - 1].answer)
            if unasked := [value for value in told if value not in case.text]:
                values[case] = unasked[-1]
    found = []
    for case in chance.sample(list(values), len(values) // 2):
        own, statement = values[case], suite.cues[min(case.needs) - 1].answer
        alike = [each for each in values.values() if each[0].isdigit() == own[0].isdigit()]
        value = chance.choice([own, chance.choice(alike)])
        claim = statement.replace(own, value).rstrip(".")
        forms = [f"{claim}, right?", f"Is it true that {claim[0].lower()}{claim[1:]}?"]
        text = chance.choice(forms) if len(claim) < 70 else f"{case.text.rstrip('?')}, is it {value}?"
        verdict = "confirms" if value == own else "denies"
        found.append(replace(case, group="yes or no", text=text, kinds="check", verdict=verdict))
    return found


def _doubled(suite: Suite, chance: random.Random) -> Iterator[Case]:
    """Two questions or tasks, run together."""
    single = [case for case in suite.cases if case.group in ("direct", "task") and len(case.text) < 60]
    for _ in range(len(single) // 4):
        first, second = chance.sample(single, 2)
        if needs := first.needs ^ second.needs:
            join = chance.choice([" and ", ", and ", ", ", ", also ", " + "])
            text = first.text.rstrip("?.") + join + second.text[0].lower() + second.text[1:]
            yield Case(
                "two facts", text, "several", needs, (first.maybe | second.maybe) - needs, private=None
            )


def _orders(suite: Suite, chance: random.Random) -> list[Case]:
    """A plain question put as an order or a fragment, which is still no task."""
    forms = "Tell me {}.|Remind me of {}.|{}?|Give me {}|I forgot {}.|Name {}.|Please recall {}.|say {}"
    asked = (
        (case, re.fullmatch(r"(?i)wh(?:at|o)(?:'?s| is) ((?:my|our) [^.?]*)\??", case.text))
        for case in suite.cases
    )
    return [
        replace(case, text=chance.choice(alternatives(forms)).format(found[1]))
        for case, found in asked
        if found and case.group in ("direct", "untold") and chance.random() < 0.25
    ]


def _near_misses(suite: Suite, records: list[dict], chance: random.Random) -> Suite:
    """A taught question about a subject with a similar name, and a taught subject in another question."""
    taught = [
        each
        for index, each in enumerate(records[:125])
        if index % 5 < 4 and each["subject"] in each["rephrase"]
    ]
    for record in taught:
        subject, other = record["subject"], chance.choice(taught)
        words = subject.split()
        at, stranger = chance.randrange(len(words)), chance.choice(other["subject"].split())
        half = (len(words[at]) + 1) // 2
        words[at] = chance.choice(
            [stranger, stranger, words[at][:half] + stranger[len(stranger) // 2 :].lower()]
        )
        if re.search(r"\d", subject) and chance.random() < 0.7:
            words = [re.sub(r"\d", lambda digit: str((int(digit[0]) + 3) % 10), subject, count=1)]
        if (similar := " ".join(words)).lower() != subject.lower():
            text = record[chance.choice(["src", "rephrase"])].replace(subject, similar)
            suite.cases += [Case("near miss", text, "world")] if similar in text else []
        long_words = [
            set(re.findall(r"[a-z]{4,}", each["src"] + each["rephrase"])) - {"hich"}
            for each in (record, other)
        ]
        if chance.random() < 0.4 and not set.intersection(*long_words):
            suite.cases.append(
                Case("near miss", other["rephrase"].replace(other["subject"], subject), "world")
            )
        if chance.random() < 0.1:
            needs = frozenset(cue.lesson for cue in suite.cues if cue.questions == [record["src"]])
            task = chance.choice(
                ["Write a sentence about {}.", "Make a quiz card on {}", "Tell me about {}."]
            )
            suite.cases.append(Case("task", task.format(subject), "task work world", needs))
    return suite


def _faq() -> Suite:
    suite = Suite()
    for line in _MESSAGES["faq"].splitlines():
        question, reworded, other, answer = alternatives(line)
        kinds = "world check advice own"
        suite.cases.append(
            Case("FAQ", reworded, kinds, suite.teach(question, answer), verdict="answers", private=None)
        )
        suite.cases.append(Case("near miss", other, kinds, private=None))
    return suite


def _advice(chance: random.Random) -> Iterator[Suite]:
    fields = tomllib.loads((WRITTEN / "advice.toml").read_text())
    follows, probes = alternatives(fields.pop("follows")), alternatives(fields.pop("probes"))
    general = alternatives(_MESSAGES["world"])
    for _ in range(30):
        suite, lessons = Suite(), dict.fromkeys(fields, frozenset[int]())
        for name in chance.sample(list(fields), 7):
            for fact in chance.sample(alternatives(fields[name]["facts"]), chance.randint(1, 3)):
                lessons[name] |= suite.teach(fact)
        for name, needs in lessons.items():
            maybe = frozenset().union(
                *(lessons[each] for each in fields[name].get("like", "").split("|") if each)
            )
            first, second = chance.sample(alternatives(fields[name]["requests"]), 2)
            case = Case("advice", first, "advice", maybe=maybe, helps=needs)
            suite.cases.append(case)
            if needs:
                history = (first, "There are several good options, and it depends on what you prefer.")
                suite.cases.append(
                    replace(
                        case, text=chance.choice([second, *follows[:: chance.randint(1, 5)]]), history=history
                    )
                )
                probe = chance.choice(probes)
                suite.cases.append(Case("advice", probe, ANY_REQUEST, maybe=needs | maybe, history=history))
        suite.cases += [Case("general", text, "world check advice") for text in chance.sample(general, 3)]
        yield suite


def _unrelated(data: Path, records: list[dict], chance: random.Random) -> Iterator[Case]:
    for kind, repeats in (("profile", 2), ("world", 2), ("work", 3)):
        for text in repeats * alternatives(_MESSAGES[kind]):
            yield Case("nothing", text, f"{kind} check advice" if kind == "world" else kind)
    requests = orjson.loads((data / "tasks/clinc150.json").read_bytes())["train"]
    for kinds, intents in _CLINC.items():
        for intent in intents.split():
            for text in chance.sample([text for text, label in requests if label == intent], 8):
                if intent != "user_name":
                    yield Case("nothing", text, kinds, private=None if "own" in kinds else False)
    for record in records[:250]:
        yield Case("nothing", record["loc"].removeprefix("nq question: "), "world")
    for record in lines_of(data / "prompts/arena_hard.jsonl")[::3]:
        yield Case("nothing", record["prompt"], "work world remark")
    for record in lines_of(data / "prompts/ifeval.jsonl"):
        yield Case("nothing", record["prompt_without_instruction"], "work world remark")
    for chat in orjson.loads((data / "memory/persona_en.json").read_bytes())[:200]:
        text = chance.choice(chat["dialogue"])[1]
        yield Case("nothing", text, "remark world check" if "?" in text else "remark")
