"""Finding the new value in a correction, and putting it in the place of the old one."""

import re
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import groupby

from afterturn.pipeline.language import verbs
from afterturn.pipeline.language.clauses import Clause, parse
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
from afterturn.pipeline.language.sentences import is_question, split_sentences, without_asides
from afterturn.pipeline.language.slots import slots_of

_CHANGING = LISTS["changing verbs"]
_UNITS = {unit + s for unit in ("minute", "hour", "day", "week", "month") for s in ("", "s")}
_NO_NAMES = LISTS["vague"] | LISTS["moods"] | LISTS["adverbs"] | LISTS["commands"] | {"yes", "yeah", "sorry"}


def new_value(text: str, old: Clause) -> list[str]:
    """In a loosely worded correction, what is new and of the same sort as the old value."""
    for sentence in split_sentences(text):
        for part in re.split(r"[,;] (?:but |and )?| but | - ", sentence):
            words = without_asides(part).split()
            if not words or part.endswith("?") or is_question(words) or key(words[0]) in LISTS["commands"]:
                continue
            holder, announced = _holder(words, old)
            if found := _alike(holder, old) or (_unmarked(holder, old) if announced else []):
                return found
    return []


def _holder(words: Words, old: Clause) -> tuple[Words, bool]:
    """The words where a new value may stand, and whether they can be nothing else."""
    clause = parse(words)
    if clause is None:
        return words, False
    rest = keys(clause.rest)
    if clause.negated or ("for a" in " ".join(rest) and clause.verb == "be"):
        return (), False
    if clause.verb == "replace" or (rest[:1] == ["over"] and clause.verb == "take"):
        return clause.subject, False
    if clause.verb in _CHANGING:
        at = next((at for at, word in enumerate(rest) if word in ("to", "for")), len(rest))
        other = "from" in rest[:at] and not content(clause.rest[:at]) & content(old.words)
        return () if other else clause.rest[at + 1 :], True
    fits = (clause.verb in LISTS["light verbs"] and not clause.past) or clause.verb == old.verb
    fits &= rest[:1] not in (["a"], ["an"]) or bool({"a", "an"}.intersection(keys(old.rest)))
    return clause.rest if fits else (), keys(clause.subject) == ["it"] and clause.verb == "be"


def _alike(words: Words, old: Clause) -> list[str]:
    value, known = fact_of(old).value, content(old.words)
    sorts = {shape(word) for word in value} - {""}
    sorts |= {"clock", "number"} if sorts & {"clock", "number"} else set()
    named = any(is_capitalised(word) and not shape(word) for word in value)

    def is_like(word: str) -> bool:
        if shape(word):
            return shape(word) in sorts and key(word) not in known
        return named and is_capitalised(word) and key(word) not in _NO_NAMES and not verbs.is_known(word)

    runs = (list(run) for alike, run in groupby(words, is_like) if alike)
    return next((run for run in runs if content(run) - known - LISTS["abbreviations"]), [])


def _unmarked(words: Words, old: Clause) -> list[str]:
    """A value in lower case, where the old one was in lower case too."""
    marked = any(is_capitalised(word) or shape(word) for word in (*words, *fact_of(old).value))
    fits = len(words) <= 4 and not marked and not _NO_NAMES.intersection(keys(words))
    return list(words) if fits and content(words) - content(old.words) else []


def is_respelling(new: Words, old: Words) -> bool:
    return SequenceMatcher(None, " ".join(keys(new)), " ".join(keys(old))).ratio() > 0.75


def unasked(clause: Clause, question: str) -> Words:
    """ "Oat" in "I take oat milk in my tea", where the question has said all that follows it."""
    asked = content(question.split())
    runs = [list(run) for new, run in groupby(clause.rest, lambda word: bool(content([word]) - asked)) if new]
    last = content(slots_of(clause.rest)[-1])
    return runs[0] if len(runs) == 1 and last and last <= asked else ()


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
            # "Ten days" takes the place of "three weeks", unit and all.
            halved |= not shape(value[-1]) and bool(_UNITS.intersection(keys(rest[end : end + 1])))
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
    # In "I take milk in my tea" a bare word stands for the milk.
    closing = keys(rest[slots[-1][0] :])
    chosen = key(rest[0]) not in FUNCTION_WORDS and closing[1:2] in (["the"], ["my"], ["our"])
    likeliest = slots[:1] if chosen and key(value[0]) not in FUNCTION_WORDS else slots[-1:]
    start, end = (same or (named if is_capitalised(value[-1]) else [])[-1:] or listed or likeliest)[0]
    while start < end - 1 and key(rest[start]) in PREPOSITIONS | {"called", "named", "a", "an", "allergic"}:
        start += 1
    return start, end
