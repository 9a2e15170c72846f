"""Questions made from rows, and whether a reply answers one."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from afterturn.pipeline.memory.drafts import drafts_of
from afterturn.pipeline.readers import Row
from afterturn.pipeline.text.wording import echo_question, second_person, value_of
from afterturn.schemas.api import LessonBody
from afterturn.schemas.lessons import Draft

GENERAL_QUESTIONS = Path(__file__).parents[1] / "readers" / "general_questions.txt"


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


def fault(case: Case, reply: str, finish_reason: str, answers: Iterable[str] = ()) -> str | None:
    """Why a reply is wrong, or None. `answers` are those of all the rows, and may hold the case's own."""
    return fault_among(case, reply, finish_reason, {plain(answer): answer for answer in answers})


def cases_of(rows: Iterable[Row]) -> list[Case]:
    """A case for each lesson of these rows. Of those that ask the same question, the last counts."""
    latest: dict[str | None, Case] = {}
    for row in rows:
        for draft in drafts_of([LessonBody(**row.lesson)], max_characters=2**62):
            latest[draft.topic or draft.statement] = _case(draft, row)
    return list(latest.values())


def rephrased(cases: Iterable[Case]) -> list[Case]:
    return [
        Case(wording, case.answer, case.keywords, (), case.history, case.where, case.from_statement)
        for case in cases
        for wording in case.rephrasings
    ]


def _case(draft: Draft, row: Row) -> Case:
    history: list[dict[str, str]] = []
    keywords = row.keywords
    if draft.statement is not None:
        question, answer = echo_question(draft.statement), second_person(draft.statement)
        keywords = keywords or [value_of(draft.statement)]
    elif draft.messages is None:
        question, answer = draft.question or "", draft.answer or ""
    else:
        turns = [turn.model_dump() for turn in draft.messages]
        last = max(index for index, turn in enumerate(turns) if turn["role"] == "assistant")
        asked = max(index for index, turn in enumerate(turns[:last]) if turn["role"] == "user")
        history, question = turns[:asked], turns[asked]["content"]
        answer = next(turn["content"] for turn in turns[asked:] if turn["role"] == "assistant")
    return Case(question, answer, keywords, row.rephrasings, history, row.where, "statement" in row.lesson)


def fault_among(case: Case, reply: str, finish_reason: str, others: dict[str, str]) -> str | None:
    said, answer, keywords = plain(reply), plain(case.answer), {plain(each) for each in case.keywords}
    found = sum(_contains(said, keyword) for keyword in keywords)
    if not (_contains(said, answer) or (keywords and found >= min(2, len(keywords)))):
        return "it lacks the answer"
    if finish_reason != "stop":
        return "it did not stop"
    allowed = "\n".join([plain(case.question), answer, *keywords])
    for other, written in others.items():
        # As whole words only, or an answer such as "Al" would spoil most replies.
        if other in said and other not in allowed and re.search(rf"(?<!\w){re.escape(other)}(?!\w)", said):
            return f"it also gives another row's answer, {written!r}"
    return None


def plain(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", text).casefold().replace("\u2019", "'").split())
    return text.rstrip(".!") or text


def _contains(text: str, part: str) -> bool:
    """But 12 is not in 1234."""
    before, after = (r"(?<!\d)" * part[:1].isdigit(), r"(?!\d)" * part[-1:].isdigit())
    return part in text and bool(re.search(before + re.escape(part) + after, text))
