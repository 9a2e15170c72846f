"""A job of the inference actor is a generator, which the scheduler runs a unit at a time.

It yields None to let others run, a `Send` to send, an `Ask` to wait for another actor's answer, or a
`Decoding` to have its next token's logits computed with those of the other replies.
"""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, TypeVar

from afterturn.actors.inference.model.decoder import Decoding
from afterturn.actors.runtime.service import Send
from afterturn.schemas.wire import Message

T = TypeVar("T")


@dataclass(frozen=True)
class Ask:
    to: str
    message: Message


Work = Generator[Send | Ask | Decoding | None, Any, T]
