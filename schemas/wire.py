"""The codec: one msgpack frame, then one zero-copy frame for each array. Nothing is pickled."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import msgpack
import numpy as np

from afterturn.schemas.base import Record

_ARRAY = 1
_NUMERIC_KINDS = "biuf"


class Message(Record):
    """Defining a subclass makes it known to the decoder."""

    kinds: ClassVar[dict[str, type["Message"]]] = {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        Message.kinds[cls.__name__] = cls


@dataclass(frozen=True)
class Ticket:
    """Travels with a request from actor to actor, so that the last one can answer whoever asked."""

    id: int
    reply_to: str
    deadline: float

    @property
    def expired(self) -> bool:
        return time.time() > self.deadline

    def renewed(self, seconds: float) -> "Ticket":
        return Ticket(self.id, self.reply_to, time.time() + seconds)


class MalformedMessage(ValueError):
    pass


def encode(message: Message, ticket: Ticket | None = None) -> list[Any]:
    buffers: list[Any] = []

    def detach(value: object) -> msgpack.ExtType:
        if not isinstance(value, np.ndarray) or value.dtype.kind not in _NUMERIC_KINDS:
            raise TypeError(f"cannot send a {type(value).__name__} in {type(message).__name__}")
        buffers.append(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
        return msgpack.ExtType(_ARRAY, msgpack.packb([len(buffers), value.dtype.str, value.shape]))

    stub = ticket and [ticket.id, ticket.reply_to, ticket.deadline]
    header = msgpack.packb([type(message).__name__, stub, message.model_dump()], default=detach)
    return [header, *buffers]


def decode(frames: Sequence[Any]) -> tuple[Message, Ticket | None]:
    """Arrays in the result are read-only views of the frames."""

    def attach(code: int, data: bytes) -> object:
        index, dtype_name, shape = msgpack.unpackb(data)
        dtype = np.dtype(str(dtype_name))
        if code != _ARRAY or index < 1 or dtype.kind not in _NUMERIC_KINDS:
            raise ValueError("not a numeric array")
        return np.frombuffer(memoryview(frames[index]).toreadonly(), dtype).reshape(shape)

    try:
        kind, stub, body = msgpack.unpackb(memoryview(frames[0]), ext_hook=attach, strict_map_key=False)
        ticket = None if stub is None else Ticket(int(stub[0]), str(stub[1]), float(stub[2]))
        return Message.kinds[kind].model_validate(body), ticket
    except Exception as error:  # arbitrary bytes fail in many ways, and none may reach the loop
        raise MalformedMessage(f"{type(error).__name__}: {error}") from error
