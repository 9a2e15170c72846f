"""Deciding which lesson a correction replaces."""

import re
from dataclasses import replace

from afterturn.pipeline.language.clauses import is_noun_phrase, parse
from afterturn.pipeline.language.context import Context, Told
from afterturn.pipeline.language.corrections import Correction, may_change
from afterturn.pipeline.language.implication import implied_value, restates
from afterturn.pipeline.language.lexicon import (
    ROLES,
    content,
    is_capitalised,
    keys,
    sentence_of,
    shape,
    text_of,
)
from afterturn.pipeline.language.relations import RELATIONS, fact_of
from afterturn.pipeline.language.sentences import split_sentences, without_asides
from afterturn.pipeline.language.subjects import is_same, subject_of
from afterturn.pipeline.language.topics import is_same_topic, question_topic, supersedes, topic_of
from afterturn.pipeline.language.values import is_respelling, new_value, unasked, with_value
from afterturn.pipeline.language.voice import turned
from afterturn.schemas.lessons import Draft

_ASKS_A_FACT = re.compile(
    r"\b(?:what|whats|who|where|when|which|how (?!do|can|to|are|about|should)\w+|name)\b", re.I
)
_ASKS_A_FAVOUR = re.compile(
    r"\b(?:should|recommend|suggest|ideas?|good|best way|joke|story|think|your)\b", re.I
)


_HAVING = ("be", "have", "own", "keep", "drive", "ride", "use", "take", "drink")
_OWN_RELATIONS = set(RELATIONS) - {"place", "time", "colour"}


def amend_value(correction: Correction, context: Context) -> Told | None:
    """For a correction that gives only a value, such as "no, it's 7"."""
    value, old, question = correction.value, content(correction.old), context.question
    holding = [each for each in context.earlier if each.clause and old and old <= content(each.clause.words)]
    # A value that differs by a letter or two mends a spelling.
    holding += [
        each for each in context.at_issue if each.clause and is_respelling(value, fact_of(each.clause).value)
    ]
    sorts = {shape(word) for word in value} - {""}
    at_issue = context.at_issue
    alike = [each for each in at_issue if each.clause and sorts & set(map(shape, each.clause.rest))]
    for told in (*holding, *alike, *at_issue):
        wrong = correction.old or (unasked(told.clause, question) if told.clause and question else ())
        if told.clause and (clause := with_value(told.clause, value, wrong)):
            draft = Draft(form="statement", statement=sentence_of(clause.words), topic=topic_of(clause))
            return replacing(Told(clause, draft), told, context)
        if told.draft.question:
            return replacing(_answer(told.draft.question, correction), told, context)
    if question and _ASKS_A_FACT.search(question) and not _ASKS_A_FAVOUR.search(question):
        return _answer(question, correction) if correction.outright and not correction.rephrases else None
    return None


def amend(said: list[Told], correction: Correction, context: Context) -> list[Told]:
    """For a correction in whole sentences, of which `said` holds the facts."""
    said = [_amend_one(each, correction, context) for each in said]
    if _is_other_news(correction, context):
        return said
    affirmed = [each for each in said if each.replaced and each.clause and not each.clause.negated]
    if not said and (answer := _answer_in_full(correction, context)):
        return [answer]
    # A statement with a relation of its own, such as a name, is news and no stand-in for the old value.
    own = any(
        each.clause and not each.clause.negated and fact_of(each.clause).relation in _OWN_RELATIONS
        for each in said
    )
    if not affirmed and not own and (loose := _amend_loosely(correction, context)):
        value = content(loose.clause.words if loose.clause else [])
        said = [loose, *(each for each in said if each.clause and not content(each.clause.rest) & value)]
        affirmed = [loose]
    if not affirmed and (implied := _amend_by_implication(said, correction, context)):
        return implied
    # Once the new value is known, a denial of the old one would only keep it alive.
    return [each for each in said if not (affirmed and each.clause and each.clause.negated and each.replaced)]


def restate(said: list[Told], context: Context) -> list[Told]:
    """Saying an answer back with another ending corrects it, with no need for a "no"."""
    answers = context.at_issue if context.question else []
    olds = [next((old for old in answers if restates(new.clause, old.clause)), None) for new in said]
    return [replacing(new, old, context) if old else new for new, old in zip(said, olds, strict=True)]


