"""Training that an app drives itself, a step at a time, through the same actors."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from afterturn.pipeline.link.ledger import Ledger
from afterturn.pipeline.link.link import Link
from afterturn.pipeline.link.metrics import Metrics
from afterturn.pipeline.training.attempt import Attempt
from afterturn.schemas.api import LessonBody
from afterturn.schemas.errors import Conflict, InvalidInput, NotFound, Unavailable
from afterturn.schemas.lessons import Example, Turn
from afterturn.schemas.lora import LoraSpec
from afterturn.schemas.messages.training import FrozenAdapter

# Each holds a candidate in two actors. An app that dies cannot close its own, so the idlest gives way.
MAX_TRAINERS = 16


class Trainers:
    def __init__(self, link: Link, ledger: Ledger, metrics: Metrics, spec: LoraSpec) -> None:
        self._link = link
        self._ledger = ledger
        self._metrics = metrics
        self._spec = spec.model_copy(update={"reach": "all"})
        self._open: dict[int, tuple[Attempt, asyncio.Lock]] = {}
        self._ids = itertools.count(1)

    async def open(self, adapter: str) -> int:
        """Goes on from the adapter's origin, or starts one of the configured shape."""
        origin = self._ledger.info(adapter).origin
        attempt = Attempt(
            self._link,
            self._metrics,
            FrozenAdapter(adapter=adapter),
            self._spec,
            origin.block if origin else None,
        )
        await attempt.__aenter__()
        if len(self._open) >= MAX_TRAINERS:
            self.close(next(iter(self._open)))
        self._open[number := next(self._ids)] = (attempt, asyncio.Lock())
        return number

    @asynccontextmanager
    async def use(self, number: int) -> AsyncIterator[Attempt]:
        if number not in self._open:
            raise NotFound(
                f"trainer {number} is closed; only the {MAX_TRAINERS} that were used last stay open"
            )
        attempt, lock = self._open[number] = self._open.pop(number)
        async with lock:
            try:
                yield attempt
            except Unavailable as error:
                self.close(number)
                raise Conflict(
                    f"the steps since the last save are lost, so open a new trainer: {error}"
                ) from error

    def close(self, number: int) -> None:
        if number in self._open:
            self._open.pop(number)[0].end()


def as_examples(bodies: Sequence[LessonBody]) -> list[Example]:
    """Exactly as given, with no other wordings or settings."""
    examples = []
    for body in bodies:
        if body.statement is not None:
            raise InvalidInput("an example is a question and an answer, or messages")
        turns = body.messages or [
            Turn(role="user", content=body.question or ""),
            Turn(role="assistant", content=body.answer or ""),
        ]
        replies = [index for index, turn in enumerate(turns) if turn.role == "assistant" and index]
        examples += [Example(prompt=turns[:index], answer=turns[index].content) for index in replies]
    return examples
