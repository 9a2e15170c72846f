"""Making a question of any clause, by moving a part of it to the front."""

from collections.abc import Iterator
from itertools import zip_longest

from afterturn.pipeline.language import verbs
from afterturn.pipeline.language.clauses import Clause
from afterturn.pipeline.language.lexicon import (
    DETERMINERS,
    LISTS,
    PREPOSITIONS,
    ROLES,
    Words,
    is_capitalised,
    is_time,
    key,
    keys,
    shape,
    text_of,
)
from afterturn.pipeline.language.slots import slots_of

_MEASURES = frozenset({"tall", "long", "wide", "high", "deep", "old", "far", "heavy"})
_DURATIONS = frozenset({"minutes", "hours", "days", "weeks", "months", "years", "minute", "hour"})
_MONEY = frozenset({"dollars", "euros", "pounds", "bucks", "quid"})


def inverted(clause: Clause) -> str:
    """Such as "does {s} live" or "was {s} built"."""
    first, *others = clause.chain
    if first in verbs.BE or (others and first in verbs.AUXILIARIES):
        return " ".join([first, "{s}", *others])
    helper = "did" if clause.past else "does" if verbs.analyse(first)[1] == "present" else "do"
    return f"{helper} {{s}} {clause.verb}"


def by_slot(clause: Clause) -> list[str]:
    """The best question for each part of the predicate, and then the next best."""
    slots = [slot for slot in slots_of(clause.rest) if slot][:4]
    has_object = len(slots) > 1 and key(slots[0][0]) not in PREPOSITIONS
    # In "is fluent in Tagalog" the adjective belongs with the verb.
    bound = has_object and clause.verb == "be" and len(slots[0]) == 1 and slots[0][0].islower()
    asked: list[list[str]] = []
    for at in [*range(1, len(slots)), 0][: len(slots) - bound]:
        before = slots[0] if at and (has_object or is_time(slots[at])) else []
        askings = _askings(slots[at], clause)
        if bound and not is_time(slots[at]) and key(slots[at][0]) not in ("to", "off"):
            askings = askings[-1:]
        asked.append([_question(asking, inverted(clause), *before, left) for asking, left in askings])
    if has_object and not bound and key(slots[1][0]) in PREPOSITIONS:
        asked[-1].append(_question("What", inverted(clause), *slots[1]))
    return [question for rank in zip_longest(*asked) for question in rank if question]


def _question(*words: str) -> str:
    return text_of(filter(None, words)) + "?"


def embedded(clause: Clause) -> Iterator[str]:
    """Such as "Do you remember where {s} met?"."""
    *before, last = slots_of(clause.rest)
    if not last:
        yield f"{inverted(clause)}?"
        return
    asking, left = _askings(last, clause)[0]
    words = [asking.lower(), "{s}", *clause.verbs, *(word for slot in before for word in slot), left]
    yield f"Do you remember {text_of(words)}?"
    yield f"Remind me {text_of(words)}."


def _askings(slot: Words, clause: Clause) -> list[tuple[str, str]]:
    """Ways to ask for a slot: the opening words, and those left behind at the end."""
    found = keys(slot)
    count = next((at for at, word in enumerate(found) if word not in PREPOSITIONS | LISTS["particles"]), 0)
    left, value = text_of(slot[:count]), [word for word in found[count:] if word not in DETERMINERS]
    if found[0] in ("called", "named"):
        return [("What", found[0])]
    if found in (["downstairs"], ["upstairs"], ["abroad"], ["nearby"], ["next", "door"]):
        return [("Where", "")]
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
    elif numbered[0] and value[1:] and value[1] == "of":
        askings.append((f"How much {value[-1]}", left))
    elif numbered[0] and value[1:] and not numbered[1]:
        ordinal = value[0].endswith(("st", "nd", "rd", "th"))
        askings.append((f"{'Which' if ordinal else 'How many'} {value[1]}", left))
    elif value[1:] and numbered[-1] and not numbered[-2]:
        askings += [(f"Which {value[-2]}", left), (f"What {value[-2]} number", left)]
    elif len(value) > 1 and slot[-1].islower() and "and" not in value and len(value) < 4:
        askings.append((f"What {value[-1]}" if left else f"What kind of {value[-1]}", left))
    if left in ("by", "with"):
        person = ROLES.intersection(value) or is_capitalised(slot[-1])
        return [("Who", left) if person else ("How", ""), *askings, ("What", left)]
    if left and found[count - 1] not in ("for", "about", "as", "of", "than", "without", *LISTS["particles"]):
        place = ("Where", "from" if left == "from" else "")
        return [*askings, place, ("What", left)] if any(numbered) else [place, *askings, ("What", left)]
    pets = (
        [("What pets", "")] if clause.verb == "have" and value[-1].removesuffix("s") in LISTS["pets"] else []
    )
    return [*askings, *pets, ("What", left)]
