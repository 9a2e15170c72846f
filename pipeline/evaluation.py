"""Measuring what an adapter has learned and what it has kept, by asking it. Nothing here teaches."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from statistics import NormalDist
from typing import Any

from afterturn.pipeline import language
from afterturn.pipeline.client import Adapter
from afterturn.pipeline.drafts import drafts_of
from afterturn.pipeline.readers import Row
from afterturn.schemas.api import LessonBody
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lessons import Draft

GENERAL_QUESTIONS = Path(__file__).parent / "readers" / "general_questions.txt"
# Replies that are asked for together are generated as one batch.
THREADS = 4

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Case:
    question: str
    answer: str
    keywords: Sequence[str] = ()
    rephrasings: Sequence[str] = ()
    # The turns before the question.
    history: Sequence[dict[str, str]] = ()
    where: str = ""
    from_statement: bool = False


@dataclass(frozen=True)
class Outcome:
    case: Case
    reply: str
    # Why the reply is wrong, or None if it is right.
    fault: str | None


@dataclass(frozen=True)
class Score:
    outcomes: list[Outcome] = field(default_factory=list)

    @property
    def misses(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.fault]

    def summary(self) -> dict[str, Any]:
        total = len(self.outcomes)
        right = total - len(self.misses)
        rate, interval = (right / total, wilson(right, total)) if total else (None, None)
        return {"right": right, "total": total, "rate": rate, "interval": interval}


def wilson(right: int, total: int) -> tuple[float, float]:
    """The 95% interval, which stays honest at 0%, at 100% and for small counts."""
    centre, spread = right + _Z**2 / 2, _Z * math.sqrt(right * (total - right) / total + _Z**2 / 4)
    low, high = ((centre + sign * spread) / (total + _Z**2) for sign in (-1, 1))
    return low if right else 0.0, high if right < total else 1.0


def fault(case: Case, reply: str, finish_reason: str, answers: Iterable[str] = ()) -> str | None:
    """Why a reply is wrong, or None. `answers` are those of all the rows, and may hold the case's own."""
    return _fault(case, reply, finish_reason, {_plain(answer): answer for answer in answers})


def cases_of(rows: Iterable[Row]) -> list[Case]:
    """A case for each lesson that teaching these rows would leave in force."""
    topics: dict[str | int, list[tuple[Draft, Row]]] = {}
    for row in rows:
        for draft in drafts_of([LessonBody(**row.lesson)], max_characters=2**62):
            rivals = topics.setdefault(draft.topic or len(topics), [])
            rivals[:] = [
                (old, its) for old, its in rivals if old != draft and not language.supersedes(draft, old)
            ]
            rivals.append((draft, row))
    return [_case(draft, row) for rivals in topics.values() for draft, row in rivals]


def rephrased(cases: Iterable[Case]) -> list[Case]:
    return [
        Case(wording, case.answer, case.keywords, (), case.history, case.where, case.from_statement)
        for case in cases
        for wording in case.rephrasings
    ]


def ask(
    adapter: Adapter,
    cases: Sequence[Case],
    answers: Iterable[str] = (),
    *,
    threads: int = THREADS,
    on_reply: Callable[[], None] = lambda: None,
    **options: Any,
) -> Score:
    """Greedily, each in a new conversation. `options` are those of `Adapter.chat`."""
    others = {_plain(answer): answer for answer in answers}

    def outcome(case: Case) -> Outcome:
        messages = [*case.history, {"role": "user", "content": case.question}]
        try:
            reply = adapter.chat(messages, learn=False, temperature=0, **options)
        except InvalidInput as error:  # one question that is too long should not end the run
            return Outcome(case, "", f"it could not be asked: {error}")
        return Outcome(case, reply.text, _fault(case, reply.text, reply.finish_reason, others))

    score, pool = Score(), ThreadPoolExecutor(threads)
    try:
        for each in pool.map(outcome, cases):
            score.outcomes.append(each)
            on_reply()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return score


def _case(draft: Draft, row: Row) -> Case:
    history: list[dict[str, str]] = []
    if draft.messages is None:
        phrasing = language.phrase(draft)
        question, answer = draft.question or phrasing.questions[0], draft.answer or phrasing.answer
    else:
        turns = [turn.model_dump() for turn in draft.messages]
        last = max(index for index, turn in enumerate(turns) if turn["role"] == "assistant")
        asked = max(index for index, turn in enumerate(turns[:last]) if turn["role"] == "user")
        history, question = turns[:asked], turns[asked]["content"]
        answer = next(turn["content"] for turn in turns[asked:] if turn["role"] == "assistant")
    return Case(
        question, answer, row.keywords, row.rephrasings, history, row.where, "statement" in row.lesson
    )


def _fault(case: Case, reply: str, finish_reason: str, others: dict[str, str]) -> str | None:
    said, answer, keywords = _plain(reply), _plain(case.answer), {_plain(each) for each in case.keywords}
    found = sum(_contains(said, keyword) for keyword in keywords)
    if not (_contains(said, answer) or (keywords and found >= min(2, len(keywords)))):
        return "it lacks the answer"
    if finish_reason != "stop":
        return "it did not stop"
    allowed = "\n".join([_plain(case.question), answer, *keywords])
    for other, written in others.items():
        # As whole words only, or an answer such as "Al" would spoil most replies.
        if other in said and other not in allowed and re.search(rf"(?<!\w){re.escape(other)}(?!\w)", said):
            return f"it also gives another row's answer, {written!r}"
    return None


def _plain(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", text).casefold().replace("\u2019", "'").split())
    return text.rstrip(".!") or text


def _contains(text: str, part: str) -> bool:
    """But 12 is not in 1234."""
    before, after = (r"(?<!\d)" * part[:1].isdigit(), r"(?!\d)" * part[-1:].isdigit())
    return part in text and bool(re.search(before + re.escape(part) + after, text))
