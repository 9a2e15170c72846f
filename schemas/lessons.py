"""Lessons, and what is made from them: examples for training and cues for the gate."""

from typing import Any, Literal, get_args

from pydantic import model_validator

from afterturn.schemas.base import Record

LessonKind = Literal["fact", "preference", "example"]
LessonForm = Literal["question", "statement", "correction", "dialogue"]
LessonStatus = Literal["pending", "learned", "failed", "superseded", "undone", "forgotten", "dropped"]


class Turn(Record):
    role: Literal["system", "user", "assistant", "tool"]
    content: str


class Draft(Record):
    """A lesson before it is recorded."""

    kind: LessonKind = "fact"
    form: LessonForm
    question: str | None = None
    answer: str | None = None
    statement: str | None = None
    messages: list[Turn] | None = None
    source: Literal["teach", "turn"] = "teach"
    # Lessons with one topic answer the same question, so the newest supersedes the others.
    topic: str = ""
    # The lesson that a correction contradicts.
    corrects: int | None = None
    # The user's own words, and who said them, where several people talk to one adapter.
    said: str | None = None
    speaker: str | None = None
    # What the user said just before, which is kept only until the statement has been rewritten.
    context: list[str] = []
    # Rewriting is done, and has left the ways to ask for it, the answer as it is spoken to the user,
    # and the lessons that it contradicts.
    refined: bool = False
    questions: list[str] = []
    reply: str | None = None
    replaces: list[int] = []

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, values: Any) -> Any:
        """There, `kind` held the form."""
        if isinstance(values, dict) and values.get("kind") in get_args(LessonForm):
            return values | {"kind": "fact", "form": values["kind"]}
        return values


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
    # The served weights use it as well as its note does.
    studied: bool = False


class Teacher(Record):
    """Whose distribution is the target. By default, the base model's under the example's own prompt."""

    # The run's second model.
    model: str | None = None
    prompt: list[Turn] | None = None
    # The KL term's share of the loss. The rest is the cross-entropy with the answer.
    share: float = 1.0
    temperature: float = 1.0


class Example(Record):
    """One row of training. Its target is its answer's tokens, a head's labels, or a teacher's distribution.

    With no answer it is an anchor, which is held to the start of the base model's own reply.
    """

    # Plain text answers an empty prompt. For a head, the last turn is the message, after its context.
    prompt: list[Turn]
    answer: str | None = ""
    # An answer that was cut short must not teach the model to stop there.
    ends: bool = True
    head: str | None = None
    # A share for each of the head's labels.
    labels: list[float] = []
    teacher: Teacher | None = None
    # How many tokens of an anchor's reply are held.
    base_tokens: int = 4
    weight: float = 1.0

    def weighted(self, weight: float) -> "Example":
        return self.model_copy(update={"weight": weight})


class Cue(Record):
    """What the gate knows of a lesson: ways to ask for it, and what it says."""

    lesson: int
    questions: list[str]
    answer: str
    statement: str | None = None
    speaker: str | None = None

    @property
    def keys(self) -> list[str]:
        """The texts that are embedded."""
        return [*self.questions, self.statement] if self.statement else self.questions
