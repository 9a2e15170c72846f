"""Topics: which question a lesson answers.

A topic reads "my sister (ana): live in". Where a subject can have many values, or the statement only
denies one, the value is part of the topic: "i: like = tea".
"""

import re

from afterturn.pipeline.language.clauses import Clause, is_noun_phrase, parse
from afterturn.pipeline.language.facts import LONGEST_SENTENCE
from afterturn.pipeline.language.lexicon import ADVERBS, LISTS, PRONOUNS, keys
from afterturn.pipeline.language.relations import RELATIONS, Fact, fact_of
from afterturn.pipeline.language.setting import split_setting
from afterturn.pipeline.language.subjects import is_same, subject_of
from afterturn.schemas.lessons import Draft

_UNTELLING = ADVERBS | {"anymore", "a", "an", "the", "any", "more"}
_UNRESOLVED = (PRONOUNS - {"i", "we"}) | {"this", "that", "there", "his", "her", "its", "their"}
# A question, and a statement with the same topic. The value only has to be of the right sort.
_ANSWERED_BY = [
    (r"where (?:do|does) (.+) live", "lives in X"),
    (r"(?:what|which) (?:city|town) (?:do|does) (.+) live in", "lives in X"),
    (r"where (?:do|does) (.+) work", "works at X"),
    (r"who (?:do|does) (.+) work for", "works at X"),
    (r"what (?:do|does) (.+) do(?: for a living| for work)?", "works as X"),
    (r"what (?:car )?(?:do|does) (.+) drive", "drives a X"),
    (r"where (?:was|were) (.+) born", "was born in X"),
    (r"when (?:was|were) (.+) born", "was born in 1900"),
    (r"where (?:is|are|am) (.+) from", "is from X"),
    (r"how old (?:is|are|am) (.+)", "is 1 year old"),
    (r"how much (?:do|does) (.+) cost", "costs 1"),
    (r"what (?:is|are) (.+) called", "is called X"),
    (r"what colou?r (?:is|are) (.+)", "is red"),
    (r"(?:when|what time|what day) (?:is|are) ((?:my|our|the) .+)", "is on Monday"),
    (r"where (?:is|are) ((?:my|our|the) .+)", "is in X"),
    (r"(?:what|who) (?:is|are) (.+)", "is X"),
]


def topic_of(clause: Clause) -> str:
    if _UNRESOLVED.intersection(keys(clause.subject[:1])):
        return ""
    fact = fact_of(clause)
    return _general(fact) if fact.single and not clause.negated else particular(fact)


def particular(fact: Fact) -> str:
    return f"{_general(fact)} = {' '.join(word for word in keys(fact.value) if word not in _UNTELLING)}"


def _general(fact: Fact) -> str:
    return f"{fact.subject.label}: {fact.relation}"


def question_topic(question: str) -> str:
    plain = " ".join(question.casefold().split()).rstrip("?!. ")
    if len(plain) > 200:
        return plain
    expanded = re.sub(r"^(what|who|where|when)['\u2019]?s ", r"\1 is ", plain)
    for pattern, answer in _ANSWERED_BY:
        if (found := re.fullmatch(pattern, expanded)) and is_noun_phrase(subject := found[1].split()):
            stated = parse(["it", *answer.split()])
            if stated is None or _UNRESOLVED.intersection(subject[:1]):
                break
            fact = fact_of(Clause(subject, stated.verbs, stated.rest))
            # "Where is my password?" and "What is my password?" are two questions.
            wanted = answer == "is X" or fact.relation in RELATIONS
            definite = answer != "is X" or subject_of(subject).is_attribute or fact.relation == "name"
            if fact.single and wanted and (definite or subject[0] in ("my", "our")):
                return _general(fact)
            break
    return plain


def supersedes(new: Draft, old: Draft) -> bool:
    if not new.topic or not old.topic:
        return False
    if is_same_topic(new.topic, old.topic):
        return _has_borrowed_topic(new) or not _has_borrowed_topic(old)
    if _has_borrowed_topic(old) and (clause := _clause(old)):
        return is_same_topic(new.topic, topic_of(clause))
    # "I don't live in Porto" and "I live in Porto" cannot both stand, whichever came first.
    if (" = " in new.topic) == (" = " in old.topic):
        return False
    first, second = _clause(new), _clause(old)
    if first is None or second is None or first.negated == second.negated:
        return False
    return is_same_topic(particular(fact_of(first)), particular(fact_of(second)))


def _clause(draft: Draft) -> Clause | None:
    return parse(split_setting(draft.statement or "")[0].rstrip(".").split()[:LONGEST_SENTENCE])


def _has_borrowed_topic(draft: Draft) -> bool:
    """A correction can carry the topic of what it replaced, value and all."""
    value = draft.topic.partition(" = ")[2].split()
    return draft.statement is not None and not set(value) <= set(keys(draft.statement.split()))


def is_same_topic(new: str, old: str) -> bool:
    (subject, _, relation), (old_subject, _, old_relation) = new.partition(": "), old.partition(": ")
    if new == old or not relation or relation != old_relation:
        return new == old
    pet = subject.rpartition(" ")[2] in LISTS["pets"]
    return is_same(subject, old_subject) and not (pet and relation == "name")