def _is_other_news(correction: Correction, context: Context) -> bool:
    """With no "no" before it, "she has a Tesla now" or "she is 30 now" says nothing of where she lives."""
    clause, olds = parse(correction.text.split()), [each.clause for each in context.at_issue if each.clause]
    if correction.outright or clause is None or not olds:
        return False
    if clause.verb == "have":
        return not any(old.verb in _HAVING for old in olds)
    has_figure = clause.verb == "be" and any(map(shape, clause.rest))
    return has_figure and not any(shape(word) for old in olds for word in old.rest)


def _answer_in_full(correction: Correction, context: Context) -> Told | None:
    """For "no, he was born in 1756", where only the question says who he is."""
    words = without_asides(split_sentences(correction.text)[0]).split()
    clause, question = parse(words), context.question or ""
    if not clause or clause.negated or keys(clause.subject) in (["i"], ["you"]) or words[-1].endswith("?"):
        return None
    new = content(word for word in words if is_capitalised(word) or shape(word)) - content(question.split())
    if not new or any(each.clause for each in context.at_issue):
        return None
    value = (
        clause.subject if keys(clause.rest) in (["it"], ["them"], []) else sentence_of(turned(words)).split()
    )
    return amend_value(replace(correction, value=value), context)


def _amend_loosely(correction: Correction, context: Context) -> Told | None:
    """Such as "she left, she's at Volvo now": the old statement stays, with the new value in it."""
    words = correction.text.split()
    for told in context.at_issue:
        if told.clause is None or correction.text.endswith("?"):
            continue
        others = (content(words) & ROLES) - content(told.clause.words)
        if (
            not others
            and may_change(correction, told.clause, bool(context.question))
            and (value := new_value(correction.text, told.clause))
        ):
            return amend_value(replace(correction, value=value), Context([told], None, 1))
    return None


def _amend_by_implication(said: list[Told], correction: Correction, context: Context) -> list[Told]:
    """Such as "nah, I cancelled that, I use Deezer": the last thing said takes the old value's place."""
    for told in context.at_issue[:1] if context.question else context.at_issue[::-1]:
        if told.clause and (value := implied_value(correction, told.clause, bool(context.question))):
            amended = amend_value(replace(correction, value=value), Context([told], None, 1))
            denials = [each for each in said if each.clause and each.clause.negated and not each.replaced]
            return [replacing(amended, told, context), *denials] if amended else []
    return []


def _amend_one(new: Told, correction: Correction, context: Context) -> Told:
    if new.clause is None or "also" in keys(new.clause.words):
        return new
    fact, old, at_issue = fact_of(new.clause), content(correction.old), context.at_issue
    for told in context.earlier:
        if supersedes(new.draft, told.draft):
            return replacing(new, told, context)
        if new.clause.negated or not correction.outright:
            continue
        if told.clause is None:
            about = content(new.clause.subject)
            if told in at_issue and about and about <= content((told.draft.question or "").split()):
                return replacing(new, told, context)
            continue
        before = fact_of(told.clause)
        same = is_same(fact.subject.label, before.subject.label)
        same |= is_same(subject_of(new.clause.subject).label, subject_of(told.clause.subject).label)
        denied = bool(old) and old <= content(told.clause.words)
        alike = fact.relation == before.relation or new.clause.verb == told.clause.verb != "be"
        alike |= {fact.relation, before.relation} == {"job", "kind"}
        if (denied and (same or alike)) or (same and alike and told in at_issue):
            return replacing(new, told, context)
    return new


def _answer(question: str, correction: Correction) -> Told:
    asked = re.fullmatch(r"(?:what|who)(?:'?s| (is|are|was|were)) (.+?)\W*", question, re.IGNORECASE)
    answer = text_of(correction.value)
    if (
        asked
        and not answer.endswith(".")
        and is_noun_phrase(subject := asked[2].split())
        and keys(subject)[0] in ("the", "my", "our")
    ):
        answer = sentence_of([*turned(subject), asked[1] or "is", answer])
    return Told(
        None, Draft(form="correction", question=question, answer=answer, topic=question_topic(question))
    )


def replacing(new: Told, old: Told, context: Context) -> Told:
    """With no lesson to point at, the new one takes over the old one's topic."""
    same = (each.lesson for each in context.earlier if each.lesson and each.draft.topic == old.draft.topic)
    lesson = old.lesson or next(same, None)
    topic = new.draft.topic if lesson or is_same_topic(new.draft.topic, old.draft.topic) else old.draft.topic
    return Told(new.clause, new.draft.model_copy(update={"corrects": lesson, "topic": topic}), None, old)
