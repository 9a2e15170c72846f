"""Finding the new value when a correction says it in other words than the old statement had."""

import re

from afterturn.pipeline.language import markers
from afterturn.pipeline.language.clauses import Clause, parse
from afterturn.pipeline.language.corrections import Correction
from afterturn.pipeline.language.facts import clauses_of
from afterturn.pipeline.language.lexicon import (
    FIRST_PERSON,
    LISTS,
    PREPOSITIONS,
    ROLES,
    Words,
    content,
    is_capitalised,
    is_time,
    key,
    keys,
    shape,
)
from afterturn.pipeline.language.relations import RELATIONS, fact_of
from afterturn.pipeline.language.sentences import split_sentences
from afterturn.pipeline.language.slots import slots_of
from afterturn.pipeline.language.subjects import subject_of

_POINTING = frozenset({"he", "she", "it", "they", "that", "this", "one", "his", "her", "its", "their"})
_NO_VALUE = LISTS["moods"] | LISTS["vague"] | LISTS["passing things"] | LISTS["passing times"]
_LEADING = (
    PREPOSITIONS | LISTS["particles"] | LISTS["adverbs"] | {"it", "him", "her", "them", "called", "named"}
)
_ADDS = re.compile(r"\b(?:also|too|as well|another)\b", re.IGNORECASE)


def implied_value(correction: Correction, old: Clause, asked: bool) -> Words:
    """`asked` tells that the old statement has just been given as an answer, which makes a denial clearer."""
    changed = bool(markers.TOLD_OF_CHANGE.search(correction.text)) or correction.says_now
    sure = (
        correction.denies or (asked and (correction.outright or changed)) or (correction.outright and changed)
    )
    if not (sure or correction.outright) or _ADDS.search(correction.text):
        return ()
    if not sure:
        return _lone_figure(correction.text.split(), old)
    clauses = [clause for each in split_sentences(correction.text) for clause in clauses_of(each)]
    for clause in reversed(clauses):
        if clause.negated or not clause.rest or not _is_about(clause, old):
            continue
        relation, before = fact_of(clause).relation, fact_of(old).relation
        if relation != before and relation in RELATIONS and clause.verb not in ("be", "like", "love", "call"):
            continue
        if clause.verb not in LISTS["passing verbs"] - {"see"} and (value := _value_in(clause, old)):
            return value
    return _lone_figure(correction.text.split(), old)


def restates(new: Clause | None, old: Clause | None) -> bool:
    """Whether the two differ only in what follows the last preposition."""
    if new is None or old is None or new.negated or fact_of(new).relation in RELATIONS:
        return False
    return bool(_frame(new)) and _frame(new) == _frame(old) and keys(new.rest) != keys(old.rest)


def _frame(clause: Clause) -> list[str]:
    last = slots_of(clause.rest)[-1]
    opened = bool(last) and key(last[0]) in PREPOSITIONS
    return keys(clause.words[: len(clause.words) - len(last) + 1]) if opened else []


def _lone_figure(words: Words, old: Clause) -> Words:
    """In "hang on, the calendar says 13:15" only one word can be the new time."""
    sorts = {shape(word) for word in fact_of(old).value} - {""}
    figures = [
        word.rstrip(",.!") for word in words if shape(word) in sorts and key(word) not in keys(old.words)
    ]
    elsewhere = FIRST_PERSON.intersection(keys(words)) or (content(words) & ROLES) - content(old.words)
    reports = {"says", "said", "shows", "reads"}.intersection(keys(words)) or parse(words) is None
    plain = reports and not elsewhere and len(words) < 9 and not words[-1].endswith("?")
    return (
        figures
        if plain
        and len(figures) == 1
        and key(words[0]) not in LISTS["commands"]
        and key(figures[0]) != "second"
        else ()
    )


def _is_about(new: Clause, old: Clause) -> bool:
    subject = keys(new.subject)
    if (content(new.words) & ROLES) - content(old.words):
        return False
    if subject in (["i"], ["we"]):
        # The user can change their dentist or their dog's name, but not where their sister lives.
        return subject_of(old.subject).head not in ROLES or fact_of(old).relation == "name"
    return subject[0] in _POINTING or subject[-1] == "one" or content(new.subject) <= content(old.words)


def _value_in(clause: Clause, old: Clause) -> Words:
    """The first part that is new, and of the old value's sort if that has one."""
    known, before = content(old.words), fact_of(old).value
    sorts = {shape(word) for word in before} - {"", "colours"}
    named = any(map(is_capitalised, before))
    for slot in slots_of(clause.rest):
        value = slot[next((at for at, word in enumerate(slot) if key(word) not in _LEADING), len(slot)) :]
        if not content(value) - known or _NO_VALUE.intersection(keys(value)) or len(value) > 5:
            continue
        if any(map(shape, value)) if sorts and not named else not is_time(value) or is_time(before):
            marked = any(is_capitalised(word) or shape(word) for word in value)
            if marked or not named or clause.verb != "change":
                return value
    return ()
