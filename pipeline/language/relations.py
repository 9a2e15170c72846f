"""What a clause says of its subject: a relation and a value."""

import re
import tomllib
from dataclasses import dataclass
from importlib import resources

from afterturn.pipeline.language import verbs
from afterturn.pipeline.language.clauses import Clause
from afterturn.pipeline.language.lexicon import (
    DETERMINERS,
    LISTS,
    PREPOSITIONS,
    PRONOUNS,
    ROLES,
    Words,
    is_capitalised,
    is_possessive,
    is_time,
    key,
    keys,
    shape,
)
from afterturn.pipeline.language.references import given_name, possession
from afterturn.pipeline.language.slots import slots_of
from afterturn.pipeline.language.subjects import Subject, subject_of

RELATIONS = tomllib.loads(resources.files(__package__).joinpath("relations.toml").read_text(encoding="utf-8"))
_SAID = {said: name for name, relation in RELATIONS.items() for said in relation.get("said", [])}
_PLACES = PREPOSITIONS - {"to", "from", "for", "with", "of", "about", "as", "than", "without", "against"}
_DIETS = frozenset({"vegetarian", "vegan", "pescatarian", "gluten-free", "lactose", "coeliac", "celiac"})
_RESCHEDULING = frozenset({"move", "reschedule", "postpone", "shift", "push", "schedule", "change", "set"})
_SCHOOLS = frozenset({"school", "primary", "elementary", "academy", "college", "university", "high"})
_BY_NOUN = {("have", "allergy"): "allergic to", ("be", "fan"): "support", ("be", "supporter"): "support"}
_FILLER = LISTS["adverbs"] | {"anymore", "the", "a", "an", "any", "more"}


@dataclass(frozen=True)
class Fact:
    """With `single`, the subject has one value for the relation, so a new value replaces the old."""

    subject: Subject
    relation: str
    value: Words
    single: bool


def fact_of(clause: Clause) -> Fact:
    clause = value_last(clause)
    subject, rest = subject_of(clause.subject), clause.rest
    if clause.verb == "be" and subject.head == "name" and (owner := _owner(subject)):
        return _name(owner, rest)
    if given_name(clause):
        return _name(subject, rest)
    if (owned := possession(clause)) and owned.name:
        return Fact(Subject(owned.description), "name", owned.name, False)
    if clause.verb == "be" and subject.label == "my job" and keys(rest[:1]) == ["at"] and rest[1:]:
        return Fact(Subject(["I"]), "work at", rest[1:], True)
    if len(rest) > 2 and (relation := _BY_NOUN.get((clause.verb, key(rest[-1])))):
        return Fact(subject, relation, rest[1:-1], False)
    scheduled = subject.head in LISTS["events"] or (subject.is_attribute and clause.verb != "move")
    moved = clause.verb in _RESCHEDULING and keys(rest[:1]) in (["to"], ["for"]) and rest[1:]
    if moved and _is_thing(subject) and (scheduled or is_time(rest)):
        return _being(subject, rest[1:] if subject.is_attribute or is_time(rest) else ["in", *rest[1:]])
    if (
        clause.verb in ("go", "attend", "start")
        and subject.head not in LISTS["events"]
        and _SCHOOLS.intersection(keys(rest))
        and not is_time(rest)
    ):
        return Fact(subject, "study at", rest if clause.verb == "attend" else rest[1:], True)
    if listed := _listed(subject, clause):
        return listed
    if clause.verb == "be" and rest and not clause.past and (fact := _being(subject, rest)).relation:
        return fact
    # A number or a date is a slot: "runs on port 6543" replaces "runs on port 5432".
    telling = [word for word in rest if key(word) not in _FILLER]
    slots = [word for word in telling if shape(word)]
    one_of_many = keys(rest[:1]) in (["a"], ["an"]) or (clause.past and subject.label == "i")
    if slots and not one_of_many:
        frame = " ".join(
            "#" if shape(word) else key(word) for word in telling if key(word) not in ("am", "pm")
        )
        return Fact(subject, f"{clause.verb} {re.sub('#( #)+', '#', frame)}", slots, True)
    if clause.verb in ("keep", "park", "store", "put", "leave", "hide"):
        at = next((at for at, word in enumerate(keys(rest)) if word in _PLACES), 0)
        if at and key(rest[0]) in DETERMINERS:
            return Fact(subject_of(rest[:at]), "place", rest[at:], True)
    return Fact(subject, "was" if clause.verb == "be" and clause.past else clause.verb, rest, False)


def value_last(clause: Clause) -> Clause:
    """ "Ana is my dentist" says what "my dentist is Ana" does."""
    if clause.verb != "be" or len(clause.rest) < 2 or key(clause.subject[0]) in DETERMINERS | PRONOUNS:
        return clause
    described = key(clause.rest[0]) in ("my", "our") or is_possessive(clause.rest[0])
    described |= key(clause.rest[0]) == "the" and subject_of(clause.rest).is_attribute
    plain_subject = not any(map(is_possessive, clause.subject))
    return Clause(clause.rest, clause.verbs, clause.subject) if described and plain_subject else clause


