"""Keeping a sentence whole where the grammar rules would lose a name in it."""

from afterturn.pipeline.language import verbs
from afterturn.pipeline.language.lexicon import (
    FIRST_PERSON,
    LISTS,
    PREPOSITIONS,
    Words,
    content,
    is_capitalised,
    key,
    keys,
    shape,
)
from afterturn.pipeline.language.sentences import is_question

_LONGEST = 20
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
