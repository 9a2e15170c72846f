"""Jobs, and how each job's habit fares."""

import hashlib
from collections.abc import Sequence

from afterturn.schemas.base import Record
from afterturn.schemas.lessons import Turn


def system_of(messages: Sequence[Turn]) -> list[Turn]:
    """The system prompt. System turns later in a conversation are no part of it."""
    count = next((index for index, turn in enumerate(messages) if turn.role != "system"), len(messages))
    return [Turn(role="system", content=turn.content) for turn in messages[:count]]


def job_of(messages: Sequence[Turn]) -> str:
    """A job is an adapter's work under one system prompt, however its white space is laid out."""
    words = " ".join(word for turn in system_of(messages) for word in turn.content.split())
    return hashlib.sha256(words.encode()).hexdigest()[:12] if words else "default"


class Habit(Record):
    """How a job's replies were judged, each before it was trained on."""

    job: str
    # The start of its system prompt.
    system: str
    # Of the newest replies that were judged: how many they are, how many were right, and which.
    judged: int
    right: int
    outcomes: list[bool]
    # The share that was right among the last 32 of them.
    share: float
