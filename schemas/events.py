"""What a pipeline tells its subscribers."""

from afterturn.schemas.base import Record
from afterturn.schemas.lessons import Lesson


class Event(Record):
    """`type` is `version_served`, `lesson_studied`, or `lesson_` and the lesson's new status.

    More may be added.
    """

    type: str
    adapter: str
    version: int
    lesson: Lesson | None = None
