"""The bodies of afterturn's own HTTP routes."""

import re
import unicodedata
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lessons import ChatTurn, Tools, Turn

BASE = "base"
DEFAULT_ADAPTER = "default"

_NAME = re.compile(r"\w[\w.:@+-]{0,63}")
# SQLite's and msgpack's integers end somewhere.
Id = Annotated[int, Field(ge=0, lt=2**62, strict=True)]


def adapter_name(name: str, allow_base: bool = False) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InvalidInput(
            f"{str(name)[:80]!r} is no adapter name: use up to 64 letters, digits and ._:@+- "
            "and start with a letter or digit"
        )
    if name == BASE and not allow_base:
        raise InvalidInput(f"{BASE!r} is the base model, which never learns: name an adapter")
    return name


def _number_as_text(value: Any) -> Any:
    return str(value) if type(value) in (int, float) else value


def _shows(text: str) -> bool:
    """Controls, zero-width characters, spaces, lone marks and Hangul's fillers show nothing."""
    return any(
        unicodedata.category(each) not in ("Cc", "Cf", "Mn", "Zs", "Zl", "Zp")
        and not unicodedata.name(each, "").endswith("FILLER")
        for each in text
    )


def _visible(text: str) -> str:
    if not _shows(text):
        raise ValueError("it has only invisible characters")
    return text


Words = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1),
    BeforeValidator(_number_as_text),
    AfterValidator(_visible),
]


Reward = Annotated[float, Field(ge=-1e9, le=1e9)]
# A file's numbers are read as text.
_RATINGS = {"1": 1, "-1": -1}


class Body(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class LessonBody(Body):
    question: Words | None = None
    answer: Words | None = None
    statement: Words | None = None
    messages: list[Turn] | None = None

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        self._check()
        return self

    def _check(self) -> None:
        given = {name for name, value in self if value is not None}
        if given in ({"question"}, {"answer"}):
            raise ValueError("a question needs an answer" if self.question else "an answer needs a question")
        if given not in ({"question", "answer"}, {"statement"}, {"messages"}):
            raise ValueError("a lesson is a question and an answer, or a statement, or messages")
        if self.messages is not None:
            roles = [turn.role for turn in self.messages]
            if "user" not in roles or "assistant" not in roles[roles.index("user") :]:
                raise ValueError("messages need a user turn with an assistant turn after it")
            if any(turn.role in ("user", "assistant") and not _shows(turn.content) for turn in self.messages):
                raise ValueError("messages have an empty turn")


def _text_as_reply(value: Any) -> Any:
    return {"role": "assistant", "content": value} if isinstance(value, str) else value


class JudgedBody(Body):
    """Feedback on a reply that need not be this model's."""

    reply: Annotated[ChatTurn, BeforeValidator(_text_as_reply)] | None = None
    complete: bool = True
    tools: Tools | None = None
    better: Annotated[ChatTurn, BeforeValidator(_text_as_reply)] | None = None
    rating: (
        Annotated[Literal[1, -1], BeforeValidator(lambda value: _RATINGS.get(str(value), value))] | None
    ) = None
    reward: Reward | None = None
    comment: Words | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.better and not (self.better.content.strip() or self.better.tool_calls):
            raise ValueError("better is empty")
        if not self.better and not (self.reply and (self.rating or self.comment or self.reward is not None)):
            raise ValueError("feedback needs `better`, or a `reply` with a rating, a reward or a comment")
        return self


class TaughtBody(LessonBody):
    """With `feedback`, the messages are what came before the reply."""

    messages: list[ChatTurn] | None = None  # type: ignore[assignment]
    feedback: JudgedBody | None = None

    def _check(self) -> None:
        if self.feedback is None:
            super()._check()
        elif not self.messages or self.question or self.answer or self.statement:
            raise ValueError("feedback goes with messages, and with nothing else")


class TeachBody(Body):
    lessons: Annotated[list[TaughtBody], Field(min_length=1)]
    wait: bool = False


class WaitBody(Body):
    """With no lessons, waits until the adapter has no work left."""

    lessons: list[Id] | None = None
    seconds: Annotated[float, Field(ge=0, le=3600)] = 30.0


class RollbackBody(Body):
    version: Id


class RetractBody(Body):
    lessons: Annotated[list[Id], Field(min_length=1)]


class ResetBody(Body):
    purge: bool = False


class RestoreBody(Body):
    path: Annotated[str, Field(pattern=r"^/[^\x00]*$")]


class CopyBody(Body):
    to: str


class SettingsBody(Body):
    """Only those that are given change. Null follows the config."""

    learn_from_turns: bool | None = None
    notes: bool | None = None

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("give learn_from_turns or notes")
        return self


class ExamplesBody(Body):
    examples: Annotated[list[LessonBody], Field(min_length=1, max_length=256)]


class UpdateBody(Body):
    learning_rate: Annotated[float, Field(ge=0)] | None = None


class LearningRateBody(Body):
    learning_rate: Annotated[float, Field(gt=0)]
