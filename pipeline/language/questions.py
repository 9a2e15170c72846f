"""The questions that a statement answers, best first."""

import tomllib
from collections.abc import Iterator
from importlib import resources
from itertools import cycle

from afterturn.pipeline.language.clauses import Clause
from afterturn.pipeline.language.inversion import by_slot, embedded, inverted
from afterturn.pipeline.language.lexicon import (
    LISTS,
    PREPOSITIONS,
    ROLES,
    is_capitalised,
    is_plural,
    key,
    keys,
    text_of,
)
from afterturn.pipeline.language.references import possession
from afterturn.pipeline.language.relations import RELATIONS, Fact, fact_of, value_last
from afterturn.pipeline.language.slots import slots_of
from afterturn.pipeline.language.subjects import Subject, subject_of

_AS_OBJECT, _AS_OWNER = {"I": "me", "we": "us"}, {"I": "my", "we": "our"}
_BEING = {
    "is": ["What {be} {s}?", "Can you tell me {o}?", "Do you remember what {s} {be}?", "Remind me of {o}."],
    "kind": ["What {be} {s}?", "What kind of {head} {be} {s}?", "What type or make {be} {s}?"],
}
_PURPOSES = {
    noun: question
    for nouns, question in tomllib.loads(
        resources.files(__package__).joinpath("purposes.toml").read_text()
    ).items()
    for noun in nouns.split()
}


def questions_for(clause: Clause) -> list[str]:
    clause = value_last(clause)
    found = _by_grammar(clause)
    return [*found[:3], *_by_purpose(clause), *found[3:]]


def _by_purpose(clause: Clause) -> list[str]:
    """Such as "Who cuts my hair?", where the statement says who "my barber" is."""
    fact = fact_of(clause)
    words = [word for word in keys(fact.subject.description) if word not in ("new", "favourite", "favorite")]
    if clause.negated or len(words) != 2 or words[0] not in ("my", "our") or words[1] not in _PURPOSES:
        return []
    thing = words[1] not in ROLES and fact.relation in ("is", "kind", "time")
    return [_PURPOSES[words[1]]] if thing or fact.relation == "name" else []


def _by_grammar(clause: Clause) -> list[str]:
    fact, subject = fact_of(clause), subject_of(clause.subject)
    names = cycle(subject.namings)
    if clause.negated:
        return [*_denied(clause, subject), *_about(subject)]
    listed = list(_listed(fact, clause))
    built = [question.replace("{s}", next(names)) for question in by_slot(clause)]
    if fact.relation == "name":
        listed += built[-1:] if possession(clause) else []
        return [*listed, f"{'Who' if fact.subject.head in ROLES else 'What'} is {text_of(fact.value)}?"]
    # A statement with more to it than the listed relation is also asked for the rest.
    several = len(slots_of(fact.value)) > 1 or fact.subject != subject
    found = [*listed[:2], *built[:2], *listed[2:], *built[2:]] if several else listed or built
    spare = [each.replace("{s}", next(names)) for each in embedded(clause)] if not listed else []
    return [*found, *spare, *_about(subject)] if len(found) < 4 else found


def _listed(fact: Fact, clause: Clause) -> Iterator[str]:
    subject = fact.subject
    if fact.relation in RELATIONS:
        templates = RELATIONS[fact.relation]["questions"]
        if subject.head not in ROLES and fact.relation == "name":
            templates = templates[:2] if subject.label == "i" else templates[:3]
        if fact.relation == "place" and not fact.single:
            templates = templates[:1]
        if fact.relation == "name" and subject.head in LISTS["one person"]:
            templates = templates[-1:] + templates[:-1]
        if subject.head == "birthday" and len(subject.description) > 1:
            owner = text_of(subject.description[:-1]).removesuffix("'s")
            yield from _filled(templates[:2], subject)
            yield f"When was {'I' if owner == 'my' else owner} born?"
        else:
            yield from _filled(templates, subject)
    elif fact.relation in _BEING:
        owned = key(subject.description[0]) in ("my", "our")
        if subject.head in LISTS["pets"]:
            yield from _filled(["What breed {be} {s}?"], subject)
        if subject.is_person and fact.relation == "kind":
            yield from _filled(
                RELATIONS["job"]["questions"][:2]
                if key(fact.value[-1]).endswith(("er", "or", "ist", "ant"))
                else [],
                subject,
            )
            yield from _filled(["What {be} {s}?"], subject)
            return
        if keys(fact.value[:1]) == ["number"]:
            yield from _filled(["What number {be} {s}?"], subject)
        if subject.head in LISTS["offices"]:
            yield from _filled(["Who {be} {s}?"], subject)
        yield from _filled(_BEING[fact.relation][: None if owned or fact.relation == "is" else 1], subject)
        yield from _reworded(subject, clause)


def _reworded(subject: Subject, clause: Clause) -> Iterator[str]:
    words, found = subject.description, keys(subject.description)
    if len(found) > 2 and found[0] == "my" and found[1].startswith("fav"):
        yield f"Which {text_of(words[2:])} do I like best?"
        yield f"What {text_of(words[2:])} do I love most?"
    elif owner := next((at + 1 for at, word in enumerate(found[:-1]) if word.endswith("'s")), 0):
        yield f"What {clause.chain[0]} the {text_of(words[owner:])} of {text_of(words[:owner])[:-2]}?"
    elif len(found) > 2 and subject.head in LISTS["attributes"] and not PREPOSITIONS.intersection(found):
        yield f"What's the {words[-1]} for {text_of(words[:-1])}?"
    elif len(found) == 2 and found[0] == "my":
        yield f"Which {words[1]} do I have?"


def _filled(templates: list[str], subject: Subject) -> list[str]:
    named = len(subject.description) == 1 or is_capitalised(subject.description[-1])
    plural = (is_plural(subject.head) and not named) or "and" in keys(subject.description)
    questions = []
    for template, name in zip(templates, cycle(subject.namings)):
        many = plural or name == "we"
        questions.append(
            template.format(
                s=name,
                o=_AS_OBJECT.get(name, name),
                ss=_AS_OWNER.get(name, name + ("'" if plural and name.endswith("s") else "'s")),
                do="do" if many or name == "I" else "does",
                be="am" if name == "I" else "are" if many else "is",
                was="were" if many else "was",
                head=subject.head,
            )
        )
    return questions


def _denied(clause: Clause, subject: Subject) -> Iterator[str]:
    """A denial answers a yes-or-no question, which has to name the value."""
    rest = text_of(word for word in clause.rest if key(word) not in ("anymore", "either"))
    opening = inverted(clause)
    for name in subject.namings[:2]:
        yield f"{opening.replace('{s}', name)} {rest}".rstrip() + "?"
    helper, _, verb = opening.partition(" {s}")
    name = subject.namings[0]
    left = clause.rest[0] if keys(clause.rest[:1]) and key(clause.rest[0]) in PREPOSITIONS else ""
    yield f"What {helper} {name} not{verb} {left}".rstrip() + "?"
    if clause.verb in ("eat", "drink"):
        yield from _filled(
            [f"What {'food' if clause.verb == 'eat' else 'drink'} {{do}} {{s}} avoid?"], subject
        )
    if clause.verb in ("like", "stand", "enjoy"):
        yield from _filled(RELATIONS["dislike"]["questions"][:2], subject)
    yield f"Is there anything {name} {text_of(clause.verbs)}?"


def _about(subject: Subject) -> list[str]:
    if subject.label == "i":
        return []
    return _filled(["What do you know about {o}?", "Tell me about {o}."], subject)
