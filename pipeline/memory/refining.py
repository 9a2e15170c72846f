"""From a sentence as it was said to lessons that stand alone, and that name what they replace.

The coach calls this before it learns a statement, so whatever waits for learning waits for this too.
"""

import math
from collections.abc import Sequence
from typing import Any

from afterturn.pipeline.link.ledger import Ledger
from afterturn.pipeline.link.link import Link
from afterturn.pipeline.memory import faithful
from afterturn.pipeline.memory.rewriting import LONGEST, Rewriter
from afterturn.pipeline.memory.rivals import Rival, Rivals
from afterturn.pipeline.text.dates import unanchored, with_anchors_of
from afterturn.pipeline.text.words import (
    GLUE,
    PRONOUNS,
    as_sentence,
    keys,
    names_and_figures,
    question_topic,
    words,
)
from afterturn.pipeline.training.coach.transaction import Overruled
from afterturn.schemas.lessons import Draft, Lesson
from afterturn.schemas.messages.listening import FACTS, Pair, SentenceKind
from afterturn.schemas.messages.storage import Changed, ListLessons, Refine
from afterturn.schemas.recall import note_of

# Below the first, both lessons stand. A correction must correct something, so it needs less.
_SURE, _PROBABLE, _LIKELY, _POSSIBLE = 0.85, 0.6, 0.5, 0.4
# What was just said is the likelier to be meant, by this much.
_JUST_SAID = 0.3
# Statements whose questions are written as one batch.
_AT_ONCE = 8
# Words. A correction this short says nothing by itself.
FRAGMENT = 5
LEANING = ("dependent", "correction")

Candidates = Sequence[tuple[Lesson, bool]]


