"""A run on data sets, and its classifiers. Its candidate and steps are those of `messages.training`.

Survey, Measure, OpenRun, Assess, Classify   launcher → inference
Initialize      launcher → inference → (Restore) optimizer → (AdapterUpdated) inference → Stepped
SaveCheckpoint  launcher → optimizer → (CheckpointState) checkpoint → Changed
ListCheckpoints launcher → checkpoint
"""

from typing import Annotated, Literal

from pydantic import Field

from afterturn.schemas.base import Record
from afterturn.schemas.lessons import Example, Turn
from afterturn.schemas.lora import Head, LoraSpec
from afterturn.schemas.messages.training import Begin, CheckpointName
from afterturn.schemas.runs import MethodConfig, Precision, TeacherConfig
from afterturn.schemas.versions import BlockState
from afterturn.schemas.wire import Message

Samples = Annotated[list[Example], Field(min_length=1)]


class Setup(Record):
    """All that the inference actor needs to know of a run."""

    method: MethodConfig = MethodConfig()
    heads: list[Head] = []
    precision: Precision = "auto"
    checkpointing: bool = False
    cache_megabytes: int = 0
    label_smoothing: float = 0.0
    teacher: TeacherConfig | None = None
    seed: int = 0


class Sizes(Record):
    depth: int
    width: int
    vocabulary: int
    # Weights in one layer, on average, and the bytes of the whole model as it is held.
    layer_parameters: int
    bytes: int


class Survey(Message):
    """What would this run train, and what does the model cost? Nothing is changed."""

    setup: Setup


class Surveyed(Message):
    spec: LoraSpec
    model: Sizes
    teacher: Sizes | None
    device: Literal["cpu", "gpu"]
    precision: Precision
    # The bytes of the model's copy in that precision, if it needs one.
    cast_bytes: int
    # Whether a layer's output is all that the next needs, as caching and checkpointing require.
    separable: bool
    context: int
    # The most tokens in one pass. A batch takes as many passes as it needs.
    pass_tokens: int
    # Measured: what one layer keeps for its backward pass, for each token and each pair of tokens.
    token_bytes: float
    pair_bytes: float
    flops_per_second: float


class Measure(Message):
    """Count tokens, and cut the samples that have too many. Answered with `Measured`."""

    samples: Samples
    max_tokens: int


class Measured(Message):
    tokens: list[int]
    answer_tokens: list[int]
    cut: dict[int, Example]


class OpenRun(Message):
    """Comes before the candidate begins. `End` closes it."""

    attempt: int
    setup: Setup


class Initialize(Message):
    """Begin a candidate from the model's own values. The samples set each head's scale and prior."""

    begin: Begin
    samples: list[Example]


class Assess(Message):
    """Score one task's samples under the candidate. Answered with `Assessed`."""

    attempt: int
    revision: int
    samples: Samples
    # So many are also run alone and uncached, against the clock.
    timed: int = 0


class Assessed(Message):
    """Sums over answer tokens, or over a head's samples."""

    loss: float = 0.0
    count: int = 0
    right: int = 0
    # KL(teacher ‖ student) at temperature 1.
    divergence: float = 0.0
    probabilities: list[list[float]] = []
    seconds: list[float] = []
    fresh_tokens: int = 0


class SaveCheckpoint(Message):
    """`notes` is the run's own record of where it stands, and is stored with the weights."""

    attempt: int
    revision: int
    adapter: str
    names: list[CheckpointName]
    notes: str
    # The first of a new run, which drops those of the run before.
    first: bool = False


class CheckpointState(Message):
    save: SaveCheckpoint
    state: BlockState


class ListCheckpoints(Message):
    adapter: str


class Checkpoints(Message):
    notes: dict[CheckpointName, str]


class Classify(Message):
    """Each conversation ends with the message to label. With no `head`, the version must have just one."""

    adapter: str
    version: int
    head: str | None
    conversations: list[list[Turn]]


class Classified(Message):
    head: Head
    probabilities: list[list[float]]
