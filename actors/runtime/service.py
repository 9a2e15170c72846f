"""An actor's logic: a plain class that takes messages and gives messages, with no socket and no Ray."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from afterturn.schemas.errors import AfterturnError, InvalidInput
from afterturn.schemas.messages.control import Failure, Peer
from afterturn.schemas.wire import Message, Ticket


@dataclass(frozen=True)
class Send:
    to: str
    message: Message
    ticket: Ticket | None = None


class Service:
    # Set to have the loop end the process once it is idle. Ray then starts a fresh one, and the launcher
    # repeats the requests that this one had not passed on, so what precedes it must be harmless to repeat.
    wants_restart = False

    def handle(self, message: Message, ticket: Ticket | None) -> Iterable[Send]:
        raise InvalidInput(f"{type(self).__name__} takes no {type(message).__name__}")

    def meet(self, peers: dict[str, Peer], reborn: set[str]) -> Iterable[Send]:
        """Called with each new directory. `reborn` names the peers that have lost their state."""
        return ()

    def has_work(self) -> bool:
        return False

    def work(self) -> Iterable[Send]:
        """One short unit of the work that `handle` put aside."""
        return ()

    def report(self) -> dict[str, Any]:
        """What `status` shows of this actor."""
        return {}


def reply(ticket: Ticket | None, message: Message) -> Send:
    """With no ticket nobody waits, and the loop drops it."""
    return Send(ticket.reply_to if ticket else "", message, ticket)


def failure(error: Exception) -> Failure:
    if isinstance(error, AfterturnError):
        return Failure(code=error.code, message=str(error))
    return Failure(code=AfterturnError.code, message=f"{type(error).__name__}: {error}")