class Refiner:
    def __init__(self, link: Link, ledger: Ledger) -> None:
        self._link = link
        self._ledger = ledger
        self._rivals = Rivals(link, ledger)
        self._rewriter = Rewriter(link)

    async def refine(self, lesson: Lesson) -> bool:
        """Whether the lesson has changed."""
        if not _is_raw(lesson):
            return False
        if lesson.statement is None:
            return await self._answer_anew(lesson)
        query = ListLessons(adapter=lesson.adapter, statuses=["pending"], after=lesson.id, limit=_AT_ONCE - 1)
        lessons, outcomes = [lesson], [await self.drafts(lesson.adapter, lesson)]
        for each in await self._ledger.lessons(query) if lesson.source == "teach" else []:
            if each.batch == lesson.batch and _is_raw(each) and each.statement:
                try:
                    outcomes.append(await self.drafts(each.adapter, each))
                except Overruled:  # that is for its own turn
                    break
                lessons.append(each)
        facts = [
            each.statement for drafts in outcomes for each in drafts if each.kind == "fact" and each.statement
        ]
        wordings = dict(zip(facts, await self._rewriter.wordings(facts), strict=True))
        for each, drafts in zip(lessons, outcomes, strict=True):
            await self._store(
                each, [_worded(draft, *wordings.get(draft.statement or "", ([], None))) for draft in drafts]
            )
        return True

    async def drafts(self, adapter: str, heard: Draft) -> list[Draft]:
        """What a statement comes to, but for its wordings. It need not have been recorded."""
        said = heard.statement or ""
        if "\n" in said or len(said) > LONGEST:  # a passage of a document stays as it is written
            return [_changed(heard)]
        [[kind], *before] = await self._rivals.sort(
            [unanchored(said)], *([each] for each in heard.context[-1:])
        )
        if heard.source == "teach" and kind == "preference":
            heard = heard.model_copy(update={"kind": "preference"})
        near = await self._rivals.near(adapter, said, [heard.kind], heard.context)
        near = [(each, adjacent) for each, adjacent in near if each.speaker == heard.speaker]
        if isinstance(heard, Lesson):
            await self._yield_to_newer(heard, near)
            near = [(each, adjacent) for each, adjacent in near if each.id < heard.id]
        kind = "correction" if heard.form == "correction" else kind
        amends = heard.source == "turn" and heard.said is not None and heard.kind == "fact"
        rivals = await self._rivals.of(unanchored(said), near if amends else [], _passage(heard))
        taken = {each.lesson.id for each in rivals if each.elsewhere and each.clash.score >= _LIKELY}
        drafts = await self._rewritten(heard, kind, near, rivals, asked=before == [["question"]])
        near = [(each, adjacent) for each, adjacent in near if each.id not in taken]
        return [found for draft in drafts if (found := await self._with_replaced(draft, heard, near))]

    async def _rewritten(
        self, heard: Draft, kind: SentenceKind, near: Candidates, rivals: list[Rival], asked: bool
    ) -> list[Draft]:
        said, context = heard.statement or "", heard.context
        # Nothing is dropped or shortened that was taught on purpose, or that format 1 had already worded.
        if heard.source == "teach" or heard.said is None:
            resolved = (
                await self._rewriter.resolve(said, context[-1]) if kind == "dependent" and context else None
            )
            whole = resolved and set(keys(said)) - PRONOUNS - GLUE <= set(keys(resolved))
            return [_changed(heard, statement=resolved if whole else said)]
        if heard.kind == "preference":
            return [_changed(heard)]
        if target := _target(unanchored(said), kind, rivals):
            return await self._corrected(heard, kind, target)
        if kind == "correction" and asked:
            if statement := await self._rewriter.correct(said, context[-1], None):
                return [_changed(heard, statement=statement, questions=context[-1:])]
            answer = {"question": context[-1], "answer": said, "topic": question_topic(context[-1])}
            return [_changed(heard, statement=None, **answer)]
        if kind == "correction" and _is_fragment(said):
            return []
        pronoun = faithful.starts_with_pronoun(said)
        if (kind == "dependent" or pronoun) and (earlier := _earlier(context, near)):
            statement = await self._rewriter.resolve(said, earlier)
            return [_changed(heard, statement=statement or f"{as_sentence(earlier)} {as_sentence(said)}")]
        if kind in LEANING and pronoun:  # nobody knows who is meant
            return []
        statements = await self._facts_of(said) if kind != "fact" else []
        return [_changed(heard, statement=each) for each in statements or [as_sentence(said)]]

    async def _facts_of(self, said: str) -> list[str]:
        """The model copies small talk as readily as facts, and drops either. The classifier tells which."""
        lines = await self._rewriter.tidy(said)
        kinds = await self._rivals.sort(*([line] for line in lines))
        lines = [
            line
            for line, [kind] in zip(lines, kinds, strict=True)
            if kind in FACTS or names_and_figures(line)
        ]
        lost = await self._rivals.sort(*([each] for each in faithful.left_out(lines, said) if lines))
        return [] if any(kind in FACTS for [kind] in lost) else lines

    async def _corrected(self, heard: Draft, kind: SentenceKind, target: Rival) -> list[Draft]:
        said, old, clash = unanchored(heard.statement or ""), target.lesson, target.clash
        comes, goes = faithful.values(said, target.text, clash)
        if old.statement is None:
            answer = with_anchors_of(heard.statement or "", comes or said)
            asked = {"question": old.question, "answer": answer, "topic": old.topic}
            return [_changed(heard, statement=None, corrects=old.id, **asked)]
        statement = await self._rewriter.correct(said, target.text, clash)
        statement = statement or faithful.substituted(said, target.text, clash) or said
        lost = set(names_and_figures(said)) - {*words(statement), *words(goes)}
        statement = as_sentence(with_anchors_of(heard.statement or "", statement))
        change = _changed(
            heard, form="correction", statement=statement, corrects=old.id, questions=old.questions[:1]
        )
        # News can hold more than the change, so it stays as well.
        news = _changed(heard, statement=as_sentence(heard.statement or ""))
        return [change, news] if lost and kind not in LEANING else [change]

    async def _with_replaced(self, draft: Draft, heard: Draft, near: Candidates) -> Draft | None:
        """None if it only repeats a lesson."""
        text = note_of(draft)
        twins = [each for each, _ in near if keys(note_of(each)) == keys(text)]
        same = {each.id for each in twins if as_sentence(note_of(each)) == as_sentence(text)}
        if heard.source == "turn" and same and draft.corrects in (None, *same):
            return None
        # What is told in one breath is all meant.
        batch = heard.batch if isinstance(heard, Lesson) else None
        plain = unanchored(text)
        rivals = await self._rivals.of(plain, [(each, False) for each, _ in near if each.batch != batch])
        # Two preferences that clash would both be in every prompt.
        needed = _LIKELY if draft.kind == "preference" else _SURE
        gone = {each.id for each in twins} | {
            each.lesson.id
            for each in rivals
            if each.clash.score >= needed and not faithful.differ_elsewhere(plain, each.text, each.clash)
        }
        return draft.model_copy(update={"replaces": sorted(gone)})

    async def _yield_to_newer(self, lesson: Lesson, near: Candidates) -> None:
        """A long file's lesson can get its turn after one that was said later."""
        newer = [each for each, _ in near if each.batch > lesson.batch and each.status == "learned"]
        clashes = await self._rivals.compare([Pair(new=note_of(each), old=note_of(lesson)) for each in newer])
        for each, clash in zip(newer, clashes, strict=True):
            if clash.score >= _SURE:
                raise Overruled(each.id)

    async def _answer_anew(self, lesson: Lesson) -> bool:
        """A question with its answer can contradict a statement."""
        near = await self._rivals.near(lesson.adapter, note_of(lesson), ["fact"], recent=False)
        stated = [(each, False) for each, _ in near if each.statement and each.batch < lesson.batch]
        gone = [
            each.lesson.id
            for each in await self._rivals.of(note_of(lesson), stated)
            if each.clash.score >= _SURE
        ]
        if gone:
            await self._store(lesson, [_changed(lesson, replaces=gone)])
        return bool(gone)

    async def _store(self, lesson: Lesson, drafts: list[Draft]) -> None:
        await self._link.store(Refine(adapter=lesson.adapter, lesson=lesson.id, drafts=drafts), Changed)


