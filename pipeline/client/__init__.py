"""The Python client. It always speaks HTTP, so it is the same in any thread or process."""

from afterturn.pipeline.client.adapter import Adapter
from afterturn.pipeline.client.pipeline import Pipeline
from afterturn.pipeline.client.replies import Reply
from afterturn.pipeline.client.runs import Classification, RunEvent, RunResult
from afterturn.pipeline.client.teaching import LessonFailed
from afterturn.schemas.errors import (
    AfterturnError,
    Busy,
    Conflict,
    InvalidInput,
    NotFound,
    StorageError,
    Unavailable,
)
from afterturn.schemas.events import Event
from afterturn.schemas.lessons import Lesson
from afterturn.schemas.versions import Version

__all__ = [
    "Adapter",
    "AfterturnError",
    "Busy",
    "Classification",
    "Conflict",
    "Event",
    "InvalidInput",
    "Lesson",
    "LessonFailed",
    "NotFound",
    "Pipeline",
    "Reply",
    "RunEvent",
    "RunResult",
    "StorageError",
    "Unavailable",
    "Version",
]