def _owner(subject: Subject) -> Subject | None:
    *owner, _ = subject.description
    found = keys(subject.description)
    if found[:3] == ["the", "name", "of"] and found[3:]:
        return subject_of(subject.description[3:])
    if found == ["my", "name"]:
        return Subject(["I"])
    return Subject([*owner[:-1], owner[-1][:-2]]) if owner and key(owner[-1]).endswith("'s") else None


def _name(subject: Subject, name: Words) -> Fact:
    return Fact(subject, "name", name, subject.head not in LISTS["kin"] | LISTS["acquaintances"])


def _listed(subject: Subject, clause: Clause) -> Fact | None:
    rest = [word for word in clause.rest if key(word) not in ("severely", "very", "really", "mildly")]
    for length in range(min(5, len(rest) - 1), -1, -1):
        relation, value = _SAID.get(" ".join([clause.verb, *keys(rest[:length])])), rest[length:]
        first = slots_of(rest[max(0, length - 1) :])[0]
        if clause.verb == "born" and is_time(first):
            return Fact(subject, "born when", rest, True)
        if relation is None or (length and is_time(first)) or (key(value[0]) in PREPOSITIONS - {"to"}):
            continue
        former = clause.past and clause.verb in ("live", "work", "drive", "support")
        unfit = (
            (relation == "colour" and clause.chain[0] not in verbs.BE)
            or (relation == "age" and shape(value[0]) != "number")
            or (relation == "name" and clause.chain[0] not in verbs.BE and clause.verb != "go")
            or (relation == "work at" and shape(value[0]) == "number")
            or (relation == "drive" and key(value[0]) not in ("a", "an") and not is_capitalised(value[0]))
            or (clause.verb == "stand" and not clause.negated)
            or (relation == "live in" and subject.head not in ROLES and subject.label.startswith("the "))
        )
        if not former and not unfit:
            if relation == "live in" and _is_thing(subject):
                return Fact(subject, "place", value, True)
            if relation == "live in" and key(value[0]) in ("a", "an") and not any(map(is_capitalised, value)):
                return Fact(subject, "home", value, True)
            return Fact(subject, relation, value, not RELATIONS[relation].get("many"))
    return None


def _is_thing(subject: Subject) -> bool:
    people = ROLES | {"parent", "grandparent", "family", "in-law", "folk", "children", "i"}
    return (
        key(subject.description[0]) in DETERMINERS
        and not {subject.head, subject.head.removesuffix("s")} & people
    )


def _being(subject: Subject, rest: Words) -> Fact:
    found = keys(rest)
    animate = not _is_thing(subject) and not subject.is_attribute
    said = " ".join(found)
    if re.fullmatch(r"\S+ (years?|months?) old", said) or (
        animate and len(rest) == 1 and shape(said) == "number"
    ):
        return Fact(subject, "age", rest, True)
    timed = is_time(rest) if subject.head in LISTS["events"] else is_time(slots_of(rest)[0])
    if timed and not animate and (subject.head in LISTS["events"] or not subject.is_attribute):
        return Fact(subject, "time", rest, True)
    elsewhere = found[0] == "due" or (found[0] in _PLACES and found[1:2] in (["the"], ["my"]))
    if (subject.is_attribute and not elsewhere) or (found[0] == "number" and not animate):
        return Fact(subject, "is", rest, True)
    if _DIETS.intersection(found[:2]):
        return Fact(subject, "diet", rest, False)
    if animate and found[0] == "at" and "years" in found and is_capitalised(rest[1]):
        return Fact(subject, "work at", rest[1:], True)
    if found[0] in _PLACES and not is_time(rest):
        return Fact(subject, "place", rest, not animate)
    if found[0] in ("a", "an"):
        noun = key(slots_of(rest)[0][-1])
        if (
            animate
            and subject.head not in LISTS["pets"]
            and (noun in LISTS["jobs"] or noun.endswith(("logist", "ician", "ontist", "apist", "atrist")))
        ):
            return Fact(subject, "job", rest, True)
        return Fact(
            subject,
            "kind",
            rest,
            subject.head in LISTS["pets"] or (not animate and any(map(is_capitalised, rest))),
        )
    if len(rest) <= 3 and shape(found[-1]) == "colours":
        return Fact(subject, "colour", rest, True)
    if (
        subject.label == "i"
        and len(rest) == 1
        and is_capitalised(rest[0])
        and not said.endswith(("ish", "an", "ch", "ese"))
    ):
        return Fact(subject, "name", rest, False)
    if rest[1:] and found[0] in ("dr", "mr", "mrs", "ms", "miss", "prof"):
        return _name(subject, rest)
    valued = is_capitalised(rest[0]) or (len(rest) == 1 and shape(rest[0]) == "number")
    return Fact(subject, "is" if valued and not animate else "", rest, True)
