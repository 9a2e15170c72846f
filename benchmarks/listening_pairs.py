"""Labelled pairs for the head that tells whether a new sentence replaces an old one."""

import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from listening_data import everyday, ikat, personas
from listening_topics import WRITTEN, inside, lists, rows, sections

_PEOPLE = (
    *("my sister", "my mum", "my wife", "my daughter", "my aunt", "my niece", "my grandma"),
    *("my brother", "my dad", "my son", "my uncle", "my nephew", "my husband", "my grandpa"),
)
_NAMES = ("Ana", "Eva", "Lena", "Priya", "Mei", "Ravi", "Jonas", "Marco", "Kofi", "Tom")
_MEN = (*_PEOPLE[7:], *_NAMES[5:])
_OPENERS = (
    *("No, ", "no ", "Sorry, ", "Actually ", "Oops, ", "That's wrong, ", "My mistake, ", "Change of plan, "),
    *(
        "hang on, I just checked and ",
        "nah ",
        "wait, ",
        "That's out of date, ",
        "Not any more, ",
        "Scratch that, ",
    ),
    *(
        "Please update that, ",
        "lol no ",
        "I was wrong, ",
        "Hm, I looked again and ",
        "Changed my mind, ",
        "*",
    ),
    *("Oh dear, I muddled that, ", "Well, it was, but ", "ok so I got overruled and ", "Nein, ", "Non, ", ""),
)
_ELLIPTICAL = (
    *("it's {v}", "{v}", "I meant {v}", "make that {v}", "it's {v} now", "it should be {v}", "{v} instead"),
    *(
        "it changed to {v}",
        "it says {v}",
        "we went with {v}",
        "I've switched to {v}",
        "it turned out to be {v}",
    ),
)
_CLOSERS = (
    "",
    "",
    ".",
    ".",
    ", sorry",
    ", my bad",
    " these days.",
    " after all.",
    ", I always mix them up",
    " lol",
)
_CONTRASTING = (
    *("not {o}, {v}", "It's {v}, not {o}.", "I said {o} but it's really {v}", "Forget {o}, it's {v}."),
    *(
        "wait, {v} rather than {o}",
        "Nicht {o}, sondern {v}.",
        "Did I say {o}? I meant {v}",
        "{o} was a typo for {v}",
    ),
)
_MARKED = (
    *("Actually, {s}", "Correction: {s}", "wait sorry, {s}", "scratch that about {o}, {s}", "No, {s} now"),
    *("{s}, not {o}", "Update: {s}", "oh and I said {o} but actually {s}, silly me", "btw {s} lol"),
)
_TAILS = {"time": " at {}.", "person": " with {}.", "city": " in {}.", "day": ", as of {}."}
FORGET = (
    *("Forget {}.", "Can you forget {}?", "please forget {}", "Delete {} from your memory.", "Erase {}"),
    *("I'd like you to forget {}.", "Stop remembering {}.", "Remove what I told you about {}."),
)


@dataclass(frozen=True)
class Said:
    text: str
    value: str
    attribute: int = -1
    subject: str = ""
    # One of the marks of attributes.txt.
    mood: str = "="
    single: bool = True
    values: str = ""
    english: bool = True
    # The value that it says is over.
    former: str = ""


@dataclass(frozen=True)
class Pair:
    new: Said
    old: Said
    replaces: bool
    adjacent: bool = False


def replaces(new: Said, old: Said) -> bool | None:
    """None where the lists do not say."""
    if (new.attribute, new.subject) != (old.attribute, old.subject):
        if new.subject != old.subject:
            return False
        alike = new.values == old.values
        translated = alike and not (new.english and old.english)
        return None if translated or (new.mood == "@" and (alike or new.values == "thing")) else False
    if new.mood == "@":
        return new.value in ("", old.value)
    if (new.mood == "-") != (old.mood == "-"):
        return new.value == old.value
    return new.single and new.mood != "-" and new.value != old.value


