"""From what a user says of a reply to the lesson that is recorded."""

import hashlib
from collections.abc import Sequence
from typing import TypeVar

import orjson

from afterturn.schemas.config import LimitsConfig
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.habits import job_of
from afterturn.schemas.lessons import ChatTurn, Draft, Feedback, Tools, Turn

T = TypeVar("T", bound=Turn)

# Of a long conversation, a lesson keeps the system prompt and the newest turns up to this many characters.
_CONTEXT_CHARACTERS = 2000


def feedback_draft(
    prompt: Sequence[Turn], feedback: Feedback, max_characters: int, live: bool = True
) -> Draft:
    """Feedback is `live` if the reply was this adapter's, and so says how well its habit works."""
    turns = recent_turns(prompt)
    if not any(turn.role != "system" for turn in turns):
        raise InvalidInput("feedback needs the messages that came before the reply")
    replies = [each for each in (feedback.reply, feedback.better) if each]
    if (size := sum(map(size_of, (*turns, *replies))) + len(feedback.comment or "")) > max_characters:
        raise InvalidInput(
            f"the feedback and its messages have {size} characters and the limit is {max_characters}: "
            "raise limits.lesson_characters"
        )
    about = {"job": job_of(turns), "right": _was_right(feedback) if live else None}
    # A prompt has one best reply, and a reply one judgement, so the newest supersedes the others.
    judged = [] if feedback.better else [feedback.reply_id or feedback.reply]
    subject = orjson.dumps([turns, judged, feedback.tools], default=dict)
    return Draft(
        kind="example",
        form="dialogue",
        source="turn" if live else "teach",
        messages=turns,
        feedback=feedback.model_copy(update=about),
        topic=f"feedback {hashlib.sha256(subject).hexdigest()[:24]}",
    )


def remark_draft(messages: Sequence[ChatTurn], tools: Tools | None = None) -> Draft | None:
    """For a conversation whose last message comments on the reply before it."""
    answered = max((index for index, turn in enumerate(messages) if turn.role == "assistant"), default=0)
    feedback = Feedback(reply=messages[answered], comment=messages[-1].content, tools=tools)
    try:
        return feedback_draft(messages[:answered], feedback, LimitsConfig().lesson_characters)
    except InvalidInput:  # nobody asked for this to be learned, so it is no error
        return None


def _was_right(feedback: Feedback) -> bool:
    if feedback.better and feedback.reply:
        return feedback.better.says_the_same_as(feedback.reply)
    return (feedback.score or 0) > 0


def recent_turns(prompt: Sequence[T]) -> list[T]:
    """It is cut only before a user's message, so that a tool's result stays with its call."""
    first = next((index for index, turn in enumerate(prompt) if turn.role != "system"), len(prompt))
    start, size = len(prompt), 0
    for index in reversed(range(first, len(prompt))):
        size += size_of(prompt[index])
        if size > _CONTEXT_CHARACTERS and start < len(prompt):
            break
        if prompt[index].role == "user" or index == first:
            start = index
    return [*prompt[:first], *prompt[start:]]


def size_of(turn: Turn) -> int:
    calls = turn.tool_calls if isinstance(turn, ChatTurn) else []
    return len(turn.content) + sum(len(call.arguments) for call in calls)
