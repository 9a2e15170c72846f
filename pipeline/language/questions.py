"""The questions that a statement answers, best first."""

from collections.abc import Iterator
from itertools import cycle

from afterturn.pipeline.language import verbs
from afterturn.pipeline.language.clauses import Clause
from afterturn.pipeline.language.lexicon import (
    DETERMINERS,
    LISTS,
    PREPOSITIONS,
    ROLES,
    Words,
    is_capitalised,
    is_plural,
    is_time,
    key,
    keys,
    shape,
    text_of,
)
from afterturn.pipeline.language.references import possession
from afterturn.pipeline.language.relations import RELATIONS, Fact, fact_of, slots_of, value_last
from afterturn.pipeline.language.subjects import Subject, subject_of

_AS_OBJECT, _AS_OWNER = {"I": "me", "we": "us"}, {"I": "my", "we": "our"}
_BEING = {
    "is": ["What {be} {s}?", "Can you tell me {o}?", "Do you remember what {s} {be}?", "Remind me of {o}."],
    "kind": ["What {be} {s}?", "What kind of {head} {be} {s}?", "What type or make {be} {s}?"],
}
_MEASURES = frozenset({"tall", "long", "wide", "high", "deep", "old", "far", "heavy"})
_DURATIONS = frozenset({"minutes", "hours", "days", "weeks", "months", "years", "minute", "hour"})
_MONEY = frozenset({"dollars", "euros", "pounds", "bucks", "quid"})


def questions_for(clause: Clause) -> list[str]:
    clause = value_last(clause)
    fact, subject = fact_of(clause), subject_of(clause.subject)
    names = cycle(subject.namings)
    if clause.negated:
        return [*_denied(clause, subject), *_about(subject)]
    listed = list(_listed(fact, clause))
    built = [question.replace("{s}", next(names)) for question in _by_slot(clause)]
    if (owned := possession(clause)) and owned.name:
        listed = _filled(RELATIONS["name"]["questions"][:2], Subject(owned.description))
    if fact.relation == "name":
        return [*listed, f"Who is {text_of(fact.value)}?"]
    # A statement with more to it than the listed relation is also asked for the rest.
    several = len(slots_of(clause.rest)) > 1 or fact.subject != subject
    found = [*listed[:2], *built[:2], *listed[2:]] if several else listed or built
    return [*found, *built, *_about(subject)] if len(found) < 4 else found


def _listed(fact: Fact, clause: Clause) -> Iterator[str]:
    subject = fact.subject
    if fact.relation in RELATIONS:
        templates = RELATIONS[fact.relation]["questions"]
        if subject.head not in ROLES and fact.relation == "name":
            templates = templates[:2] if subject.label == "i" else templates[:3]
        yield from _filled(templates, subject)
    elif fact.relation in _BEING:
        owned = key(subject.description[0]) in ("my", "our")
        if subject.head in LISTS["pets"]:
            yield from _filled(["What breed {be} {s}?"], subject)
        if subject.head in ("author", "founder", "ceo", "president", "mayor", "director", "owner"):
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
    elif len(found) > 2 and found[0] in DETERMINERS and not PREPOSITIONS.intersection(found):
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


def _inverted(clause: Clause) -> str:
    """Such as "does {s} live" or "was {s} built"."""
    first, *others = clause.chain
    if first in verbs.BE or (others and first in verbs.AUXILIARIES):
        return " ".join([first, "{s}", *others])
    helper = "did" if clause.past else "does" if verbs.analyse(first)[1] == "present" else "do"
    return f"{helper} {{s}} {clause.verb}"


def _by_slot(clause: Clause) -> Iterator[str]:
    """Asks for each part of the predicate in turn, the last first."""
    slots = [slot for slot in slots_of(clause.rest) if slot]
    for at in reversed(range(min(len(slots), 3))):
        before = text_of(word for slot in slots[:at] for word in slot)
        for asking, left in _askings(slots[at], clause):
            yield " ".join(filter(None, [asking, _inverted(clause), before, left])) + "?"
    if len(slots) > 1 and key(slots[-1][0]) in PREPOSITIONS and key(slots[0][0]) not in PREPOSITIONS:
        yield f"What {_inverted(clause)} {text_of(slots[-1])}?"


def _askings(slot: Words, clause: Clause) -> list[tuple[str, str]]:
    """Ways to ask for a slot: the opening words, and those left behind at the end."""
    found = keys(slot)
    count = next((at for at, word in enumerate(found) if word not in PREPOSITIONS | LISTS["particles"]), 0)
    left, value = text_of(slot[:count]), [word for word in found[count:] if word not in DETERMINERS]
    if found[0] in ("called", "named"):
        return [("What", found[0])]
    if _DURATIONS.intersection(value) and shape(value[0]) and "ago" not in value and "old" not in value:
        return [("How often" if found[0] == "every" else "How long", ""), (f"How many {value[-1]}", left)]
    if is_time(slot):
        particle = found[0] if found[0] in LISTS["particles"] else ""
        shapes = {shape(word) for word in found}
        unit = "day" if "days" in shapes else "date" if "months" in shapes else "time"
        year = unit == "time" and len(found[-1]) == 4 and found[-1].isdigit()
        return [("When", particle), ("What year" if year else f"What {unit}", particle)]
    if not value:
        return [("What", left)]
    if _MONEY.intersection(value) or value[0][:1] in "$€£":
        return [("How much", left)]
    numbered = [shape(word) == "number" for word in value]
    askings = []
    if numbered[0] and value[-1] in _MEASURES:
        askings.append((f"How {value[-1]}", left))
    elif numbered[0] and value[1:] and not numbered[1]:
        ordinal = value[0].endswith(("st", "nd", "rd", "th"))
        askings.append((f"{'Which' if ordinal else 'How many'} {value[1]}", left))
    elif value[1:] and numbered[-1] and not numbered[-2]:
        askings += [(f"Which {value[-2]}", left), (f"What {value[-2]} number", left)]
    elif len(value) > 1 and slot[-1].islower() and "and" not in value and len(value) < 4:
        askings.append((f"What {value[-1]}" if left else f"What kind of {value[-1]}", left))
    if left in ("by", "with") or (ROLES.intersection(value) and left):
        return [("Who", left), *askings, ("What", left)]
    if left and found[count - 1] not in ("for", "about", "as", "of", "than", "without", *LISTS["particles"]):
        place = ("Where", "from" if left == "from" else "")
        return [*askings, place, ("What", left)] if any(numbered) else [place, *askings, ("What", left)]
    having = (
        [(f"Which {'pets' if value[-1] in LISTS['pets'] else 'things'}", "")]
        if clause.verb == "have" and value[-1] in LISTS["pets"]
        else []
    )
    return [*askings, *having, ("What", left)]


def _denied(clause: Clause, subject: Subject) -> Iterator[str]:
    """A denial answers a yes-or-no question, which has to name the value."""
    rest = text_of(word for word in clause.rest if key(word) not in ("anymore", "either"))
    opening = _inverted(clause)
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
