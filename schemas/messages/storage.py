"""Lessons and versions. Every request goes from the launcher to the checkpoint actor."""

from typing import Literal

from afterturn.schemas.lessons import Draft, Example, Lesson, LessonKind, LessonStatus
from afterturn.schemas.versions import AdapterInfo, BlockState, Entry, Origin, Purged, Role, Version
from afterturn.schemas.wire import Message


class Changed(Message):
    """The answer to every request that writes: the adapter as it now is, and the lessons concerned."""

    adapter: AdapterInfo
    lessons: list[Lesson] = []
    # The lessons are those that were taught, whether new or not.
    recorded: bool = False
    # They have just been studied, which leaves their status as it was.
    studied: bool = False
    purged: Purged | None = None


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


class Refine(Message):
    """The first draft takes a pending lesson's place, and the rest join its batch. With none it is dropped.

    A lesson that is no longer pending is left alone.
    """

    adapter: str
    lesson: int
    drafts: list[Draft]


class GiveUpStudy(Message):
    """Its study did not pass, so it keeps its note and is not `unstudied`. With none, all get a new try."""

    adapter: str
    lesson: int | None


class ListStudied(Message):
    adapter: str
    lessons: list[int]


class Studied(Message):
    """What each served studied block was trained on."""

    examples: dict[int, list[Example]]


class Retract(Message):
    """Take pending or learned lessons back, as a version that an undo restores them from."""

    adapter: str
    lessons: list[int]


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
    """Only the settings that are named change. None follows the config."""

    adapter: str
    settings: dict[Literal["learn_from_turns", "notes"], bool | None]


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
    """Carry on without the served blocks that are missing, or were found damaged when they were read."""

    adapter: str


class Audit(Message):
    """Check a few more of the served blocks, and recover if need be."""

    adapter: str


class Audited(Changed):
    done: bool


class Freeze(Message):
    """Keep the home as it now is in a folder, to be read for a backup."""


class Frozen(Message):
    folder: str


class Thaw(Message):
    """Remove the frozen folder of this name. It has no answer."""

    name: str


class RestoreBackup(Message):
    path: str


class ListLessons(Message):
    """Oldest first. Each filter that is given must hold."""

    adapter: str
    ids: list[int] | None = None
    statuses: list[LessonStatus] | None = None
    lesson_kinds: list[LessonKind] | None = None
    topic: str | None = None
    superseded_by: list[int] | None = None
    # Those that `Refine` added to one of these.
    part_of: list[int] | None = None
    # The job whose habit serves them.
    habit: str | None = None
    limit: int | None = None
    # Lessons of a small batch come first, so that a long file does not hold up a conversation.
    urgent_first: bool = False
    newest_first: bool = False
    # A seed that shuffles them before `limit` applies.
    sample: int | None = None
    # Only those that `AdapterInfo.unstudied` counts.
    unstudied: bool = False
    # Words that its text holds, and the id that the page starts after.
    search: str | None = None
    after: int | None = None


class Lessons(Message):
    lessons: list[Lesson]


class ListVersions(Message):
    adapter: str


class Versions(Message):
    versions: list[Version]


class ListEntries(Message):
    """Served blocks, oldest first; of stale ones, shared first. Each filter that is given must hold."""

    adapter: str
    holding: int | None = None
    stale: bool | None = None
    always: bool | None = None
    # Shaped by more than one lesson, or by fewer than so many.
    shared: bool | None = None
    fewer_than: int | None = None
    shape: str | None = None
    role: Role | None = "exact"
    job: str | None = None
    limit: int | None = None
    # Leave `lessons` and `trained` empty, since a habit may have thousands.
    brief: bool = False


class Entries(Message):
    version: int
    entries: list[Entry]
    origin: Origin | None = None


class ListAdapters(Message):
    pass


class Adapters(Message):
    adapters: list[AdapterInfo]
