"""The fallback for statements: keeping the user's own words where the grammar rules would lose a value."""

import re
from itertools import pairwise

from afterturn.pipeline.language import verbs
from afterturn.pipeline.language.lexicon import (
    DETERMINERS,
    FIRST_PERSON,
    LISTS,
    PREPOSITIONS,
    Words,
    content,
    is_capitalised,
    is_stock,
    key,
    keys,
    sentence_of,
    shape,
)
from afterturn.pipeline.language.sentences import is_question, is_request, without_asides
from afterturn.pipeline.language.setting import with_setting

_LONGEST = 20
_SETTING = 6  # words
_PARTS = re.compile(
    r"(?<=[,;:]) | [-\u2013\u2014] | (?:but|so|and)(?= (?:i|we|he|she|it|they|my|our)(?:'?\w\w?)? )", re.I
)
_CLEFT = re.compile(
    r"(?:what|the (?:\w+ )?thing) (?:\w+ ){0,3}(?:i|i'm|me|we)(?: \w+){0,3} (?:is|are) ", re.I
)
_BRACKETS = re.compile(r" \([^()]{0,200}\)")
_LEADS_TO_VALUE = PREPOSITIONS | {"is", "are", "called", "named"}
_SUBJECTS = frozenset(
    {"i", "we", "my", "our", "he", "she", "it", "they", "its", "im", "hes", "shes", "his", "her"}
)
_NO_FACT = verbs.UNREAL | LISTS["passing things"] | LISTS["passing times"] | {"you", "your", "not", "never"}
_NO_FACT |= {"if", "unless", "maybe", "perhaps", "hopefully", "please", "i'd", "id", "we'd", "gonna", "this"}


def loses_a_name(words: Words, kept: Words) -> bool:
    """Whether the user tells something of their own with a name in it that `kept` lacks."""
    found = keys(words)
    if not 3 < len(words) <= _LONGEST or words[-1].endswith("?") or found[0] in LISTS["commands"]:
        return False
    cleft = found[0] == "what" and found[1] in ("i", "we")
    if (is_question(words) and not cleft) or not (FIRST_PERSON - {"me", "us"}).intersection(found):
        return False
    if _NO_FACT.intersection(found) or any(map(verbs.is_negative, words)):
        return False
    if any(verbs.analyse(word)[0] in LISTS["passing verbs"] for word in found):
        return False
    names = [
        word
        for word in words[1:]
        if word.istitle() and is_capitalised(word) and not shape(word) and "'" not in key(word)
    ]
    return bool(content(names) - content(kept) - PREPOSITIONS) and 2 * len(names) < len(words)


def leftovers(sentence: str, previous: str, kept: Words) -> list[str]:
    """Parts of a sentence that hold a value which `kept` lacks, each with the nouns that came before it.

    The whole sentence would repeat the facts that were kept, and so outlive their correction.
    """
    before, found = _BRACKETS.sub("", previous).split()[-_LONGEST:], list[str]()
    if sentence.endswith("?") or len(sentence.split()) > 2 * _LONGEST:
        return []
    for part in _PARTS.split(_BRACKETS.sub("", sentence)):
        words = without_asides(part).split()
        if {"if", "unless", "wish", "hope", "maybe"}.intersection(keys(words)):
            break
        cleft = bool(_CLEFT.match(" ".join(words)))
        topical = bool(kept) or cleft or _has_topic(before, words)
        if topical and _is_told(words, cleft) and _loses_a_value(words, content(kept)):
            nouns = [] if key(words[0]) in ("my", "our") else _nouns(before)
            found.append(with_setting(sentence_of(words), nouns))
        before += words
    return found


def _has_topic(before: Words, words: Words) -> bool:
    """Something of the user's is named, or a definite thing that the part points back to."""
    points = keys(words[:1]) in (["it's"], ["its"]) and not LISTS["passing things"].intersection(keys(before))
    pairs = pairwise(keys([*before, *words]))
    named = {one for one, two in pairs if not is_stock(two) and two not in LISTS["times"]}
    definite = any(one == "the" and not is_stock(two) for one, two in pairwise(keys(before)))
    return bool(named & {"my", "our"}) or (points and definite)


def _is_told(words: Words, cleft: bool) -> bool:
    found = keys(words)
    if not 2 < len(words) <= _LONGEST or any(map(verbs.is_negative, words)):
        return False
    if is_request(found) and not cleft:
        return False
    passing = any(verbs.analyse(word)[0] in LISTS["passing verbs"] for word in found[:4])
    subject = found[0].partition("'")[0] in _SUBJECTS or bool({"my", "our"}.intersection(found))
    unsure = (_NO_FACT - {"thing"}).intersection(found) or found[0].endswith("'ll")
    return (subject or cleft) and not (passing or unsure)


def _loses_a_value(words: Words, kept: set[str]) -> bool:
    """A name or a figure anywhere, or a plain noun that ends the part, as "in the cellar" does."""
    lost = [word for word in words[1:] if not is_stock(word) and content([word]) - kept]
    if any(is_capitalised(word) or any(map(str.isdigit, word)) for word in lost):
        return True
    last = key(words[-1])
    plain = words[-1] in lost and last not in LISTS["times"] and not last.endswith(("ing", "ed", "ly"))
    leading = [word for word in keys(words[-4:-1]) if word not in DETERMINERS]
    # "I was on the bus" is over, and "it is awkward" is an opinion.
    telling = len(words) > 3 and key(words[1]) not in ("was", "were")
    return plain and telling and bool(_LEADS_TO_VALUE.intersection(leading[-1:]))


def _nouns(words: Words) -> list[str]:
    """With "my" or "our" where they had it, which tells the gate whose they are."""
    nouns: list[str] = []
    for one, two in pairwise(["", *keys(words)]):
        if not is_stock(two) and two.replace("-", "").isalpha() and not verbs.is_negative(two):
            nouns += [one, two] if one in ("my", "our") else [two]
    return nouns[-_SETTING:]