class Pairs:
    def __init__(self, data: Path, encode: Callable[[list[str]], np.ndarray]) -> None:
        self._random = chance = random.Random(0)
        self._lists = lists()
        said = [*self._attributes(), *self._things()]
        self._said = said = list({each.text: each for each in said}.values())
        self._groups = defaultdict(list)
        for each in said:
            self._groups[each.attribute, each.subject].append(each)
        self._olds = olds = [each for each in said if each.mood != "@"]
        self._alike = defaultdict(list)
        for each in olds:
            for key in _likenesses(each):
                self._alike[key].append(each)
        likeness = encode([each.text for each in said]) @ encode([each.text for each in olds]).T
        self._nearest = np.argsort(-likeness, axis=1)[:, :40]
        people = [[each.capitalize() for each in person] for person in personas(data, "en")[:900:4]]
        self._people = [
            [Said(each, "") for each in sorted(set(person))] for person in people + ikat(data, "train") * 8
        ]
        self._fixed = [*self._corrections(), *self._everyday(), *self._written()]
        self._fixed += [
            Pair(Said(text, ""), chance.choice(olds), adjacent, adjacent)
            for text in sections()["unsay"] * 5
            for adjacent in (False, True)
        ]

    def epoch(self) -> list[Pair]:
        chance, pairs = self._random, list(self._fixed)
        for new, nearest in zip(self._said, self._nearest, strict=True):
            own = [each for each in self._groups[new.attribute, new.subject] if each.mood != "@"]
            near = [self._olds[nearest[int(40 * chance.random() ** 2)]] for _ in range(2)]
            near += [
                chance.choice(self._alike[key])
                for key in _likenesses(new)
                if self._alike[key] and chance.random() < 0.4
            ]
            near += [each for each in own if new.former and each.value == new.former][:3]
            opposites = [each for each in own if each.value == new.value and replaces(new, each)]
            near += chance.sample(opposites, min(3, len(opposites)))
            for old in [] if new.mood == "?" else [*chance.sample(own, min(2, len(own))), *near]:
                if old != new and (label := replaces(new, old)) is not None:
                    pairs.append(Pair(new, old, label, chance.random() < 0.3))
        for person in self._people * 4:
            pairs.append(Pair(*chance.sample(person, 2), False, chance.random() < 0.4))
        return pairs

    def _attributes(self) -> Iterator[Said]:
        chance = self._random
        for index, block in enumerate((WRITTEN / "attributes.txt").read_text().split("\n\n")[1:]):
            head, *rows = block.splitlines()
            count, name = head.split(" ", 1)
            personal = "{I}" in block or "{my}" in block
            others = [*chance.sample(_PEOPLE, 2), *chance.sample(_NAMES, 2)] if personal else []
            relation = chance.choice(["my sister", "my friend", "my cousin", "my colleague"])
            for subject in ("I", "I", *others):
                values = chance.sample(
                    everything := self._lists.get(name) or name.split(", "), min(3, len(everything))
                )
                for row in rows:
                    for template in row[2:].split(" | ") * (3 if "{o}" in row or not personal else 1):
                        if subject == "I" or chance.random() < 0.4:
                            named = (
                                f"{relation} {subject}"
                                if subject in _NAMES and chance.random() < 0.5
                                else subject
                            )
                            text, value, former = self._filled(_about(template, named), row[0], values)
                            english = personal or count == "many" or name not in self._lists
                            yield Said(
                                text, value, index, subject, row[0], count == "one", name, english, former
                            )

    def _things(self) -> Iterator[Said]:
        for index, row in enumerate((row for row in rows("things.txt") if row[:5] != "list "), 1000):
            things, name, templates = row.split("; ")
            for thing in things.split(", "):
                ways = templates.split(" | ")
                for way in [ways[0], *self._random.choices(ways, k=3), "@ {t}"]:
                    text, value, former = self._filled(
                        way[2:].replace("{t}", thing), way[0], self._lists[name]
                    )
                    values = "thing" if way[0] == "@" else name
                    yield Said(text, value, index, thing, way[0], True, values, former=former)

    def _filled(self, template: str, mood: str, values: list[str]) -> tuple[str, str, str]:
        value, other = self._random.sample(values, 2)
        text = template.format(v=value, o=other)
        text = {"@": self._random.choice(FORGET).format(text), "?": f"{text} {value}"}.get(mood, text)
        text = text[0].upper() + text[1:]
        if self._random.random() < 0.12:
            text, value = text.lower().rstrip("."), value.lower()
        return (
            text,
            value.lower() if mood != "@" or "{v}" in template else "",
            other.lower() * ("{o}" in template),
        )

    def _corrections(self) -> Iterator[Pair]:
        chance = self._random
        facts = [each for each in self._olds if each.mood in "=>?"]
        for old in chance.choices([each for each in facts if each.single], k=900):
            group = self._groups[old.attribute, old.subject]
            rivals = [each for each in group if each.mood in "=>" and each.value != old.value]
            if not rivals:
                continue
            rival = chance.choice(rivals)
            ways = chance.choice([_ELLIPTICAL, _ELLIPTICAL, _CONTRASTING, _MARKED, _MARKED])
            text = chance.choice(ways)
            text = chance.choice(_OPENERS) + text + chance.choice(_CLOSERS) if ways is _ELLIPTICAL else text
            text = text.format(v=_as_in(rival), o=_as_in(old), s=inside(rival.text))
            new = Said(text, rival.value)
            unlike = chance.choice(
                [each for each in facts[:: chance.randint(7, 23)] if each.values != old.values]
            )
            if (
                old.mood == "=" and chance.random() < 0.3
            ):  # so that the value to change is not always the last
                name = chance.choice([each for each in _TAILS if each != old.values])
                tail = _TAILS[name].format(chance.choice(self._lists[name]))
                old = replace(old, text=old.text.rstrip(".") + tail)
            yield from (Pair(new, old, True, True), Pair(new, old, ways is not _ELLIPTICAL))
            yield Pair(new, unlike, False, chance.random() < 0.7)
            if ways is _MARKED:
                alike = [each for each in facts if each.attribute == old.attribute and each not in group]
                alike = [each for each in alike if each.value != old.value]
                yield Pair(new, chance.choice(alike or [unlike]), False, chance.random() < 0.5)
        about = [each for each in facts if each.subject in _PEOPLE + _NAMES]
        for full in chance.choices(
            [each for each in about if each.text.lower().startswith(each.subject.lower() + " ")], k=400
        ):
            pronoun = "He" if full.subject in _MEN else "She"
            new = Said(pronoun + full.text[len(full.subject) :], full.value)
            same = [each for each in about if each.subject == full.subject]
            for old in [*chance.sample(same, 2), chance.choice(self._groups[full.attribute, full.subject])]:
                if old.mood != "@":
                    yield Pair(new, old, bool(replaces(full, old)), True)

    def _written(self) -> Iterator[Pair]:
        chance, written = self._random, sections("pairs.txt")
        pairs = {
            name: [list(map(marked, line.split(" | "))) for line in written[name]]
            for name in ("corrects", "changes", "stands")
        }
        for _ in range(4):
            for old, new in pairs["corrects"]:
                yield from (Pair(new, old, True, True), Pair(new, chance.choice(pairs["stands"])[0], False))
            for old, new in pairs["changes"]:
                yield Pair(new, old, True, chance.random() < 0.3)
            for both in pairs["stands"]:
                yield Pair(*chance.sample(both, 2), False, chance.random() < 0.4)
        for old, new in pairs["stands"]:
            opened = Said(chance.choice(_OPENERS[:11]) + inside(new.text), "")
            yield from [Pair(opened, old, False, True)] * 2

    def _everyday(self) -> Iterator[Pair]:
        chance, cases = self._random, everyday(checked=False)
        plain = [row for row in cases if row["part"] == "plain"]
        for row in cases:
            own = [
                Said(each["say"], "")
                for each in cases
                if each["voice"] == row["voice"] and each["part"] in ("plain", "hard") and each is not row
            ]
            if row["part"] == "correction":
                old, new = Said(row["say"], row["old"].lower()), Said(row["correct"], row["new"].lower())
                whole = Said(row["say"].replace(row["old"], row["new"]), new.value)
                yield from [
                    Pair(new, old, True, True),
                    Pair(whole, old, True),
                    Pair(old, whole, True, True),
                ] * 3
                yield from (Pair(each, chance.choice(own), False) for each in (new, new, whole, whole))
            elif row["part"] == "follow_up":
                first, *rest = (
                    row["say"] if len(row["say"]) > 1 else re.split(r"(?<=\w{3}\.) ", row["say"][0])
                )
                yield from [Pair(Said(each, ""), Said(first, ""), False, True) for each in rest] * 4
            elif row["part"] in ("plain", "hard"):
                yield from (
                    Pair(Said(row["say"], ""), each, False, chance.random() < 0.4)
                    for each in chance.sample(own, 4)
                )
                shaped = [
                    each["value"] for each in plain if _shape(each["value"]) == _shape(row["value"]) != "a"
                ]
                if row["part"] == "plain" and shaped and (value := chance.choice(shaped)) != row["value"]:
                    new = Said(row["say"].replace(row["value"], value), value.lower())
                    yield from [Pair(new, Said(row["say"], row["value"].lower()), True)] * 2


def _likenesses(said: Said) -> list[tuple[object, ...]]:
    """What is most easily mistaken for it: another attribute with such values, or another subject's."""
    return [(said.subject, said.values), (said.attribute,)]


def marked(text: str) -> Said:
    value = re.search(r"\{(.*)\}", text)
    return Said(text.replace("{", "").replace("}", ""), value[1].lower() if value else "")


def _about(template: str, subject: str) -> str:
    text = re.sub(r"\[(.*?)/(.*?)\]", lambda found: found[1 if subject == "I" else 2], template)
    text = text.replace("reach {I}", "reach me") if subject == "I" else text
    return text.replace("{I}", subject).replace("{my}", "my" if subject == "I" else f"{subject}'s")


def _as_in(said: Said) -> str:
    start = said.text.lower().rfind(said.value)
    return said.text[start : start + len(said.value)]


def _shape(value: str) -> str:
    return "0" if value[0].isdigit() else "A" if value[0].isupper() else "a"
