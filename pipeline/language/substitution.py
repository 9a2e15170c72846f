"""The fallback for corrections that the grammar rules miss: a new word takes the place of one of its kind."""

import re

from afterturn.pipeline.language import markers
from afterturn.pipeline.language.amending import replacing
from afterturn.pipeline.language.clauses import parse
from afterturn.pipeline.language.context import Context, Told
from afterturn.pipeline.language.facts import clauses_of
from afterturn.pipeline.language.lexicon import ROLES, Words, content, is_stock, key, keys, sentence_of
from afterturn.pipeline.language.offers import Run, is_offered, runs_in, stated_parts
from afterturn.pipeline.language.relations import RELATIONS, fact_of
from afterturn.pipeline.language.setting import split_setting, with_setting
from afterturn.pipeline.language.topics import supersedes, topic_of
from afterturn.schemas.lessons import Draft

_LONGEST = 30  # words
# In "the landlord raised it" the message is still about the rent.
_AGENT = re.compile(r"\w+(?= (?:has |have |just )?(?:\w+ed|put) (?:it|that|them|us|me)\b)")
_NEGATED = re.compile(r"\bnot (?:the |an? )?(\w+)", re.I)
_NOT_MEANT = re.compile(
    r"^(?:yes|yep|exactly|correct|perfect|thanks?(?: you)?)\b(?!.*\b(?:but|though|actually|now)\b)"
    r"|\b(?:also|too|as well|another|if|might|maybe|would|could|wish|hope|i'll|we'll)\b",
    re.I,
)


def substituted(message: str, said: list[Told], context: Context) -> list[Told]:
    """`said` is what the rules made of the message, and stands unless it leaves the old value in force."""
    if not context.at_issue or len(message.split()) > _LONGEST or _NOT_MEANT.search(message):
        return said
    parts = list(stated_parts(message))
    for old in context.at_issue:
        # The rules may have seen that this is a correction, and still have taken the wrong value.
        taken = [each for each in said if each.replaced and each.replaced.draft == old.draft]
        if not (swap := _swap(message, parts, old, context.question or "", taken)):
            continue
        wrong, right = swap
        if any(_puts_right(each, old, wrong, right, bool(context.question)) for each in said):
            return [each for each in said if each.replaced or _holds(each, right) or _is_news(each, wrong)]
        others = [each for each in said if each.clause and not each.replaced and not each.clause.negated]
        others = [each for each in others if _is_news(each, wrong) and not _holds(each, right)]
        return [replacing(_with(old, wrong, right), old, context), *others]
    return said


def _words(told: Told) -> list[str]:
    return split_setting(told.draft.statement or told.draft.answer or "")[0].rstrip(".").split()


def _holds(told: Told, run: Run) -> bool:
    return content(run.words) <= content(_words(told))


def _is_news(told: Told, wrong: Run) -> bool:
    """Unlike "Dr. Haas retired" or "she is over that", which only explain the correction."""
    return not _holds(told, wrong) and not (told.clause and all(map(is_stock, told.clause.rest)))


def _swap(
    message: str, parts: list[Words], old: Told, question: str, taken: list[Told]
) -> tuple[Run, Run] | None:
    """The old value and the new one."""
    words, mentioned = _words(old), content(message.split())
    if not words or not old.draft.statement or (old.clause and old.clause.negated):
        return None
    if (content(_AGENT.sub("", message).split()) & ROLES) - content(words) or "?" in message[-2:]:
        return None
    subject, doing = (old.clause.subject, old.clause.verbs) if old.clause else ((), ())
    olds = list(runs_in(words, content([*question.split(), *subject, *doing])))
    mark = markers.MARKS.match(message)
    marked = bool(taken) or bool(mark and not markers.HESITATES.fullmatch(mark[0]))
    marked |= bool((markers.DOUBTS if question else markers.ERRS).search(message))
    marked |= any(content(run.words) <= content(_NEGATED.findall(message)) for run in olds)
    vague = bool(taken) and all(run.kind == "word" for run in runs_in(_words(taken[0]), content(words)))
    hinted = bool(question and markers.RECENT.search(message))
    news = [
        run
        for part in parts
        if vague or _may_be_about(part, old, marked, hinted)
        for run in runs_in(part, content([*words, *question.split()]))
        if is_offered(run, part, keys(words[: olds[-1].start] if olds else []))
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
            setting = keys(words[wrong[-1].start - 1 : wrong[-1].start]) in (["the"], ["my"], ["our"])
            likeliest = wrong[0 if right[-1].kind == "word" and (setting or not right[-1].start) else -1]
            return next((run for run in wrong if content(run.words) <= mentioned), likeliest), right[-1]
    return None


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


def _puts_right(new: Told, old: Told, wrong: Run, right: Run, asked: bool) -> bool:
    """After a question, `wrong` is sure to be the old value: it is what the question did not say."""
    if not (new.replaced or supersedes(new.draft, old.draft)) or (new.clause and new.clause.negated):
        return False
    has = content(_words(new))
    if new.replaced and new.replaced.draft.topic != old.draft.topic:
        return True
    if right.kind == "word":
        return not (asked and content(wrong.words) <= has)
    keeps_subject = not old.clause or not content(old.clause.subject) or content(old.clause.subject) & has
    return bool(keeps_subject and content(right.words) & has) and not content(wrong.words) <= has


def _with(old: Told, wrong: Run, right: Run) -> Told:
    words = _words(old)
    words[wrong.start : wrong.start + len(wrong.words)] = right.words
    setting, clause = split_setting(old.draft.statement or "")[1].split(), parse(words)
    statement, topic = with_setting(sentence_of(words), setting), topic_of(clause) if clause else ""
    return Told(clause, Draft(form="statement", statement=statement, topic=topic))
