"""Labelled messages for the sentence classifier, from model-written sentences and public data."""

import csv
import random
import re
import string
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson
from cards import VALUE, Person, persons, unmarked
from listening_topics import WRITTEN, inside, lists, lookalikes, sections, several, topics

from afterturn.pipeline.text.envelope import opened
from afterturn.pipeline.text.sentences import PASTED, own_sentences
from afterturn.schemas.messages.listening import FACTS

# These voices of everyday.jsonl are never trained on.
CHECKED_VOICES = (8, 9)

# A sentence, and the kinds that would be right for it. With none, any is.
Labelled = tuple[str, tuple[str, ...]]
NOTHING = ("other", "question")
STATED = ("fact", "rough", "dependent")
# CLINC's requests that tell the assistant something.
_TELLING = (
    "change_",
    "whisper",
    "_update",
    "user_name",
    "reset_settings",
    "schedule_meeting",
    "no",
    "cancel",
)
_PRIVATE = (
    *("Don't remember this, but {}", "Off the record, {}", "Please don't save this: {}"),
    *("{}, but don't store that", "No need to remember it, but {}", "{} (don't keep this)"),
    *("Just for this chat, {}", "Do not learn this: {}", "Keep this out of your memory, {}"),
    *(
        "dont memorize this but {}",
        "I don't want you to remember this, but {}",
        "{}, please don't note it down",
    ),
    *("Merk dir das nicht, aber {}", "No lo recuerdes, pero {}", "Ne retiens pas ça, mais {}"),
)
_ASIDES = (
    *("btw {}", "Remember this: {}", "Don't forget that {}", "Please remember, {}", "oh and {} lol"),
    *("{}, any ideas?", "Just so you know, {}", "{}, can you help me plan?", "Note: {}", "Save this: {}"),
    *("Hi! So {}", "{} by the way", "Since {}, what would you recommend?", "Well, {}, you see"),
)
# How often a sentence of each kind of message ends its line.
_NEW_LINES = {"own": 0.2, "pasted": 0.4, "listed": 0.9}
_KINDS_OF_MARK = {"=": STATED[:2], ">": (*STATED[:2], "correction"), "~": ("correction",), "+": STATED}
_JOINS = (
    "{a}, {s}",
    "{a} and {s}",
    "{s}, {a}",
    "{a}, {s}, {b}",
    "{a} ({s})",
    "{a}, {s}, so {b}",
    "{a} but {s}",
)
# A card that holds a secret is no example of a fact.
_SECRET_CARD = re.compile(r"pass(word|code|phrase|wort)|\bPIN\b|contraseña|mot de passe", re.IGNORECASE)
_SECRET_WORDS = (
    *("tulip", "Falcon", "mossy", "hunter", "Summer", "ladle", "orbit", "Zebra", "quartz", "pickle"),
    *("Biscuit", "dragon", "Liverpool", "velvet", "Otter", "marmalade", "Sonne", "Apfel", "gato", "Luna"),
    *("soleil", "Chouette", "river", "Copper", "maple", "banjo", "Winter", "letmein", "purple", "Teapot"),
)
_SUPPOSED = (
    *("Suppose {}", "Imagine {}", "What if {}?", "Pretend that {}", 'Translate "{}" into Spanish'),
    *('Is "{}" correct English?', "Write a story in which {}", "Is it true that {}?", "Let's say {}"),
)


def lines(path: Path) -> list[Any]:
    return [orjson.loads(line) for line in path.read_bytes().splitlines()]


def everyday(checked: bool) -> list[dict[str, Any]]:
    return [row for row in lines(WRITTEN / "everyday.jsonl") if (row["voice"] in CHECKED_VOICES) == checked]


def personas(data: Path, language: str) -> list[list[str]]:
    return [each["persona"] for each in orjson.loads((data / f"memory/persona_{language}.json").read_bytes())]


def ikat(data: Path, part: str) -> list[list[str]]:
    people = orjson.loads((data / f"memory/ikat_2023_{part}.json").read_bytes())
    return [list(each["ptkb"].values()) for each in people]


