"""Finding the new value in a correction, and putting it in the place of the old one."""

from dataclasses import replace
from difflib import SequenceMatcher
from itertools import groupby

from afterturn.pipeline.language import verbs
from afterturn.pipeline.language.clauses import Clause
from afterturn.pipeline.language.lexicon import (
    DETERMINERS,
    FUNCTION_WORDS,
    LISTS,
    PREPOSITIONS,
    Words,
    content,
    is_capitalised,
    key,
    keys,
    shape,
)
from afterturn.pipeline.language.relations import fact_of
from afterturn.pipeline.language.slots import slots_of

_CHANGING = frozenset({"switch", "change", "move", "swap", "upgrade", "rename", "reschedule", "push", "go"})


def new_value(text: str, old: Clause) -> list[str]:
    """In a loosely worded correction, what is new and of the same sort as the old value."""
    words, known = text.split(), content(old.words)
    value = fact_of(old).value
    sorts = {shape(word) for word in value} - {""}
    sorts |= {"clock", "number"} if sorts & {"clock", "number"} else set()
    named = any(is_capitalised(word) and not shape(word) for word in value)

    def is_like(at: int) -> bool:
        word = words[at]
        opens = not at or words[at - 1].endswith((".", "!", "?"))
        ordinary = "'" in word or (opens and (verbs.is_known(word) or key(word) in LISTS["vague"]))
        name = named and is_capitalised(word) and not shape(word) and not ordinary
        return name or (shape(word) in sorts and key(word) not in known)

    for alike, places in groupby(range(len(words)), is_like):
        run = [words[at] for at in places]
        if alike and content(run) - known - LISTS["abbreviations"]:
            return _up_to_stop(run)
    for at in reversed(range(1, len(words) - 1)):
        changed = key(words[at]) == "to" and _CHANGING & {verbs.analyse(word)[0] for word in words[:at][-3:]}
        if changed or key(words[at]) in ("it's", "its"):
            found = [word for word in _up_to_stop(words[at + 1 :]) if key(word) not in ("now", "instead")]
            plain = set(keys(found)) & (LISTS["moods"] | LISTS["vague"] | {"not"})
            if len(found) <= 4 and not plain and content(found) - known - FUNCTION_WORDS:
                return found
    return []


def is_respelling(new: Words, old: Words) -> bool:
    return SequenceMatcher(None, " ".join(keys(new)), " ".join(keys(old))).ratio() > 0.75


def _up_to_stop(words: Words) -> list[str]:
    for at, word in enumerate(words):
        if word.endswith((",", ".", "!", ";")) and key(word) not in LISTS["abbreviations"]:
            return [*words[:at], word.rstrip(",.!;")]
    return list(words)


def with_value(clause: Clause, value: Words, old: Words) -> Clause | None:
    """The clause as it should have been, or None if the value fits nowhere in it."""
    for part in ("rest", "subject"):
        words = getattr(clause, part)
        for wrong in (old, old[1:] if keys(old[:1]) and key(old[0]) in PREPOSITIONS | DETERMINERS else ()):
            if wrong and (at := _find(keys(words), keys(wrong))) is not None:
                swapped = _spliced(words, at, at + len(wrong), value)
                return replace(clause, rest=swapped) if part == "rest" else replace(clause, subject=swapped)
    span = _span_for(clause, value)
    return replace(clause, rest=_spliced(clause.rest, *span, value)) if span else None


def _find(words: list[str], part: list[str]) -> int | None:
    return next((at for at in range(len(words)) if words[at : at + len(part)] == part), None)


def _spliced(words: Words, start: int, end: int, value: Words) -> list[str]:
    """Words that the value brings along, as "on the" in "on the 5th", are not doubled."""
    for group in (DETERMINERS, PREPOSITIONS):
        if start and key(words[start - 1]) in group and group.intersection(keys(value[:2])):
            start -= 1
    before, after = list(words[:start]), list(words[end:])
    for length in (3, 2, 1):
        before = before[:-length] if keys(before[-length:]) == keys(value[:length]) else before
        after = after[length:] if keys(after[:length]) == keys(value[-length:]) else after
    return [*before, *value, *after]


def _span_for(clause: Clause, value: Words) -> tuple[int, int] | None:
    rest = clause.rest
    sorts = {shape(word) for word in value} - {""}
    for wanted in (sorts, {"clock", "number"} if sorts & {"clock", "number"} else set()):
        if places := [at for at, word in enumerate(rest) if shape(word) in wanted]:
            end = places[-1] + 1
            halved = "clock" in sorts and keys(rest[end : end + 1]) in (["am"], ["pm"])
            return places[0] if end - places[0] <= len(value) + 1 else places[-1], end + halved
    slots, start = [], 0
    for slot in slots_of(rest):
        slots.append((start, start + len(slot)))
        start += len(slot)
    if not rest:
        return None
    same = [
        span for span in slots if key(rest[span[0]]) == key(value[0]) and key(value[0]) not in DETERMINERS
    ]
    named = [
        span for span in slots if any(is_capitalised(word) and not shape(word) for word in rest[slice(*span)])
    ]
    fact = fact_of(clause)
    listed = [span for span in slots if fact.single and span[1] > len(rest) - len(fact.value)]
    start, end = (same or (named if is_capitalised(value[-1]) else [])[-1:] or listed or slots[-1:])[0]
    while start < end - 1 and key(rest[start]) in PREPOSITIONS | {"called", "named", "a", "an", "allergic"}:
        start += 1
    return start, end
