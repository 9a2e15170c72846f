"""Answering.

Inference pulls what a request needs and it lacks, which is also how it recovers from a restart:

    FetchGate   inference → checkpoint → GateContents
    FetchBlock  inference → checkpoint → (Publish) optimizer → BlockPublished
"""

from typing import Literal

import orjson

from afterturn.schemas.base import Array, Record
from afterturn.schemas.config import GateMode
from afterturn.schemas.lessons import ChatTurn as ChatTurn
from afterturn.schemas.lessons import Cue, Turn
from afterturn.schemas.lessons import ToolCall as ToolCall
from afterturn.schemas.lessons import Tools as Tools
from afterturn.schemas.lora import LoraSpec, Site, Slot
from afterturn.schemas.recall import Recall, Recalled
from afterturn.schemas.versions import Card
from afterturn.schemas.wire import Message

FinishReason = Literal["stop", "length", "tool_calls"]


class Sampling(Record):
    max_tokens: int | None = None
    temperature: float = 0.0
    top_p: float = 1.0
    # 0 keeps every token.
    top_k: int = 0
    min_p: float = 0.0
    seed: int | None = None
    stop: list[str] = []
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    logit_bias: dict[int, float] = {}
    # Both count the reply's own tokens, so that a summary may still quote its source.
    repetition_penalty: float = 1.0
    no_repeat_ngram: int = 0


class Logprob(Record):
    data: bytes
    logprob: float
    alternatives: list["Logprob"] = []


class Generate(Message):
    """Launcher → inference. Answered with `Started`, any number of `Text`, and `Finished`."""

    adapter: str
    # 0 is the base model.
    version: int
    messages: list[ChatTurn]
    sampling: Sampling = Sampling()
    # JSON text of a schema that the reply must match.
    json_schema: str | None = None
    tools: Tools | None = None
    # JSON text of variables for the chat template.
    template_options: str | None = None
    # Continue the one message as plain text, with no chat template and no recall.
    raw: bool = False
    # Report each token's log-probability, with this many alternatives.
    logprobs: int | None = None
    # "always" forces the gate open, for the nearest lesson.
    gate: GateMode = "auto"
    # False answers from weights alone. The launcher puts the adapter's setting in place of None.
    notes: bool | None = None
    # False uses no lesson at all.
    recall: bool = True
    # Who asks, and the last message without its timestamp and name, if it has either.
    speaker: str | None = None
    asked: str | None = None
    # The newest lessons that the version lacks, and those of the version that they will supersede.
    pending: list[Cue] = []
    replaced: list[int] = []
    # More lessons are pending than these, so nothing can be said to be untold.
    unseen: bool = False
    # Answer with this candidate alone, on the replica that trains it.
    attempt: int | None = None

    @property
    def thinks(self) -> bool:
        return bool(orjson.loads(self.template_options or "{}").get("enable_thinking"))


class Started(Message):
    """With no weights `applied`, the base model answers, though it may have been given notes."""

    version: int
    applied: bool
    recalled: list[Recalled]
    prompt_tokens: int
    # The first lesson's exact block answers, with no habit.
    exact: bool = False
    # The reply is "You haven't told me that".
    untold: bool = False

    @property
    def lesson(self) -> int | None:
        return self.recalled[0]["lesson"] if self.recalled else None


class Text(Message):
    text: str
    # Thinking, which is no part of the answer.
    reasoning: str = ""
    logprobs: list[Logprob] = []


class Finished(Message):
    reason: FinishReason
    tokens: int
    cached_tokens: int
    reasoning_tokens: int = 0
    tool_calls: list[ToolCall] = []


class Write(Message):
    """Launcher → inference: text for afterturn's own use, written as one batch behind the replies."""

    prompts: list[list[Turn]]
    # Each prompt draws with the seed plus its index.
    sampling: Sampling
    # For each prompt, or for none: the start of its reply, which is part of the text.
    openings: list[str] = []
    # A reply ends once it has said these details.
    until: list[str] = []
    # These stored blocks are on, and the candidate of `attempt`. With neither, it is the base model.
    adapter: str = ""
    blocks: list[str] = []
    attempt: int | None = None
    primed: bool = False
    # It waits for training too.
    idle: bool = False


class Passage(Record):
    text: str
    # Otherwise `max_tokens` cut it short.
    ended: bool


class Written(Message):
    passages: list[Passage]


class Cancel(Message):
    """Launcher → inference: nobody waits for this request any more."""

    request: int


class Route(Message):
    """Launcher → inference: what would the gate do with this conversation? Answered with `Routed`."""

    adapter: str
    version: int
    messages: list[Turn]
    neighbours: int = 0


class Routed(Message):
    # The best lesson for the conversation. It is not looked for when neighbours are asked for.
    lesson: int | None
    # The nearest lessons and their cosines, whether or not the gate would open for them.
    nearest: list[tuple[int, float]]


class Explain(Message):
    """Launcher → inference: which lessons would this reply use, and how? Answered with `Explained`."""

    request: Generate


class Explained(Message):
    recall: Recall
    recalled: list[Recalled]
    # The reply would be "You haven't told me that".
    untold: bool


class Embed(Message):
    """Launcher → inference. Answered with `Embedded`."""

    texts: list[str]


class Embedded(Message):
    # A unit vector for each text.
    vectors: Array
    tokens: int


class Describe(Message):
    """Launcher → inference. Answered with `Description`."""


class Description(Message):
    # The LoRA that the config asks for, on this model.
    spec: LoraSpec
    # Every projection that a LoRA could adapt.
    sites: list[Site] = []
    has_primer: bool = False


class Erase(Message):
    """Launcher → inference: drop what is cached of an adapter, and all text, since some of it was erased."""

    adapter: str


class FetchGate(Message):
    adapter: str
    version: int
    # The version that inference holds.
    since: int = 0


class StoredCard(Record):
    # A row number for each cue.
    ids: list[int]
    card: Card


class GateContents(Message):
    """Checkpoint → inference: what differs from version `since`, which is 0 if the one asked for is gone."""

    adapter: str
    version: int
    since: int
    # The lessons whose blocks differ, and the blocks that they now have.
    changed: list[int]
    exact: dict[int, str]
    studied: dict[int, str]
    cards: list[StoredCard]
    habits: dict[str, str]
    always: str | None
    origin: str | None


class StoreVectors(Message):
    """Inference → checkpoint: cues that it had to embed again. Answered with `Done`."""

    stored: StoredCard


class FetchBlock(Message):
    reader: str
    adapter: str
    block: str


class Publish(Message):
    """Checkpoint → optimizer."""

    fetch: FetchBlock
    spec: LoraSpec
    weights: Array


class BlockPublished(Message):
    """Optimizer → inference."""

    block: str
    spec: LoraSpec
    slot: Slot
