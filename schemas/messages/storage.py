"""Lessons and versions. Every request goes from the launcher to the checkpoint actor."""

from afterturn.schemas.lessons import Draft, Lesson, LessonStatus
from afterturn.schemas.versions import AdapterInfo, BlockState, Entry, Origin, Version
from afterturn.schemas.wire import Message


class Changed(Message):
    """The answer to every request that writes: the adapter as it now is, and the lessons concerned."""

    adapter: AdapterInfo
    lessons: list[Lesson] = []
    # The lessons are those that were taught, whether new or not.
    recorded: bool = False


class RecordLessons(Message):
    """All are durable before the answer, or none. A lesson that is already there is not added again."""

    adapter: str
    drafts: list[Draft]


class Mark(Message):
    """Fail or supersede pending lessons, or return learned ones that slipped to `pending`."""

    adapter: str
    lessons: list[int]
    status: LessonStatus
    error: str | None = None
    superseded_by: int | None = None


class Forget(Message):
    adapter: str
    lesson: int
    purge: bool = False


class Rollback(Message):
    """With no version, undo the last change. `base` makes a repeat of the request harmless."""

    adapter: str
    version: int | None
    base: int


class Reset(Message):
    adapter: str
    purge: bool = False


class Configure(Message):
    adapter: str
    learn_from_turns: bool | None


class Import(Message):
    """Make these weights the adapter's origin."""

    adapter: str
    state: BlockState


class CopyAdapter(Message):
    source: str
    adapter: str


class DeleteAdapter(Message):
    adapter: str


class Recover(Message):
    """Check the served version's files, once or `again`, and fall back to what is sound if need be."""

    adapter: str
    again: bool = False


class ListLessons(Message):
    """Oldest first. Each filter that is given must hold."""

    adapter: str
    ids: list[int] | None = None
    statuses: list[LessonStatus] | None = None
    topic: str | None = None
    limit: int | None = None
    # Lessons of a small batch come first, so that a long file does not hold up a conversation.
    urgent_first: bool = False


class Lessons(Message):
    lessons: list[Lesson]


class ListVersions(Message):
    adapter: str


class Versions(Message):
    versions: list[Version]


class ListEntries(Message):
    """Blocks of the served version, oldest first. Each filter that is given must hold."""

    adapter: str
    holding: int | None = None
    stale: bool | None = None
    always: bool | None = None
    # Shaped by more than one lesson, or by fewer than so many.
    shared: bool | None = None
    fewer_than: int | None = None
    shape: str | None = None


class Entries(Message):
    version: int
    entries: list[Entry]
    origin: Origin | None = None


class ListAdapters(Message):
    pass


class Adapters(Message):
    adapters: list[AdapterInfo]