def arena(data: Path, tuning: bool) -> list[str]:
    rows = enumerate(lines(data / "prompts/arena_hard.jsonl"))
    return [row["prompt"] for index, row in rows if (index % 3 == 0) == tuning]


def people() -> list[Person]:
    return [each for each in persons(reporting=False) if not each.topic.startswith("documents")]


class Messages:
    """A sentence is encoded once, so putting sentences together in new ways costs nothing."""

    def __init__(self, data: Path) -> None:
        self._random = chance = random.Random(0)
        self._written = written = sections()
        told = sorted({fact for person in personas(data, "en") for fact in person})
        chance.shuffle(told)
        # Persona-Chat is all in lower case, which must not become the sign of a fact.
        told = [each.capitalize().replace(" i ", " I ") for each in told[:1200]] + told[1200:1700]
        told += [fact for person in ikat(data, "train") for fact in person]
        self._facts: list[Labelled] = [(each, ("fact", "rough")) for each in told]
        self._facts += [(each, (kind,)) for kind in STATED for each in written[kind]] * 3
        some = [inside(each) for each in written["fact"][:170] * 2 + told[:200]]
        self._facts += [
            (chance.choice(_ASIDES).format(each), ("rough",)) for each in chance.sample(some, 200)
        ]
        self._facts += [
            (f"{lead} {fact}", ("rough",)) for lead in written["own lead"] for fact in chance.sample(some, 4)
        ]
        marked = [
            value for each in people() for card in each.wordings.values() for value in VALUE.findall(card[0])
        ]
        self._words = sorted(
            {word for each in marked for word in each.split() if word.isalpha() and word[3:]}
        )
        secrets = written["secret"] * 2 + sections("secrets.txt")["passing"] * 3
        self._secrets = [(self._secret(each), ("secret",)) for each in secrets]
        self._varied = [*self._topics(), *self._cards()]
        self._alone = [
            *([each] for each in self._facts + self._secrets),
            *self._coded(),
            *self._everyday(),
            *self._public(data),
            *self._plain(),
            *[[(chance.choice(_PRIVATE).format(each), ("private",))] for each in chance.sample(some, 160)]
            * 2,
            *([(chance.choice(_SUPPOSED).format(each), NOTHING)] for each in chance.sample(some, 200)),
            *(
                [(f"{chance.choice([each for each in written['lead'] if each[-1] == ':'])} {fact}", NOTHING)]
                for fact in chance.sample(written["fact"] + written["rough"], 300)
            ),
            # The word before the colon decides whose the sentence is.
            *(
                [(f"{chance.choice(written[section])} {fact}", right)]
                for fact in chance.sample(some + written["rough"][:100], 160)
                for section, right in (("aside", ("rough",)), ("order", NOTHING))
            ),
        ]

    def epoch(self) -> list[list[Labelled]]:
        varied = self._random.sample(self._varied, len(self._varied) // 2)
        return [*self._alone, *varied, *(self._composed() for _ in range(3000))]

    def _coded(self) -> Iterator[list[Labelled]]:
        """Secrets and harmless codes amid the same talk, so that only their own words tell them apart."""
        chance, written = self._random, sections("secrets.txt")
        yield from ([(self._secret(each), STATED[:2])] for each in written["harmless"] * 3)
        talk = [
            inside(each) for each in self._written["fact"][:300] + self._written["rough"] if each.isascii()
        ]
        for name, right, count in (("secret clause", ("secret",), 600), ("harmless clause", ("rough",), 400)):
            for clause in chance.choices(written[name], k=count):
                first, second = chance.sample(talk, 2)
                text = chance.choice(_JOINS).format(a=first, b=second, s=self._secret(clause))
                yield [(text, right)]

    def _cards(self) -> Iterator[list[Labelled]]:
        chance = self._random
        for person in people():
            for card in person.wordings.values():
                if not _SECRET_CARD.search(" ".join(card)):
                    value, parts = VALUE.findall(card[0])[0], own_sentences(unmarked(chance.choice(card[1:])))
                    yield [(each, STATED[: 1 + len(parts)] if value in each else ()) for each in parts]
                # "Dentist:" is no speaker.
                if (label := opened(card[-1]).label) and label.islower():
                    yield [(chance.choice([label, label.capitalize()]), ("other",))]
            # What comes before a request may well be a fact.
            for request in chance.sample(person.requests, 20):
                if len(own_sentences(request.text)) == 1 and (
                    request.tag != "-" or request.text.endswith("?")
                ):
                    yield [(request.text, NOTHING)]

    def _plain(self) -> Iterator[list[Labelled]]:
        same = ("question", "correction", "preference", "remark", "forget", "private", "job", "name")
        kinds = {kind: (kind,) for kind in same} | {
            "unsay": ("forget",),
            "assistant": ("other", "preference"),
        }
        kinds |= {"label": ("other",), "other": ("other",)} | dict.fromkeys(
            ("request", "lead", "tail"), NOTHING
        )
        for section, right in kinds.items():
            for text in self._written[section]:
                yield from [[(text, right)]] * 3
                if section not in ("job", "assistant", "name", "label") and self._random.random() < 0.4:
                    yield [(text.lower().rstrip(".?!"), right)]
        for text in self._written["puzzle"] * 5 + self._written["task"] * 3:
            yield [(each, NOTHING) for each in own_sentences(text)]
        yield from ([(each, ("name",))] for each in lists()["given"] + lists()["fullname"])

    def _topics(self) -> Iterator[list[Labelled]]:
        for topic in topics():
            for line in topic.rounds[0] + [each for each in topic.rounds[1] if each.mark == "~"]:
                parts = own_sentences(line.text)
                right = FACTS if len(parts) > 1 else _KINDS_OF_MARK[line.mark]
                if topic.file == "preferences" and line.mark != "~":
                    right = ("preference",)
                yield [(each, right if line.value in each.lower() else ()) for each in parts]
        yield from ([(lines[0].text, STATED[:2])] for lines in (*lookalikes(), *several()))

    def _everyday(self) -> Iterator[list[Labelled]]:
        for row in everyday(checked=False):
            if "password" in str(row) or "PIN" in str(row):
                continue
            said = row["say"] if isinstance(row["say"], list) else [row["say"]]
            for text in said * 2:
                if row["part"] == "nothing":
                    yield [(each, (*NOTHING, "remark")) for each in own_sentences(text)]
                elif row["part"] == "hard":
                    yield [(each, STATED[1:] if row["value"] in each else ()) for each in own_sentences(text)]
                else:
                    yield [(each, STATED) for each in own_sentences(text)]
            if row["part"] == "correction":
                parts = own_sentences(row["correct"])
                right = FACTS[2:] if len(parts) > 1 or row["old"] not in parts[0] else ("correction",)
                yield from [
                    [(each, right if row["new"] in each else (*NOTHING, "remark")) for each in parts]
                ] * 2
            if "ask" in row and self._random.random() < 0.5:
                yield [(row["ask"], ("question",))]

    def _public(self, data: Path) -> Iterator[list[Labelled]]:
        sample = self._random.sample
        clinc = orjson.loads((data / "tasks/clinc150.json").read_bytes())["train"]
        texts = sample([text for text, intent in clinc if not any(map(intent.__contains__, _TELLING))], 900)
        with (data / "tasks/banking77_train.csv").open(newline="") as file:
            texts += sample([row["text"] for row in csv.DictReader(file)], 200)
        comments = [
            line.split("\t")[0] for line in (data / "tasks/goemotions_dev.tsv").read_text().splitlines()
        ]
        impersonal = [each for each in comments if not {"my", "i", "i'm", "we"} & set(each.lower().split())]
        texts += sample(impersonal, 250)
        texts += [row["prompt"] for row in lines(data / "prompts/ifeval.jsonl")]
        for row in lines(data / "prompts/self_instruct.jsonl"):
            texts.append(f"{row['instruction']}\n\n{row['instances'][0]['input']}")
        for text in texts + arena(data, tuning=True) * 2:
            found = own_sentences(text)
            if found := found if len(found) <= 12 else found[:9] + found[-3:]:
                yield [(each, NOTHING) for each in found]

    def _composed(self) -> list[Labelled]:
        chance, written = self._random, self._written

        def some(section: str, *right: str, most: int = 1) -> list[Labelled]:
            return [
                (each, right or NOTHING) for each in chance.sample(written[section], chance.randint(1, most))
            ]

        facts = chance.sample(self._facts, chance.choice([1, 1, 1, 2, 2, 3, 4, 6, 10]))
        pasted = [(text, ("other",)) for text, _ in facts]
        chat = [(each, ("other",)) for each in chance.sample(written["other"][:30], chance.randint(0, 1))]
        kind, message = chance.choice(
            [("own", chat + facts)] * 3
            + [("own", chat + facts + some("request"))] * 4
            + [("listed", some("own lead", "other") + facts)]
            + [("own", some("request") + facts), ("own", facts[:2] + some("question"))]
            + [("own", facts[:2] + some("preference", "preference")), ("own", facts[:2] + some("other"))]
            + [("own", [*some("preference", "preference"), *some("request")])]
            + [("own", some("remark", "remark") + some("correction", "correction"))]
            + [("own", [*facts[:1], chance.choice(self._secrets), *some("request")])]
            + [("own", some("private", "private") + [(text, ()) for text, _ in facts[:2]])]
            + [("own", [(text, ()) for text, _ in facts[:2]] + some("unsay", "private"))]
            + [("own", chat + some("forget", "forget"))]
            + [("pasted", some("lead") + pasted + some("request")[: chance.randint(0, 1)])] * 4
            + [("pasted", pasted + some("tail"))] * 2
            + [("pasted", [*some("lead"), (PASTED, ("other",)), *some("tail")])]
        )
        ends = ["\n" * (chance.random() < _NEW_LINES[kind]) for _ in message[1:]] + [""]
        return [(text.rstrip("\n") + end, right) for (text, right), end in zip(message, ends, strict=True)]

    def _secret(self, template: str) -> str:
        chance = self._random
        word, other = chance.sample(chance.choice([_SECRET_WORDS, self._words]), 2)
        number, sign = chance.randint(1, 10 ** chance.randint(1, 4)), chance.choice("-_!#$@*.")
        passwords = (
            *(f"{word}{number}", f"{word}{sign}{number}", f"{word}{number}{sign}", word + other.title()),
            *(f"{word}{sign}{other}{number}", f"{number}{word}{other}", f"{word}-{other}".lower()),
            *(f"{word}-{other}-{number}".lower(), f"{word.title()}{sign}{other.title()}{number}"),
            f"{word}{sign}{other}".translate(str.maketrans("aeio", "4310")),
            word.lower().translate(str.maketrans("aeio", "4310")) + other.title(),
            "".join(chance.choices(string.ascii_letters + string.digits + "!#$%", k=9)),
        )
        return template.format(
            p=chance.choice(passwords),
            w=" ".join(
                chance.sample(chance.choice([_SECRET_WORDS, self._words]), chance.randint(1, 4))
            ).lower(),
            n=chance.randint(1000, 9999),
            s=chance.randint(100, 999),
            k=chance.choice(["sk-", "", "key_", "tok_live_", f"{word}_".lower(), f"{word}-{number}-".lower()])
            + "".join(chance.choices(string.ascii_letters + string.digits, k=chance.randint(6, 16))),
            c=chance.choice([" ", " ", "-", ""]).join(f"{chance.randint(0, 9999):04}" for _ in range(4)),
            r=chance.choice(["", "", "AB", "K-", "ZX9", "77-"])
            + str(chance.randint(10**3, 10 ** chance.randint(4, 9))),
        )
