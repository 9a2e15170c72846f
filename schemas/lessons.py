"""Lessons, and what is made from them: examples for training and cues for the gate."""

from contextlib import suppress
from typing import Any, Literal, get_args

import orjson
from pydantic import model_validator

from afterturn.schemas.base import Record

LessonKind = Literal["fact", "preference", "example"]
LessonForm = Literal["question", "statement", "correction", "dialogue"]
LessonStatus = Literal["pending", "learned", "failed", "superseded", "undone", "forgotten", "dropped"]


class Turn(Record):
    role: Literal["system", "user", "assistant", "tool"]
    content: str


class ToolCall(Record):
    id: str
    name: str
    # JSON text, as in OpenAI's API.
    arguments: str


class ChatTurn(Turn):
    tool_calls: list[ToolCall] = []
    tool_call_id: str | None = None
    # The chat template keeps it or drops it.
    reasoning: str = ""
    # Who speaks, where several people do.
    name: str | None = None

    def in_words(self) -> str:
        return " ".join(
            [self.content, *(f"{call.name}({call.arguments})" for call in self.tool_calls)]
        ).strip()

    def says_the_same_as(self, other: "ChatTurn") -> bool:
        return _meaning(self) == _meaning(other)


class Tools(Record):
    # OpenAI's list, as JSON text.
    definitions: str
    # The reply must call one of these. With None, the model decides.
    required: list[str] | None = None
    parallel: bool = True


class Feedback(Record):
    """What a user said of one reply. The lesson's `messages` are what came before that reply."""

    job: str = ""
    reply_id: str | None = None
    reply: ChatTurn | None = None
    # No token limit cut the reply short.
    complete: bool = True
    tools: Tools | None = None
    better: ChatTurn | None = None
    rating: Literal[1, -1] | None = None
    reward: float | None = None
    comment: str | None = None
    # What the model made of the comment, once it has tried.
    revised: ChatTurn | None = None
    revision_tried: bool = False
    # Whether the reply was right as it was. None if it came from a file.
    right: bool | None = None

    @property
    def wanted(self) -> ChatTurn | None:
        return self.better or self.revised

    @property
    def score(self) -> float | None:
        """A comment alone is a complaint."""
        scores = (self.reward, self.rating, -1 if self.comment and not self.wanted else None)
        return next((each for each in scores if each is not None), None)

    @property
    def needs_revision(self) -> bool:
        complaint = self.comment and self.reply and not self.better and (self.score or 0) <= 0
        return bool(complaint) and not self.revision_tried

    def in_words(self) -> str:
        rating = {1: "good", -1: "bad", None: ""}[self.rating]
        notes = (rating, "" if self.reward is None else f"reward {self.reward:g}", self.comment)
        reply, said = self.wanted or self.reply, "; ".join(filter(None, notes))
        return f"{reply.in_words() if reply else ''} [{said or 'better'}]"


class Draft(Record):
    """A lesson before it is recorded."""

    kind: LessonKind = "fact"
    form: LessonForm
    question: str | None = None
    answer: str | None = None
    statement: str | None = None
    messages: list[Turn | ChatTurn] | None = None
    # Of a lesson of the kind "example".
    feedback: Feedback | None = None
    source: Literal["teach", "turn"] = "teach"
    # Lessons with one topic answer the same question, so the newest supersedes the others.
    topic: str = ""
    # The lesson that a correction contradicts.
    corrects: int | None = None
    # The user's own words, and who said them, where several people talk to one adapter.
    said: str | None = None
    speaker: str | None = None
    # What the user said just before, and the sentence with its neighbours in the message, if it has any.
    # Both are kept only until the statement has been rewritten.
    context: list[str] = []
    passage: str | None = None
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


LetterCase = Literal["lower", "upper"]


class Teacher(Record):
    """Whose distribution is the target. By default, the base model's under the example's own prompt."""

    # The run's second model.
    model: str | None = None
    prompt: list[Turn] | None = None
    # The KL term's share of the loss. The rest is the cross-entropy with the answer.
    share: float = 1.0
    temperature: float = 1.0
    # Characters that it may not write, and the case that its tokens are put in.
    banned: str = ""
    case: LetterCase | None = None
    # Spans of the answer's characters that it is taken to be sure of. The end token is one past the last.
    fixed: list[tuple[int, int]] = []


class Example(Record):
    """One row of training. Its target is its answer's tokens, a head's labels, or a teacher's distribution.

    An anchor is held to the base model: along its answer or, with none, along the start of that model's own.
    """

    # Plain text answers an empty prompt. For a head, the last turn is the message, after its context.
    prompt: list[Turn | ChatTurn]
    # The start of the reply, which is given and not trained.
    opening: str = ""
    answer: str | None = ""
    # The tools that the prompt offers, and the calls that follow the answer's text.
    tools: Tools | None = None
    calls: list[ToolCall] = []
    # An answer that was cut short must not teach the model to stop there.
    ends: bool = True
    head: str | None = None
    # A share for each of the head's labels.
    labels: list[float] = []
    teacher: Teacher | None = None
    # Words of the answer that are trained as they stand, and more heavily, whatever the teacher says.
    stressed: list[str] = []
    # It is an anchor though it has an answer.
    anchor: bool = False
    # How many tokens of the base model's own reply are held.
    base_tokens: int = 4
    weight: float = 1.0
    # It comes back in later steps among other rows, so it is cached alone.
    replayed: bool = False

    @property
    def is_anchor(self) -> bool:
        return self.anchor or self.answer is None

    def weighted(self, weight: float) -> "Example":
        return self.model_copy(update={"weight": weight})


class Cue(Record):
    """What the gate knows of a lesson: ways to ask for it, and what it says."""

    lesson: int
    questions: list[str]
    answer: str
    statement: str | None = None
    speaker: str | None = None
    # A standing preference, which holds for every reply.
    preference: bool = False

    @property
    def keys(self) -> list[str]:
        """The texts that are embedded."""
        return [*self.questions, self.statement] if self.statement else self.questions


def _meaning(turn: ChatTurn) -> list[Any]:
    """Leaves out the calls' ids, and how JSON is laid out."""

    def parsed(text: str) -> Any:
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(text)
        return text.strip()

    return [parsed(turn.content), *((call.name, parsed(call.arguments)) for call in turn.tool_calls)]
