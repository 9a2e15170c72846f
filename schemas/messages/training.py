"""Training a candidate.

    Begin   coach → checkpoint → (Restore) optimizer → (AdapterUpdated) inference → Stepped
    Step    coach → inference → (Activations) kernel → (Gradients) optimizer
                  → (AdapterUpdated) inference → Stepped
    Commit  coach → optimizer → (Snapshot) checkpoint → Changed

A method with no LoRA sites has no work for the kernel, so its Gradients come from inference.

A candidate is named by its attempt. Messages of an attempt that has ended, or that an actor lost in a
restart, are refused, and so are those of any revision but the newest.
"""

from typing import Literal

from afterturn.schemas.base import Array, Record
from afterturn.schemas.config import OptimizerConfig
from afterturn.schemas.lessons import Cue, Example
from afterturn.schemas.lora import LoraSpec, Slot
from afterturn.schemas.versions import BlockState, Card, Role, VersionCause
from afterturn.schemas.wire import Message

CheckpointName = Literal["best", "last"]


class Score(Record):
    """How an example fares under teacher forcing."""

    loss: float
    # The loss of its least likely token.
    worst: float
    # Every answer token is the argmax, so greedy decoding gives the answer.
    right: bool
    # The mean KL from its teacher, when it is only scored.
    divergence: float = 0.0


class Update(Record):
    """How one update departs from the config."""

    learning_rate: float | None = None
    head_learning_rate: float | None = None
    optimizer: OptimizerConfig | None = None


class Begin(Message):
    """Coach → checkpoint: start a candidate from a stored block, a run's checkpoint, or zero."""

    attempt: int
    # The inference replica that runs the training passes.
    trainer: str
    adapter: str
    spec: LoraSpec
    block: str | None = None
    seed: int = 0
    checkpoint: CheckpointName | None = None


class Restore(Message):
    """Checkpoint → optimizer, or inference → optimizer with the first values of the spec's extras."""

    begin: Begin
    state: BlockState | None
    extras: Array | None = None


class FrozenAdapter(Record):
    """The stored block that stays on, and frozen, under what is trained or scored."""

    adapter: str
    origin: str | None = None


class Step(Message):
    """Coach → inference. It is the credit for one step: the next is granted after `Stepped`.

    The loss is the weighted mean over the answers' tokens, plus that over the anchors' tokens.
    """

    # The attempt fills in these three.
    attempt: int = 0
    revision: int = 0
    frozen_adapter: FrozenAdapter = FrozenAdapter(adapter="")
    examples: list[Example]
    # Adds noise to the frozen layers' output, which stands in for other prompts.
    jitter: bool = False
    # The softmax runs only over tokens that the base or a teacher finds likely. So do the scores.
    shortlist: bool = False
    # The shortlist has these texts' tokens too. What other steps raise can only be held down if it is there.
    shortlisted: list[str] = []
    # It waits for all other work, and takes no share of the replies' time.
    idle: bool = False
    # If every answer token is the argmax with a loss under this, inference answers at once.
    good_enough: float | None = None
    # In a run of several tasks, the tasks' means are added up in proportion to their weights.
    task: str = ""
    weight: float = 1.0
    # For dropout, so that a resumed run draws what an unbroken one would. With none, the revision.
    seed: int | None = None
    # None only adds the gradient to those that wait for the next update.
    update: Update | None = Update()


class Apply(Message):
    """Coach → optimizer: update with the gradients that have been added up. Answered with `Stepped`."""

    attempt: int
    revision: int
    update: Update


class End(Message):
    """Coach → optimizer and inference: the candidate is no longer needed."""

    attempt: int


class Stepped(Message):
    """Inference → coach. Each actor on the way adds its part. Scores are from before the update."""

    revision: int = 0
    loss: float = 0.0
    scores: list[Score] = []
    # Answer tokens. Gradients are added up in proportion to them.
    tokens: int = 0
    task: str = ""
    weight: float = 1.0
    # The tokens for which no cache had the frozen layers' output.
    fresh_tokens: int = 0
    # The most that MLX has held on a GPU, which a process's resident size leaves out.
    device_bytes: int = 0
    gradient_norm: float = 0.0
    # The loss or a gradient was not finite, so weights and moments are as they were.
    skipped: bool = False
    seconds: dict[str, float] = {}


class Activations(Message):
    """Inference → kernel: `x` and `g` for each site, and the weights that made them."""

    attempt: int
    revision: int
    spec: LoraSpec
    slot: Slot
    inputs: list[Array]
    output_gradients: list[Array]
    # The gradient of the spec's extras, which the kernel passes on. None is zero.
    extras: Array | None = None
    update: Update | None
    progress: Stepped


class Gradients(Message):
    """Kernel → optimizer: `dA` and `dB` of all sites, laid out as the weights are."""

    attempt: int
    revision: int
    values: Array
    update: Update | None
    progress: Stepped


class AdapterUpdated(Message):
    """Optimizer → inference: the candidate's next revision is in this slot."""

    attempt: int
    spec: LoraSpec
    slot: Slot
    progress: Stepped
    # A gradient that is only added up leaves the weights, and their slot, as they were.
    same_weights: bool = False


class Release(Message):
    """Inference → optimizer: the slot has been copied."""

    slot: Slot
    reader: str


class Verify(Message):
    """Coach → inference: score examples under the candidate, and try the gate as it would then be."""

    attempt: int
    revision: int
    frozen_adapter: FrozenAdapter
    version: int = 0
    examples: list[Example]
    cues: list[Cue] = []
    # Lessons that the candidate supersedes.
    without: list[int] = []
    # How many of the nearest old lessons must still be found by their own questions.
    recheck: int = 0


class Verdict(Message):
    """Inference → coach."""

    scores: list[Score]
    # Lessons that none of their own questions lead to, and where the first one leads.
    misrouted: dict[int, int | None] = {}
    # The same for a wording that is no key.
    missed: dict[int, int | None] = {}
    card: Card | None = None


class Sweep(Message):
    """Coach → inference: score examples under a served block. Answered with `Verdict`."""

    frozen_adapter: FrozenAdapter
    block: str
    examples: list[Example]


class Commit(Message):
    """Coach → optimizer: make the candidate a version."""

    attempt: int
    revision: int
    adapter: str
    # The version that the candidate was verified against. If the adapter has moved on, it is refused.
    base: int
    cause: VersionCause
    # The block that the candidate takes the place of.
    replaces: str | None
    # Whether it began from that block's weights.
    continues: bool
    always: bool
    # A habit that continues needs only those that are new to it.
    lessons: list[int]
    learned: list[int]
    # Old lesson → the new one that supersedes it.
    supersedes: dict[int, int]
    card: Card | None = None
    # It takes the place of these lessons' blocks of the same role only.
    role: Role = "exact"
    job: str | None = None


class CommitStudy(Message):
    """Coach → optimizer: make the candidate a lesson's studied block. Other commits may have come between."""

    attempt: int
    revision: int
    adapter: str
    lesson: int
    # The origin that it was trained on. Under another, or if the lesson is no longer served, it is refused.
    origin: str | None
    # What it was trained on, kept with the block for export's consolidation.
    examples: list[Example]


class CommitOrigin(Message):
    """Coach → optimizer: make the candidate the adapter's origin."""

    attempt: int
    revision: int
    adapter: str


class Snapshot(Message):
    """Optimizer → checkpoint."""

    commit: Commit | CommitStudy | CommitOrigin
    state: BlockState
    steps_taken: int