def _is_raw(lesson: Lesson) -> bool:
    """A lesson that has been served, as one of format 1 may have, stays as it is."""
    return (
        not lesson.refined and lesson.version is None and lesson.kind != "example" and lesson.messages is None
    )


def _changed(heard: Draft, **changes: Any) -> Draft:
    fields = {name: getattr(heard, name) for name in Draft.model_fields}
    return Draft.model_validate(fields | {"refined": True, "context": [], "passage": None} | changes)


def _passage(heard: Draft) -> str | None:
    """With the sentence as it now stands, since a day in it has become a date."""
    if heard.passage and heard.said and heard.said in heard.passage:
        return heard.passage.replace(heard.said, unanchored(heard.statement or ""), 1)
    return None


def _worded(draft: Draft, questions: list[str], reply: str | None) -> Draft:
    return draft.model_copy(
        update={"questions": list(dict.fromkeys([*draft.questions, *questions])), "reply": reply}
    )


def _target(said: str, kind: SentenceKind, rivals: list[Rival]) -> Rival | None:
    """The lesson that this sentence only amends. One that says more is tidied, and then compared."""
    # In "Dr A has left. I see Dr B.", the first sentence only leads up to the change.
    least = max((each.clash.score for each in rivals if each.elsewhere), default=0.0)
    amended = [each for each in rivals if each.clash.score >= max(least, _needed(said, kind, each))]
    return max(
        amended, key=lambda each: round(each.clash.score + _JUST_SAID * each.adjacent, 2), default=None
    )


def _needed(said: str, kind: SentenceKind, rival: Rival) -> float:
    """How sure the network must be that this sentence amends the rival."""
    if rival.in_passage and not rival.clash.new:  # nothing shows that this sentence is the change
        return math.inf
    comes, goes = (set(keys(each)) for each in faithful.values(said, rival.text, rival.clash))
    mentions = bool(goes) and goes <= set(keys(said))
    if kind == "correction" and rival.adjacent and _is_fragment(said):
        return _POSSIBLE
    if kind == "correction":
        return _LIKELY if mentions else _PROBABLE if rival.adjacent else _SURE
    if faithful.differ_elsewhere(said, rival.text, rival.clash):
        return math.inf
    if kind == "dependent" or (mentions and kind != "fact"):
        return _PROBABLE if rival.adjacent else _SURE
    # A change worded as news, "The doctor has put me on X", is put in the old lesson's words.
    if (
        (rival.adjacent or rival.in_passage)
        and comes - set(keys(rival.text))
        and set(keys(said)) - {*keys(rival.text), *comes} - GLUE
    ):
        return _SURE
    return _SURE if kind == "fact" and _holds_more(said, rival) else math.inf


def _holds_more(said: str, rival: Rival) -> bool:
    """Whether the old lesson has other facts too, which replacing it whole would lose."""
    goes = faithful.values(said, rival.text, rival.clash)[1]
    return len(set(names_and_figures(rival.text)) - {*words(said), *words(goes)}) > 1


def _is_fragment(said: str) -> bool:
    return len(keys(said)) <= FRAGMENT and not faithful.starts_with_pronoun(said)


def _earlier(context: Sequence[str], near: Candidates) -> str:
    """The sentence before, as it was rewritten if it was, since it may itself have said only "she"."""
    if not context:
        return ""
    own = sorted(
        (each for each, _ in near if each.said == context[-1] and each.statement), key=lambda each: each.id
    )
    return own[-1].statement or "" if own else context[-1]
