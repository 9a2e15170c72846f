"""Makes people from data/recall/templates.toml, whose facts and questions are often one word apart."""

import random
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from recall_cases import WRITTEN, Case, Suite, alternatives

_TEMPLATES = tomllib.loads((WRITTEN / "templates.toml").read_text())
_LANGUAGES = ["de", "fr", "es", "it", "zh"]
_SUBJECTS = {"person": 4, "pet": 2, "thing": 2, "secret": 3, "event": 2, "system": 2, "me": 1}
_BOTH = "Tell me {s} and {v}.|What are {s} and {v}?|Write a sentence with {s} and {v}.|List {s}, then {v}"
_JOINS = [" and ", ", and ", "? And ", "? Also, "]


@dataclass
class _Subject:
    family: str
    place: int
    name: str | None
    # The lesson and the value of each attribute that was told.
    told: dict[str, tuple[int, str]] = field(default_factory=dict)

    @property
    def lessons(self) -> frozenset[int]:
        return frozenset(lesson for lesson, _ in self.told.values())


class Person:
    def __init__(
        self, chance: random.Random, language: str | None = None, speaker: str | None = None
    ) -> None:
        self.suite = Suite()
        self._chance, self._language, self._speaker = chance, language, speaker
        self._names = chance.sample(alternatives(_TEMPLATES["names"]), 12)
        self._answers: dict[int, str] = {}
        told, untold = [], []
        for family, count in _SUBJECTS.items():
            if self._attributes(family):
                size = len(self._calls(family, language))
                places = chance.sample(range(size), min(count + 2, size))
                told += [self._tell(family, place) for place in places[:count]]
                untold += [_Subject(family, place, None) for place in places[count:]]
        for subject in told:
            self.suite.cases += self._about(subject, told)
        for subject in untold:
            twin = chance.choice([each for each in told if each.family == subject.family])
            self.suite.cases += self._not_about(subject, twin)
        self.suite.cases += self._together()
        self.suite.cases = [replace(case, speaker=speaker) for case in self.suite.cases]

    def _attributes(self, family: str) -> dict[str, dict]:
        found = {
            name: each
            for name, each in _TEMPLATES[family].items()
            if isinstance(each, dict) and "says" in each
        }
        return {name: each for name, each in found.items() if not self._language or self._language in each}

    def _calls(self, family: str, language: str | None) -> list[str]:
        return alternatives(_TEMPLATES[family].get(language, _TEMPLATES[family])["subjects"])

    def _call(self, subject: _Subject, language: str | None = None) -> str:
        return self._chance.choice(self._calls(subject.family, language)[subject.place].split("/"))

    def _value(self, attribute: dict, other_than: str = "") -> str:
        listed = _TEMPLATES["values"].get(attribute["values"], _TEMPLATES["names"])
        if attribute["values"] == "names":
            listed = "|".join(name for name in alternatives(listed) if name not in self._names)
        return self._chance.choice([each for each in alternatives(listed) if each != other_than])

    def _fill(self, patterns: str, subject: str, value: str = "") -> str:
        text = self._chance.choice(alternatives(patterns)).replace("{s}", subject).replace("{v}", value)
        return text[0].upper() + text[1:]

    def _tell(self, family: str, place: int) -> _Subject:
        chance, attributes, language = self._chance, self._attributes(family), self._language
        name = None
        if family in ("person", "pet") and chance.random() < 0.65:
            pets = alternatives(_TEMPLATES["values"]["petname"])
            name = self._names.pop() if family == "person" else pets[(place + len(self._names)) % len(pets)]
        subject = _Subject(family, place, name)
        count = 8 if family == "me" else chance.randint(1, 3)
        for key in chance.sample(list(attributes), min(count, len(attributes))):
            attribute = attributes[key].get(language, attributes[key])
            value, called = self._value(attributes[key]), self._call(subject, language)
            if name and key == "name":
                value = name
            elif name:
                called = chance.choice([f"{called} {name}", f"{called} {name}", f"{called}, {name},"])
            statement = self._fill(attribute["says"], called, value).replace(",'s", "'s") + "."
            if chance.random() < 0.1 and not name:
                [lesson] = self.suite.teach(self._fill(attribute["asks"], called), value, self._speaker)
            else:
                statement = statement.lower() if chance.random() < 0.06 else statement
                [lesson] = self.suite.teach(statement, speaker=self._speaker)
            subject.told[key] = (lesson, value)
            self._answers[lesson] = re.sub(r"\b(?:[Mm]y|[Oo]ur)\b", "your", statement)
        return subject

    def _asker(self, subject: _Subject, key: str) -> tuple[dict, str, dict]:
        """The attribute's patterns, what the subject is called, and the labels of a question about it."""
        language = self._language if self._chance.random() < 0.75 else None
        attribute = _TEMPLATES[subject.family][key]
        if subject.name and key != "name" and self._chance.random() < 0.45:
            return (
                attribute.get(language, attribute),
                subject.name,
                {"kinds": "own world", "private": subject.lessons},
            )
        called = self._call(subject, language)
        sure = subject.family != "system" or called.startswith("our")
        return (
            attribute.get(language, attribute),
            called,
            {"kinds": "own" if sure else "own world", "private": sure or None},
        )

    def _like(self, subject: _Subject, key: str) -> frozenset[int]:
        family = _TEMPLATES[subject.family]
        keys = [
            each
            for each in subject.told
            if family[each].get("like") == key or family[key].get("like") == each
        ]
        return frozenset(subject.told[each][0] for each in keys)

    def _about(self, subject: _Subject, everyone: list[_Subject]) -> Iterator[Case]:
        chance, family = self._chance, _TEMPLATES[subject.family]
        for key, (lesson, value) in subject.told.items():
            needs, like = frozenset([lesson]), self._like(subject, key)
            like |= subject.lessons - needs if key == "name" else frozenset()
            patterns, called, labels = self._asker(subject, key)
            asked = Case(
                "direct",
                self._fill(patterns["asks"], called),
                needs=needs,
                maybe=like,
                verdict="answers",
                **labels,
            )
            if chance.random() < 0.7:
                yield asked
            if "checks" in patterns and chance.random() < 0.5:
                same = chance.random() < 0.5
                pattern = chance.choice(alternatives(patterns["checks"]))
                claimed = value if same else self._value(family[key], value)
                verdict = (
                    ("denies" if same else "?") if pattern[0] == "!" else "confirms" if same else "denies"
                )
                text = self._fill(pattern.lstrip("!"), called, claimed)
                yield replace(asked, group="yes or no", text=text, kinds="check", verdict=verdict)
            if "tasks" in patterns and chance.random() < 0.5:
                text = self._fill(patterns["tasks"], called)
                others = subject.lessons - needs
                if subject.family == "me":
                    others = frozenset(
                        subject.told[each][0]
                        for each in subject.told
                        if text in family[each].get("tasks", "")
                    )
                yield Case("task", text, "task advice", needs, others - needs)
            if "world" in patterns and chance.random() < 0.3:
                yield Case("general", self._fill(patterns["world"], "", value), "world")
            if chance.random() < 0.12:
                said = self._fill(patterns["says"], called, chance.choice([value, self._value(family[key])]))
                yield Case(
                    "statement", said + chance.choice(["", ".", " now."]), "remark", maybe=subject.lessons
                )
            if "pronouns" in family and not self._language and chance.random() < 0.3:
                yield from self._follow_ups(subject, key, asked, everyone)
        untold = [key for key in self._attributes(subject.family) if key not in subject.told]
        for key in chance.sample(untold, min(len(untold), 4 if subject.family == "me" else 1)):
            patterns, called, labels = self._asker(subject, key)
            text = self._fill(patterns["asks"], called)
            if key != "name" or not subject.name:
                yield Case("untold", text, maybe=self._like(subject, key), **labels)
        if subject.name and "name" not in subject.told and not self._language:
            text = self._fill(family["name"]["asks"], self._call(subject))
            yield Case("direct", text, "own", subject.lessons, verdict="?", private=True)
        if "tasks" in family and not self._language and chance.random() < 0.6:
            called = subject.name if subject.name and chance.random() < 0.3 else self._call(subject)
            needs, patterns = subject.lessons, family["tasks"]
            if "about" in family and chance.random() < 0.25:
                patterns = family["about"]
            elif "about" in family and ("name" in subject.told or not subject.name):
                needs = frozenset(subject.told.get("name", ())[:1])
            yield Case("task", self._fill(patterns, called), "task", needs, helps=subject.lessons - needs)

    def _follow_ups(
        self, subject: _Subject, key: str, first: Case, everyone: list[_Subject]
    ) -> Iterator[Case]:
        chance, family = self._chance, _TEMPLATES[subject.family]
        history = (first.text, self._answers[min(first.needs)])
        labels = {"verdict": "answers", "private": None, "history": history}
        pronoun, possessive = chance.choice(alternatives(family["pronouns"])[:2]).split("/")
        for other in [each for each in subject.told if each != key][:1] or [
            chance.choice(list(self._attributes(subject.family)))
        ]:
            text = self._fill(family[other]["asks"].replace("{s}'s", possessive), pronoun)
            needs = frozenset(subject.told[other][:1] if other in subject.told else [])
            maybe = subject.lessons - needs if other == "name" else self._like(subject, other)
            yield Case("follow-up", text, "own world", needs, maybe, **labels)
        rival = chance.choice(
            [each for each in everyone if each.family == subject.family and each != subject]
        )
        needs = frozenset(rival.told[key][:1] if key in rival.told else [])
        text = self._fill("and {s}?|What about {s}?|And for {s}?", self._call(rival))
        maybe = rival.lessons - needs if key == "name" else frozenset()
        yield Case("follow-up", text, "own world", needs, maybe, **labels)

    def _not_about(self, subject: _Subject, twin: _Subject) -> Iterator[Case]:
        """What is known of `twin`, asked of a subject that is not known."""
        key = self._chance.choice(list(twin.told))
        patterns, called, labels = self._asker(subject, key)
        draw = self._chance.random()
        if draw < 0.2 and "tasks" in patterns:
            yield Case("another subject", self._fill(patterns["tasks"], called), "task advice")
        elif draw < 0.35 and "checks" in patterns:
            text = self._fill(patterns["checks"].replace("!", ""), called, twin.told[key][1])
            yield Case("another subject", text, "check", private=labels["private"])
        else:
            yield Case("another subject", self._fill(patterns["asks"], called), **labels)

    def _together(self) -> Iterator[Case]:
        direct = [case for case in self.suite.cases if case.group == "direct" and case.text.endswith("?")]
        for _ in range(0 if self._language else 5):
            first, second = self._chance.sample(direct, 2)
            text = first.text[:-1] + self._chance.choice(_JOINS) + second.text[0].lower() + second.text[1:]
            named = [
                re.fullmatch(r"What(?:'s| is) ((?:my|our|the) .*)\?", each.text) for each in (first, second)
            ]
            if all(named):
                text = self._fill(_BOTH, named[0][1], named[1][1])
            needs = first.needs | second.needs
            yield Case(
                "two facts", text, "several task", needs, (first.maybe | second.maybe) - needs, private=None
            )


def made_up(count: int, chance: random.Random) -> Iterator[Suite]:
    for index in range(count):
        yield Person(chance, _LANGUAGES[index // 4 % len(_LANGUAGES)] if index % 4 == 3 else None).suite


def group_chat(chance: random.Random) -> Suite:
    """Each speaker's facts about themselves, which another asks for by name."""
    suite, shared = (
        Suite(),
        [
            key
            for key in _TEMPLATES["me"]
            if key in _TEMPLATES["person"] and key not in ("name", "subjects", "language")
        ],
    )
    for name in chance.sample(alternatives(_TEMPLATES["names"]), 5):
        for index, key in enumerate(chance.sample(shared, 4)):
            own = _TEMPLATES["me"][key]
            value = chance.choice(alternatives(_TEMPLATES["values"][own["values"]]))
            said = chance.choice(alternatives(own["says"])).replace("{v}", value) + "."
            needs = suite.teach(said, speaker=name) if index else frozenset()
            text = chance.choice(alternatives(_TEMPLATES["person"][key]["asks"])).replace("{s}", name)
            suite.cases.append(
                Case("speakers", text, "own world", needs, verdict="answers", private=None, speaker="Pat")
            )
    return suite
