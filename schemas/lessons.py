"""Lessons, and what is made from them: examples for training and cues for the gate."""

from typing import Literal

from afterturn.schemas.base import Record

LessonKind = Literal["question", "statement", "correction", "dialogue"]
LessonStatus = Literal["pending", "learned", "failed", "superseded", "undone", "forgotten"]


class Turn(Record):
    role: Literal["system", "user", "assistant", "tool"]
    content: str


class Draft(Record):
    """A lesson before it is recorded."""

    kind: LessonKind
    question: str | None = None
    answer: str | None = None
    statement: str | None = None
    messages: list[Turn] | None = None
    source: Literal["teach", "turn"] = "teach"
    # Lessons with one topic answer the same question, so the newest supersedes the others.
    topic: str = ""
    # The lesson that a correction contradicts.
    corrects: int | None = None


class Lesson(Draft):
    id: int
    adapter: str
    status: LessonStatus
    created: float
    # Lessons taught in one call or turn share a batch, and are undone together.
    batch: int
    version: int | None = None
    superseded_by: int | None = None
    error: str | None = None


class Example(Record):
    """A prompt and the reply to train toward. With no answer, the target is the base model's own."""

    prompt: list[Turn]
    answer: str | None
    # How much of the base model's own reply is the target.
    base_tokens: int = 4


class Cue(Record):
    """What the gate knows of a lesson: ways to ask for it, and what it says."""

    lesson: int
    questions: list[str]
    answer: str
    statement: str | None = None

    @property
    def keys(self) -> list[str]:
        """The texts that are embedded."""
        return [*self.questions, self.statement] if self.statement else self.questions
