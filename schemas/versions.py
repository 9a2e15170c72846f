"""Stored records: a version is a list of immutable blocks."""

from collections.abc import Iterator
from typing import Literal

from afterturn.schemas.base import Array, Record
from afterturn.schemas.lessons import Cue, Lesson
from afterturn.schemas.lora import LoraSpec

FORMAT = 2

VersionCause = Literal[
    "learn",
    "study",
    "repair",
    "rebuild",
    "train",
    "import",
    "forget",
    "retract",
    "rollback",
    "undo",
    "reset",
    "recovery",
    "restore",
    "relearn",
    "copy",
]

# An exact block recites a lesson, a studied one uses it, and a habit is shared by one job's feedback.
Role = Literal["exact", "study", "habit"]


class ModelIdentity(Record):
    """The fingerprint decides; the name is for people, and survives a moved folder."""

    name: str
    fingerprint: str


class Card(Record):
    """All that the gate needs of a block. `vectors` has a row for each key of each cue, in order."""

    cues: list[Cue]
    encoder: str
    vectors: Array

    def each(self) -> Iterator[tuple[Cue, Array]]:
        start = 0
        for cue in self.cues:
            yield cue, self.vectors[start : start + len(cue.keys)]
            start += len(cue.keys)


class BlockState(Record):
    """A LoRA with its optimizer state."""

    spec: LoraSpec
    weights: Array
    first_moment: Array
    second_moment: Array
    steps: int


class Entry(Record):
    """A block's place in a version. The block is named by the SHA-256 of its file."""

    block: str
    # The lessons that the gate may route here.
    lessons: list[int]
    # Every lesson that ever shaped these weights.
    trained: list[int]
    # Which `LoraSpec` it has: only a block of the configured shape takes more lessons.
    shape: str
    parameters: int
    # It was shaped by a lesson that is now forgotten, or on another origin, and waits for a rebuild.
    stale: bool = False
    # It answers whenever the gate opens for no other block. A version has at most one such.
    always: bool = False
    role: Role = "exact"
    # For a habit.
    job: str | None = None


class Origin(Record):
    """An always-on block from an import or a training run. Every lesson is learned on top of it."""

    block: str
    shape: str
    parameters: int


class Version(Record):
    version: int
    created: float
    cause: VersionCause
    lessons: int
    steps: int
    # The lessons that this version added or forgot, or the version that it restored.
    changed: list[int] = []
    restored: int | None = None
    undo_to: int | None = None
    batch: int | None = None
    damaged: bool = False


class Purged(Record):
    """What a purge took with it, and what it left."""

    # They held the lesson, and can no longer be rolled back to.
    deleted_versions: list[int]
    # Other lessons that quote the same sentence.
    still_held_by: list[Lesson]


class AdapterInfo(Record):
    name: str
    version: int = 0
    # None follows the config.
    learn_from_turns: bool | None = None
    notes: bool | None = None
    lessons: dict[str, int] = {}
    # Learned statements whose study is still to come.
    unstudied: int = 0
    steps: int = 0
    stale_blocks: int = 0
    shared_blocks: int = 0
    parameters: int = 0
    origin: Origin | None = None
