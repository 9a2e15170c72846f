"""Reading a correction, and putting its value in the place of the old one."""

import re
from dataclasses import dataclass, replace

from afterturn.pipeline.language import verbs
from afterturn.pipeline.language.clauses import Clause, parse
from afterturn.pipeline.language.lexicon import (
    DETERMINERS,
    LISTS,
    PREPOSITIONS,
    PRONOUNS,
    Words,
    is_capitalised,
    key,
    keys,
    shape,
)
from afterturn.pipeline.language.relations import fact_of, slots_of
from afterturn.pipeline.language.sentences import is_question, split_sentences, without_asides

_MARK = (
    r"no+(?! (?:one|problem|worries|idea|way|thanks|thank|need|longer|more)\b)|nope|nah|wrong|incorrect|actually"
    r"|(?:(?:small|quick) )?correction|update|sorry|oops|whoops|wait|hold on|hang on|my (?:bad|mistake)|typo"
    r"|not (?:quite|really|exactly|any ?more|true|right)|(?:scratch|strike) that|i misspoke|i was wrong|i lied"
    r"|i (?:made a mistake|got (?:that|it) wrong|mixed (?:that|it|them) up)|you got (?:that|it) wrong"
    r"|(?:that|this|it|you)(?:'?s|'?re| is| are| was|'s| has) (?:wrong|incorrect|mistaken|outdated|out of date"
    r"|changed|old|not (?:quite )?(?:right|correct|true|it))|that (?:changed|isn'?t (?:right|true|correct))"
)
_MARKS = re.compile(
    rf"(?:(?:oh|ah|um+|hmm+|well|ok|okay|lol|haha|but)\W+){{0,2}}(?:(?:{_MARK})(?:[\s,.!:;\u2013\u2014-]+|$))+",
    re.I,
)
_MEANT = re.compile(
    r"(?:i meant?(?: to say)?|make (?:that|it)|change (?:that|it) to|(?:it |that )?should (?:be|have been|say)"
    r"|(?:the )?(?:correct |right |real )?answer is|(?:(?:it|that|they|we|i)(?:'s|'ve| has| was| got)? )"
    r"(?:been )?(?:changed|switched)(?: it)? to)[\s:,]+",
    re.I,
)
_IT_IS = re.compile(
    r"(?:it'?s|it is|it was|that'?s|that is|they'?re|they are)(?: actually| really| now)? ", re.I
)
_DENIED_FIRST = re.compile(
    r"(?:(?:it'?s|it is|it was) not|it (?:is|was)n'?t|not) (?P<old>[^,;]+?)(?:[,;] (?:but )?| but | - | (?=it'?s ))(?P<new>.+)",
    re.I,
)
_DENIED_LAST = re.compile(
    r"(?P<new>.+?)[,;]? (?:- |\(|and )?(?:not|instead of|rather than) (?P<old>[^,]+?)\)?", re.I
)
_HINTS = re.compile(
    r"\b(?:not|no|actually|instead|meant?|any ?more|now|changed|moved|wrong|should)\b|n't|\*", re.I
)
_LONGEST = 400


@dataclass(frozen=True)
class Correction:
    """`text` is the message without its marker and the old value. `value` is set if that is all it says."""

    text: str
    value: Words
    old: Words
    # "I meant Austria" after a question changes the question, and does not answer it.
    rephrases: bool


def may_correct(text: str) -> bool:
    opening = text[:_LONGEST].strip()
    return bool(_MARKS.match(opening) or _MEANT.match(opening) or _HINTS.search(opening))


def read_correction(message: str) -> Correction | None:
    text = " ".join(message[:_LONGEST].replace("\u2019", "'").split())
    mark = _MARKS.match(text)
    first, *others = split_sentences(text[mark.end() if mark else 0 :]) or [""]
    marked = bool(mark or re.search(r"^\*|\b(?:actually|instead|my bad|sorry)\W*$", first, re.I))
    said, old = without_asides(first.strip("*")), list[str]()
    if (contrast := _DENIED_FIRST.fullmatch(said) or _DENIED_LAST.fullmatch(said)) and _is_whole(
        contrast["new"]
    ):
        said, old, marked = without_asides(contrast["new"]), contrast["old"].split(), True
    elif (denial := re.fullmatch(r"(?:it'?s |it is )?not (.+)", said, re.I)) and others:
        said, old, marked = without_asides(others.pop(0)), denial[1].split(), True
    meant = _MEANT.match(said)
    if not (marked or meant) or not said or len(message) > _LONGEST:
        return None
    rephrases = said.lower().startswith("i mean")
    said = said[meant.end() if meant else 0 :]
    being = _IT_IS.match(said)
    value = re.split(
        r", (?=(?:i|we|she|he|it|they|you|can|what|the)\b)", said[being.end() if being else 0 :], flags=re.I
    )[0]
    bare = not first.endswith("?") and _is_value(value.split(), announced=bool(being or meant or old))
    return Correction(
        " ".join([said + ("?" if first.endswith("?") else "."), *others]),
        value.split() if bare else [],
        old,
        rephrases,
    )


def _is_whole(text: str) -> bool:
    """In "I do not eat meat" the words before "not" are no statement."""
    last = key(text.split()[-1]) if text.split() else ""
    return (
        bool(last)
        and not verbs.is_auxiliary(last)
        and "'" not in last
        and last not in LISTS["adverbs"] | {"or", "but", "why", "im", "its"}
    )


def _is_value(words: Words, announced: bool) -> bool:
    found = keys(words)
    if not 0 < len(words) <= 8 or (is_question(words) and not shape(words[0])):
        return False
    if (clause := parse(words)) and (clause.rest or found[0] in PRONOUNS):
        return False
    if all(word.istitle() for word in words) and announced and found[0] not in LISTS["moods"]:
        return True
    chat = LISTS["moods"] | LISTS["vague"] | LISTS["commands"] | LISTS["passing things"] | PRONOUNS
    chat |= {
        "not",
        "no",
        "never",
        "nevermind",
        "nvm",
        "yet",
        "me",
        "maybe",
        "later",
        "enough",
        "shorter",
        "longer",
    }
    chat |= {"more", "less", "too", "just", "other", "else", "please", "thanks", "really", "nah", "again"}
    return not chat.intersection(found) and (announced or len(words) <= 4)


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
    same = [span for span in slots if key(rest[span[0]]) == key(value[0])]
    named = [
        span for span in slots if any(is_capitalised(word) and not shape(word) for word in rest[slice(*span)])
    ]
    fact = fact_of(clause)
    listed = [span for span in slots if fact.single and span[1] > len(rest) - len(fact.value)]
    start, end = (same or (named if is_capitalised(value[-1]) else [])[-1:] or listed or slots[-1:])[0]
    while start < end - 1 and key(rest[start]) in PREPOSITIONS | {"called", "named", "a", "an"}:
        start += 1
    return start, end
