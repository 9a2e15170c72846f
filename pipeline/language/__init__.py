"""Turn what a user says into lessons, by rules and without a language model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from afterturn.schemas.lessons import Draft, Lesson, Turn

_TURNED = {"my": "your", "our": "your", "i": "you", "we": "you", "am": "are", "me": "you", "i'm": "you are"}
_FACT = re.compile(r"((?:my|our|the) .{1,60}?) (is|are|\w+s (?:in|at|on|as)) (.+)", re.IGNORECASE)
_CORRECTION = re.compile(r"(?:no|actually|wrong)[,.!]? ", re.IGNORECASE)


@dataclass(frozen=True)
class Phrasing:
    questions: list[str]
    answer: str
    statement: str | None


def _draft(text: str) -> Draft:
    fact = _FACT.match(text)
    return Draft(kind="statement", statement=text, topic=f"{fact[1]} {fact[2]}".lower() if fact else "")


def drafts_from_statement(text: str) -> list[Draft]:
    return [_draft(part) for part in re.split(r"(?<=[.!?])\s+", text.strip())]


def is_correction(messages: Sequence[Turn]) -> bool:
    return len(messages) > 1 and bool(_CORRECTION.match(messages[-1].content))


def drafts_from_turn(messages: Sequence[Turn], related: Lesson | None = None) -> list[Draft]:
    if not messages or messages[-1].role != "user":
        return []
    drafts = drafts_from_statement(messages[-1].content)
    return [draft.model_copy(update={"source": "turn"}) for draft in drafts if draft.topic]


def question_topic(question: str) -> str:
    return " ".join(question.casefold().split()).rstrip("?!. ")


def supersedes(new: Draft, old: Draft) -> bool:
    return bool(new.topic) and new.topic == old.topic


def phrase(lesson: Draft) -> Phrasing:
    if lesson.statement is None:
        return Phrasing([lesson.question or ""], lesson.answer or "", None)
    answer = " ".join(_TURNED.get(word.lower(), word) for word in lesson.statement.split())
    fact = _FACT.match(lesson.statement)
    about = fact[1][0].lower() + fact[1][1:] if fact else lesson.statement[:40]
    questions = [f"Tell me about {about}.", f"What do you know about {about}?"]
    return Phrasing(questions, answer[:1].upper() + answer[1:], lesson.statement)
