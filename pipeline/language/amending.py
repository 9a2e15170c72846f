"""Deciding which lesson a correction replaces."""

import re
from dataclasses import dataclass

from afterturn.pipeline.language import verbs
from afterturn.pipeline.language.clauses import Clause, is_noun_phrase
from afterturn.pipeline.language.corrections import Correction, with_value
from afterturn.pipeline.language.lexicon import (
    FIRST_PERSON,
    ROLES,
    content,
    keys,
    sentence_of,
    shape,
    text_of,
)
from afterturn.pipeline.language.relations import fact_of
from afterturn.pipeline.language.subjects import is_same, subject_of
from afterturn.pipeline.language.topics import is_same_topic, question_topic, topic_of
from afterturn.pipeline.language.voice import turned
from afterturn.schemas.lessons import Draft

_ASKS_A_FACT = re.compile(
    r"\b(?:what|whats|who|where|when|which|how (?!do|can|to|are|about|should)\w+|name)\b", re.I
)
_ASKS_A_FAVOUR = re.compile(
    r"\b(?:should|recommend|suggest|ideas?|good|best way|joke|story|think|your)\b", re.I
)


@dataclass(frozen=True)
class Told:
    """Something the user said before, and the number of its lesson if that is known."""

    clause: Clause | None
    draft: Draft
    lesson: int | None = None


def amend_value(
    correction: Correction, earlier: list[Told], question: str | None, just_told: bool
) -> Told | None:
    """For a correction that gives only a value, such as "no, it's 7"."""
    value, old = correction.value, content(correction.old)
    holding = [each for each in earlier if each.clause and old and old <= content(each.clause.words)]
    asked = [each for each in earlier if question and _answers(each, question)]
    latest = earlier[:4] if just_told or (not question and earlier and earlier[0].lesson) else []
    sorts = {shape(word) for word in value} - {""}
    alike = [each for each in latest if each.clause and sorts & set(map(shape, each.clause.rest))]
    for told in (*holding, *asked, *alike, *latest):
        if told.clause and (clause := with_value(told.clause, value, correction.old)):
            draft = Draft(kind="statement", statement=sentence_of(clause.words), topic=topic_of(clause))
            return _replacing(Told(clause, draft), told, earlier)
        if told.draft.question and told in asked:
            return _replacing(_answer(told.draft.question, correction), told, earlier)
    if question and _ASKS_A_FACT.search(question) and not _ASKS_A_FAVOUR.search(question):
        return None if correction.rephrases else _answer(question, correction)
    return None


def amend(new: Told, correction: Correction, earlier: list[Told], question: str | None) -> Told:
    """For a correction that is a whole statement."""
    if new.clause is None:
        return new
    fact, old = fact_of(new.clause), content(correction.old)
    for index, told in enumerate(earlier):
        if is_same_topic(new.draft.topic, told.draft.topic):
            return _replacing(new, told, earlier)
        if told.clause is None:
            about = content(new.clause.subject)
            if told.lesson and about and about <= content((told.draft.question or "").split()):
                return _replacing(new, told, earlier)
            continue
        before = fact_of(told.clause)
        same = is_same(fact.subject.label, before.subject.label)
        same |= is_same(subject_of(new.clause.subject).label, subject_of(told.clause.subject).label)
        denied = bool(old) and old <= content(told.clause.words)
        at_issue = _answers(told, question) if question else index == 0
        alike = fact.relation == before.relation or new.clause.verb == told.clause.verb != "be"
        changed = new.clause.verb in ("switch", "change", "move") or (
            not (fact.single or before.single) and new.clause.verb == told.clause.verb
        )
        added = "also" in keys(new.clause.words) or (
            new.clause.negated
            and not told.clause.negated
            and not content(new.clause.rest) & content(told.clause.rest)
        )
        if not added and ((denied and (same or alike)) or (same and at_issue and (alike or changed))):
            return _replacing(new, told, earlier)
    return new


def _answers(told: Told, question: str) -> bool:
    """The gate also opens for near misses, so a lesson has to be about what was asked."""
    if told.draft.question == question or is_same_topic(question_topic(question), told.draft.topic):
        return True
    asked = {word for word in content(question.split()) if not verbs.is_auxiliary(word)}
    if told.clause is None:
        known = content((told.draft.question or "").split())
        names = content(word for word in question.split()[1:] if word.istitle())
        return bool(told.lesson) and names <= known and 2 * len(asked & known) >= len(asked)
    about = content(told.clause.subject)
    others = (asked & ROLES) - content(told.clause.words)
    if about:
        mentioned = len(about & asked) >= (
            1 if told.lesson or subject_of(told.clause.subject).name else len(about)
        )
    else:
        mentioned = bool(FIRST_PERSON.intersection(keys(question.split())))
    shared = {verbs.analyse(word)[0] for word in asked} & {
        verbs.analyse(word)[0] for word in content(told.clause.words) - about
    }
    return (
        not others
        and mentioned
        and bool(told.lesson or shared or asked <= about | {"what's", "time", "again"})
    )


def _answer(question: str, correction: Correction) -> Told:
    asked = re.fullmatch(r"(?:what|who)(?:'?s| (is|are|was|were)) (.+?)\W*", question, re.IGNORECASE)
    answer = text_of(correction.value)
    if asked and is_noun_phrase(subject := asked[2].split()) and keys(subject)[0] in ("the", "my", "our"):
        answer = sentence_of([*turned(subject), asked[1] or "is", answer])
    return Told(
        None, Draft(kind="correction", question=question, answer=answer, topic=question_topic(question))
    )


def _replacing(new: Told, old: Told, earlier: list[Told]) -> Told:
    """With no lesson to point at, the new one takes over the old one's topic."""
    same = (each.lesson for each in earlier if each.lesson and each.draft.topic == old.draft.topic)
    lesson = old.lesson or next(same, None)
    topic = new.draft.topic if lesson or is_same_topic(new.draft.topic, old.draft.topic) else old.draft.topic
    return Told(new.clause, new.draft.model_copy(update={"corrects": lesson, "topic": topic}))
