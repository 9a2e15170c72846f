"""The fallback for corrections that the grammar rules miss: a new word takes the place of one of its kind."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from afterturn.pipeline.language import markers, verbs
from afterturn.pipeline.language.amending import replacing
from afterturn.pipeline.language.clauses import parse
from afterturn.pipeline.language.context import Context, Told
from afterturn.pipeline.language.facts import clauses_of
from afterturn.pipeline.language.lexicon import (
    ROLES,
    Words,
    content,
    is_capitalised,
    is_stock,
    key,
    keys,
    sentence_of,
    shape,
)
from afterturn.pipeline.language.relations import RELATIONS, fact_of
from afterturn.pipeline.language.sentences import is_question, is_request, own_sentences, without_asides
from afterturn.pipeline.language.setting import split_setting, with_setting
from afterturn.pipeline.language.topics import supersedes, topic_of
from afterturn.schemas.lessons import Draft

_LONGEST = 30  # words
_DENYING = frozenset({"not", "than", "from", "never", "said", "typed", "wrote", "was", "left", "quit"})
_ANNOUNCING = frozenset(
    {"to", "for", "is", "it's", "its", "are", "they're", "a", "an", "meant", "be", "been"}
)
_ANNOUNCING |= {"say", "says", "about"}
_PLACING = (_ANNOUNCING - {"a", "an"}) | {"in", "into", "at", "that", "it"}
_AFTER_NAMES = frozenset({"is", "has", "took", "does", "now"})
_SKIPPED = frozenset({"the", "actually", "now", "really"})
# In "the landlord raised it" the message is still about the rent.
_AGENT = re.compile(r"\w+(?= (?:has |have |just )?(?:\w+ed|put) (?:it|that|us|me)\b)")
_NEGATED = re.compile(r"\bnot (?:the |an? )?(\w+)", re.I)
_NOT_MEANT = re.compile(
    r"^(?:yes|yep|exactly|correct|perfect|thanks?(?: you)?)\b(?!.*\b(?:but|though|actually|now)\b)"
    r"|\b(?:also|too|as well|another|if|might|maybe|would|could|wish|hope|i'll|we'll)\b",
    re.I,
)


@dataclass(frozen=True)
class _Run:
    """Neighbouring words of one kind: a shape, a name, or some other word that no list has."""

    kind: str
    start: int
    words: Words


def substituted(message: str, said: list[Told], context: Context) -> list[Told]:
    """`said` is what the rules made of the message, and stands unless it leaves the old value in force."""
    if not context.at_issue or len(message.split()) > _LONGEST or _NOT_MEANT.search(message):
        return said
    parts = list(_statements(message))
    for old in context.at_issue:
        # The rules may have seen that this is a correction, and still have taken the wrong value.
        taken = [each for each in said if each.replaced and each.replaced.draft == old.draft]
        if not (swap := _swap(message, parts, old, context.question or "", taken)):
            continue
        wrong, right = swap
        if any(_puts_right(each, old, wrong, right) for each in said):
            return [each for each in said if each.replaced or _holds(each, right) or _is_news(each, wrong)]
        others = [each for each in said if each.clause and not each.replaced and not each.clause.negated]
        others = [each for each in others if _is_news(each, wrong) and not _holds(each, right)]
        return [replacing(_with(old, wrong, right), old, context), *others]
    return said


def _statements(message: str) -> Iterator[Words]:
    for sentence in own_sentences(message):
        for part in re.split(r"(?<=[,;:]) | [-\u2013\u2014] |\u2014| but ", sentence):
            mark = markers.MARKS.match(part)
            words = without_asides(part[mark.end() if mark else 0 :]).split()
            # Any word has a capital at the start of a sentence, so there a name needs a verb after it.
            if words[1:] and sentence.startswith(words[0]) and keys(words[1:2])[0] not in _AFTER_NAMES:
                words[0] = words[0].lower() if words[0].istitle() and not words[1].istitle() else words[0]
            asks = part.endswith("?") or (is_question(words) and not verbs.is_auxiliary(words[0]))
            # "Wrong window" says what went wrong, and not what is right.
            if mark and mark[0].lower().endswith("wrong "):
                continue
            if words and not asks and (not is_request(keys(words[:1])) or markers.MENDS.match(part)):
                yield words


def _words(told: Told) -> list[str]:
    return split_setting(told.draft.statement or told.draft.answer or "")[0].rstrip(".").split()


def _holds(told: Told, run: _Run) -> bool:
    return content(run.words) <= content(_words(told))


def _is_news(told: Told, wrong: _Run) -> bool:
    """Unlike "Dr. Haas retired" or "she is over that", which only explain the correction."""
    return not _holds(told, wrong) and not (told.clause and all(map(is_stock, told.clause.rest)))


def _runs(words: Words, known: set[str]) -> Iterator[_Run]:
    def kind(at: int) -> str:
        word = words[at]
        if at and word.isupper() and len(word) == 1 and word != "I" and words[at + 1 :]:
            return "word"  # as in "vitamin D tablets"
        if not content([word]) - known or (key(word) == "second" and keys(words[at - 1 : at]) == ["a"]):
            return ""
        if shape(word):
            return shape(word)
        if is_capitalised(word) and "'" not in key(word)[:2]:
            return "name" if at or not is_stock(word) else ""
        return "" if is_stock(word) else "word"

    for found, places in groupby(range(len(words)), kind):
        start, *rest = places
        if found:
            yield _Run(found, start, [word.strip(",*()") for word in words[start : start + 1 + len(rest)]])


def _swap(
    message: str, parts: list[Words], old: Told, question: str, taken: list[Told]
) -> tuple[_Run, _Run] | None:
    """The old value and the new one."""
    words, mentioned = _words(old), content(message.split())
    if not words or not old.draft.statement or (old.clause and old.clause.negated):
        return None
    if (content(_AGENT.sub("", message).split()) & ROLES) - content(words) or "?" in message[-2:]:
        return None
    subject, doing = (old.clause.subject, old.clause.verbs) if old.clause else ((), ())
    olds = list(_runs(words, content([*question.split(), *subject, *doing])))
    mark = markers.MARKS.match(message)
    marked = bool(taken) or bool(mark and not markers.HESITATES.fullmatch(mark[0]))
    marked |= bool((markers.DOUBTS if question else markers.ERRS).search(message))
    marked |= any(content(run.words) <= content(_NEGATED.findall(message)) for run in olds)
    vague = bool(taken) and all(run.kind == "word" for run in _runs(_words(taken[0]), content(words)))
    hinted = bool(question and markers.RECENT.search(message))
    news = [
        run
        for part in parts
        if vague or _may_be_about(part, old, marked, hinted)
        for run in _runs(part, content([*words, *question.split()]))
        if _is_offered(run, part, keys(words[: olds[-1].start] if olds else []))
    ]
    # A figure says most, and then a name. A plain word needs a marker, and an old value as plain.
    plain = marked and all(run.kind == "word" for run in (*olds[-1:], *news))
    sorts = [{"clock"}, {"days"}, {"months"}, {"number"}, {"clock", "number"}, {"colours"}, {"name"}]
    for kinds in [*sorts, *[{"word", "colours"}] * marked * (not plain), *[{"word"}] * plain]:
        wrong, right = ([run for run in runs if run.kind in kinds] for runs in (olds, news))
        if "word" in kinds and olds and olds[-1].kind not in kinds:
            continue
        if wrong and right:
            # A bare word stands for the verb's object: "tenor" in "I sing tenor in a choir".
            likeliest = wrong[0 if right[-1].kind == "word" and not right[-1].start else -1]
            return next((run for run in wrong if content(run.words) <= mentioned), likeliest), right[-1]
    return None


def _is_offered(run: _Run, part: Words, frame: list[str]) -> bool:
    """`frame` is what the old statement says before its value."""
    before = [word for word in keys(part[: run.start]) if word not in _SKIPPED]
    # One lives "in" a place, and not in "a Tesla" or "with Karl".
    if frame[-1:] == ["in"] and run.kind == "name" and not _PLACING.issuperset(before[-1:]):
        return False
    if _DENYING.intersection(before[-1:]) and before[-2:] != ["it", "was"]:
        return False
    if any(map(verbs.is_negative, before[-3:])) or before[-2:] == ["instead", "of"]:
        return False
    ends = run.start + len(run.words) == len(part) and len(run.words) < 4
    announced = _ANNOUNCING.union(frame[-1:]).issuperset(before[-1:]) and (
        bool(before) or len(run.words) == 1
    )
    return run.kind != "word" or (ends and announced)


def _may_be_about(part: Words, old: Told, marked: bool, hinted: bool) -> bool:
    """With a mere hint, such as "now", only a fragment or a weak verb can put an answer right."""
    clause = next(iter(clauses_of(" ".join(part))), None)
    if clause is None or old.clause is None:
        return marked or hinted
    relation, before = fact_of(clause).relation, fact_of(old.clause).relation
    if relation != before and relation in RELATIONS and before in RELATIONS and clause.verb != "be":
        return False
    own = content(clause.subject) - content(old.clause.words) - {"it", "that", "one", "new"}
    opening = key(clause.subject[0])
    if own and (opening in ("my", "our") or (opening == "the" and clause.verb == "be")):
        return False
    if (
        keys(clause.subject) == ["i"]
        and content(old.clause.subject) & ROLES
        and old.clause.verb not in ("be", "call")
    ):
        return marked and clause.verb in ("mean", "say", "type", "check")
    return marked or (hinted and (clause.verb in ("be", old.clause.verb) or "me" in keys(clause.rest)))


def _puts_right(new: Told, old: Told, wrong: _Run, right: _Run) -> bool:
    if not (new.replaced or supersedes(new.draft, old.draft)) or (new.clause and new.clause.negated):
        return False
    has = content(_words(new))
    if right.kind == "word" or (new.replaced and new.replaced.draft.topic != old.draft.topic):
        return True
    keeps_subject = not old.clause or not content(old.clause.subject) or content(old.clause.subject) & has
    return bool(keeps_subject and content(right.words) & has) and not content(wrong.words) <= has


def _with(old: Told, wrong: _Run, right: _Run) -> Told:
    words = _words(old)
    words[wrong.start : wrong.start + len(wrong.words)] = right.words
    setting, clause = split_setting(old.draft.statement or "")[1].split(), parse(words)
    statement, topic = with_setting(sentence_of(words), setting), topic_of(clause) if clause else ""
    return Told(clause, Draft(kind="statement", statement=statement, topic=topic))
