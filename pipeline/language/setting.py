"""What a fact was said about, where only the words before it tell.

After "I sing in a choir", the statement is "We rehearse on Mondays (re: choir)."
"""

import re
from itertools import pairwise

from afterturn.pipeline.language import verbs
from afterturn.pipeline.language.clauses import Clause
from afterturn.pipeline.language.lexicon import (
    ADVERBS,
    DETERMINERS,
    FUNCTION_WORDS,
    LISTS,
    ROLES,
    Words,
    is_capitalised,
    key,
    keys,
    shape,
)
from afterturn.pipeline.language.relations import RELATIONS, fact_of

_MOST_WORDS = 4
_NOTED = re.compile(r" \(re: ([^()]+)\)(?=\.$)")
_BEFORE_NOUNS = (DETERMINERS - {"this", "these", "those"}) | {"for", "up", "in", "of"}
_UNTELLING = FUNCTION_WORDS | ADVERBS | ROLES | LISTS["moods"] | LISTS["vague"] | LISTS["degree"]
_UNTELLING |= (
    LISTS["passing things"] | LISTS["passing times"] | {"last", "next", "new", "old", "time", "week"}
)


def setting_of(clause: Clause, before: Words) -> list[str]:
    """The last nouns of `before`, unless the clause says for itself what it is about."""
    subject, relation = keys(clause.subject), fact_of(clause).relation
    speaker = subject in (["i"], ["we"])
    bare = len(subject) < 3 and subject[0] not in ("my", "our") and not is_capitalised(clause.subject[-1])
    settled = speaker and relation in RELATIONS and relation not in ("place", "play", "like")
    # "For billing" says what it is about, and "for ten days" does not.
    purpose = any(one == "for" and not shape(two) for one, two in pairwise(keys(clause.rest)))
    if not bare or settled or clause.negated or purpose or {"my", "our"}.intersection(keys(clause.rest)):
        return []
    nouns, room = [], 0
    for word in before:
        found = key(word)
        verb = verbs.is_auxiliary(word) or (room < 3 and verbs.analyse(word)[1] == "past")
        if room and found.isalpha() and word.islower() and not (found in _UNTELLING or verb or shape(word)):
            nouns.append(found)
        stops = found != word.lower() or found in FUNCTION_WORDS or verb
        room = 3 if found in _BEFORE_NOUNS else 0 if stops else max(room - 1, 0)
    return [noun for noun in dict.fromkeys(nouns) if noun not in keys(clause.words)][-_MOST_WORDS:]


def with_setting(statement: str, setting: Words) -> str:
    return f"{statement[:-1]} (re: {' '.join(setting)})." if setting and statement[-1] == "." else statement


def split_setting(statement: str) -> tuple[str, str]:
    noted = _NOTED.search(statement)
    return (statement[: noted.start()] + ".", noted[1]) if noted else (statement, "")
