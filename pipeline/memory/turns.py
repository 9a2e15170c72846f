"""One turn of a conversation: the reply, and the lessons that the user's message holds."""

import logging
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass

from afterturn.pipeline.link.ledger import Ledger
from afterturn.pipeline.link.link import ActorLost, Link
from afterturn.pipeline.link.metrics import Metrics
from afterturn.pipeline.memory.curator import Curator
from afterturn.pipeline.memory.listening import Hearing, Listener, Withheld
from afterturn.pipeline.memory.recalling import as_of_now, explain
from afterturn.schemas.api import BASE
from afterturn.schemas.config import Config
from afterturn.schemas.errors import AfterturnError, Busy, Damaged, Unavailable
from afterturn.schemas.lessons import Lesson
from afterturn.schemas.messages.serving import Finished, Generate, Started, Text
from afterturn.schemas.messages.storage import Changed, Recover
from afterturn.schemas.recall import Recollection, note_of

log = logging.getLogger(__name__)

# A request that itself kills the actor must not be sent for ever.
_TRIES = 3


@dataclass(frozen=True)
class Opening:
    """Comes before any text. By then the turn's lessons are durable, or `problem` says why not."""

    started: Started
    lessons: list[Lesson]
    problem: str | None = None
    forgotten: Sequence[Lesson] = ()
    withheld: Withheld | None = None


class Turns:
    def __init__(
        self, link: Link, ledger: Ledger, curator: Curator, metrics: Metrics, config: Config
    ) -> None:
        self.under_way = 0
        self.listener = Listener(link, ledger)
        self._link = link
        self._ledger = ledger
        self._curator = curator
        self._metrics = metrics
        self._config = config

    def learns(self, adapter: str, override: bool | None = None) -> bool:
        choices = (override, self._ledger.info(adapter).learn_from_turns, self._config.learning.from_turns)
        return adapter != BASE and next(choice for choice in choices if choice is not None)

    async def take(
        self, request: Generate, learn: bool | None
    ) -> AsyncGenerator[Opening | Text | Finished, None]:
        """The request's version is filled in here. Closing the generator stops the reply."""
        if self.under_way >= (limit := self._config.limits.concurrent_replies):
            raise Busy(f"{limit} replies are under way, which is limits.concurrent_replies; try again")
        self.under_way += 1
        try:
            request, hearing = await self._hear(request, learn)
            confirms = (
                hearing.only_forgets
                and not request.json_schema
                and not (request.tools and request.tools.required)
            )
            if confirms and not (opening := await self._open_unanswered(request, hearing)).problem:
                yield opening
                yield Text(text="Forgotten: " + " ".join(map(note_of, hearing.forget)))
                yield Finished(reason="stop", tokens=0, cached_tokens=0)
                return
            async with aclosing(self._reply(request)) as answers:
                async for answer in answers:
                    yield (
                        await self._open(request, answer, hearing) if isinstance(answer, Started) else answer
                    )
        finally:
            self.under_way -= 1

    async def explain(self, request: Generate) -> Recollection:
        return await explain(await self.listener.address(request), self._link, self._ledger)

    async def _reply(self, request: Generate) -> AsyncGenerator[Started | Text | Finished, None]:
        """Tries again for as long as the caller has seen nothing, which is why `Started` is held back."""
        began = time.monotonic()
        for tries_left in reversed(range(_TRIES)):
            request = await as_of_now(request, self._ledger)
            started, first = None, None
            try:
                async with aclosing(self._link.stream([await self._link.replica()], request)) as answers:
                    async for answer in answers:
                        if isinstance(answer, Started):
                            started = answer
                        elif isinstance(answer, Text | Finished) and started is not None:
                            if first is None:
                                first = time.monotonic()
                                yield started
                            if isinstance(answer, Finished):
                                self._measure(started, answer, first - began, time.monotonic() - first)
                            yield answer
                return
            except (Unavailable, Damaged) as error:
                if first is not None or not tries_left or time.monotonic() - began > self._link.timeout:
                    raise
                if isinstance(error, Damaged):
                    await self._link.store(Recover(adapter=request.adapter), Changed)

    async def _hear(self, request: Generate, learn: bool | None) -> tuple[Generate, Hearing]:
        problem = None
        for _ in range(_TRIES if request.adapter != BASE and not request.raw else 0):
            try:
                request = await self.listener.address(request)
                return request, await self.listener.hear(request) if self.learns(
                    request.adapter, learn
                ) else Hearing()
            except AfterturnError as error:
                problem = str(error)
                if not isinstance(error, ActorLost):
                    break
        return request, Hearing(problem=problem)

    async def _open(self, request: Generate, started: Started, hearing: Hearing) -> Opening:
        """Lessons are recorded only now, so that a request that is refused changes nothing."""
        adapter, lessons, forgotten, problem = request.adapter, [], [], hearing.problem
        try:
            if hearing.forget:
                forgotten = (
                    await self._curator.retract(adapter, [each.id for each in hearing.forget])
                ).lessons
            if hearing.drafts:
                lessons = (await self._curator.record(adapter, hearing.drafts)).lessons
        except AfterturnError as error:  # the reply is still worth having
            problem = str(error)
        if problem:
            log.warning("%s: nothing was learned from a turn: %s", adapter, problem)
        return Opening(started, lessons, problem, forgotten, hearing.withheld)

    async def _open_unanswered(self, request: Generate, hearing: Hearing) -> Opening:
        """The model does not know that it can forget, and would deny it or repeat the fact."""
        version = self._ledger.info(request.adapter).version
        return await self._open(
            request, Started(version=version, applied=False, recalled=[], prompt_tokens=0), hearing
        )

    def _measure(self, started: Started, finished: Finished, to_first: float, decoding: float) -> None:
        self._metrics.record("replies", label="open" if started.applied else "closed")
        self._metrics.record("generated_tokens", finished.tokens)
        self._metrics.record("first_token_seconds", to_first)
        if finished.tokens > 4 and decoding:
            self._metrics.record("tokens_per_second", (finished.tokens - 1) / decoding)
