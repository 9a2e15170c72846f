"""What recall finds for a message, and how a lesson is put into a conversation as a note."""

from collections.abc import Sequence
from typing import Annotated, Literal, TypeVar

from pydantic import AliasChoices, Field
from typing_extensions import TypedDict

from afterturn.schemas.base import Record
from afterturn.schemas.lessons import Cue, Draft, Lesson, Turn

MOST_RECALLED = 4
ACKNOWLEDGEMENT = "Noted."

T = TypeVar("T", bound=Turn)

# A lesson that a reply used.
Recalled = TypedDict("Recalled", {"lesson": int, "from": Literal["weights", "note"]})


class Match(Record):
    id: int
    # From 0 to 1: how likely it is that the message needs this lesson.
    score: float


class Recall(Record):
    # Best first.
    lessons: list[Match] = []
    # The nearest lessons that are not needed.
    passed_over: list[Match] = []
    # The message is one plain question, and each of the lessons is an answer to it.
    direct: bool = False
    # It is several plain questions, and each of the lessons answers one.
    several: bool = False
    # It is a question for yes or no about the first lesson, and that lesson's answer, where it is clear.
    check: bool = False
    verdict: Literal["yes", "no"] | None = None
    # It asks what is known of the user, and the lessons are the main facts.
    profile: bool = False
    # It asks about the user's own affairs, and no lesson answers it.
    untold: bool = False
    # It asks about them, and more likely than not the lessons do not answer it.
    doubtful: bool = False

    @property
    def best(self) -> int | None:
        return self.lessons[0].id if self.lessons else None


class Found(Lesson):
    """A lesson as recall sees it, for one message."""

    text: str
    score: float
    used_from: Annotated[
        Literal["weights", "note"] | None,
        Field(validation_alias=AliasChoices("used_from", "from"), serialization_alias="from"),
    ] = None


class Recollection(Record):
    """What a reply would use, best first, and the nearest lessons that it would not."""

    lessons: list[Found]
    passed_over: list[Found]
    # The reply would be "You haven't told me that".
    untold: bool


def asked(messages: Sequence[Turn]) -> str:
    return next((turn.content for turn in reversed(messages) if turn.role == "user"), "")


def note_of(lesson: Cue | Draft) -> str:
    if lesson.statement:
        return lesson.statement
    if isinstance(lesson, Cue):
        return " ".join([*lesson.questions[:1], lesson.answer])
    if lesson.messages:
        said = {
            role: [turn.content for turn in lesson.messages if turn.role == role]
            for role in ("user", "assistant")
        }
        return " ".join([*said["user"][:1], *said["assistant"]])
    return f"{lesson.question} {lesson.answer}"


def with_notes(messages: Sequence[T], notes: Sequence[str]) -> list[T | Turn]:
    """The notes, best first, become one exchange just before the last user message.

    So the system prompt stays as it is, and the KV cache of the conversation so far stays valid.
    """
    if not notes:
        return list(messages)
    users = [index for index, turn in enumerate(messages) if turn.role == "user"]
    place = users[-1] if users else len(messages)
    told = [Turn(role="user", content="\n".join(notes)), Turn(role="assistant", content=ACKNOWLEDGEMENT)]
    return [*messages[:place], *told, *messages[place:]]
