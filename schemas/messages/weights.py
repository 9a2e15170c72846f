"""Taking weights out of a pipeline, and measuring them as another runtime would run them.

ReadBlock      launcher → checkpoint → Weights
ReadCandidate  launcher → inference → Weights
Probe          launcher → inference → Probed
Merge          launcher → a child process, which has a model of its own → Merged
"""

from afterturn.schemas.base import Array, Record
from afterturn.schemas.config import Config
from afterturn.schemas.export import MergedType
from afterturn.schemas.lessons import Example
from afterturn.schemas.lora import LoraSpec
from afterturn.schemas.wire import Message


class ReadBlock(Message):
    adapter: str
    block: str


class ReadCandidate(Message):
    attempt: int
    revision: int


class Weights(Message):
    spec: LoraSpec
    values: Array


class Exam(Record):
    """Examples whose answers should be given exactly, and questions to answer freely."""

    examples: list[Example]
    questions: list[str]


class Probe(Message):
    """The weights are always on, at every position. With none, it is the base model's turn."""

    exam: Exam
    weights: Weights | None = None


class Probed(Message):
    # For each example: greedy decoding gives its answer and then stops.
    right: list[bool]
    # For each question: the start of the greedy reply, and the log-probabilities of its first token.
    replies: list[str]
    first_log_probs: Array


class Merge(Message):
    """Write the model in `source` with the weights added to `target`, and examine what was written."""

    source: str
    target: str
    # A LoRA, the whole weights of a full fine-tuning, or both.
    parts: list[Weights]
    # The checkpoint's name for each weight that they change.
    stored_as: dict[str, str]
    dtype: MergedType
    exam: Exam
    config: Config


class Merged(Message):
    # How much of the intended change is in the written weights: 1 is all, and 0 is none.
    survived: float
    probed: Probed
