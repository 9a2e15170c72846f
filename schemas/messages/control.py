"""Finding one another, staying alive, and failing."""

from typing import Any

from afterturn.schemas.base import Record
from afterturn.schemas.wire import Message

LAUNCHER = "launcher"
INFERENCE = "inference"
KERNEL = "kernel"
OPTIMIZER = "optimizer"
CHECKPOINT = "checkpoint"


class Done(Message):
    """The answer to a request that has no result."""


class Working(Message):
    """Any actor → whoever asked: the request is under way, so its deadline starts anew."""


class Failure(Message):
    """Any actor → whoever asked."""

    code: str
    message: str


class Peer(Record):
    """One life of an actor. A restarted actor has a new address, so old messages never reach it."""

    name: str
    address: str
    pid: int
    # Peers on one Ray node share memory.
    node: str
    started: float


class Heartbeat(Message):
    """Actor → launcher: at birth, once it is ready or cannot start, and then every second."""

    peer: Peer
    ready: bool = False
    failure: Failure | None = None
    # The `Directory` that it has; the launcher uses an actor only once that is the newest.
    directory: int = 0
    report: dict[str, Any] = {}
    # Set in the last beat before a planned restart: the latest requests that this life has passed on.
    retires_after: list[int] | None = None


class Directory(Message):
    """Launcher → every actor, whenever one is born."""

    number: int
    peers: list[Peer]
