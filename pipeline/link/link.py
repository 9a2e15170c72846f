"""The launcher's end of the wire: requests with deadlines, which fail if an actor on their way dies."""

import asyncio
import itertools
import time
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from typing import TypeVar

from afterturn.actors.runtime.mailbox import Mailbox
from afterturn.pipeline.link.roster import Roster
from afterturn.schemas.errors import AfterturnError, Unavailable, error_from_code
from afterturn.schemas.messages.control import CHECKPOINT, LAUNCHER, Failure, Heartbeat, Peer, Working
from afterturn.schemas.messages.serving import Cancel, Started, Text
from afterturn.schemas.messages.storage import Adapters, Changed
from afterturn.schemas.wire import Message, Ticket

M = TypeVar("M", bound=Message)

_RETRY_SECONDS = 0.1


class ActorLost(Unavailable):
    def __init__(self, actor: str) -> None:
        super().__init__(f"the {actor} actor restarted; try again")
        self.actor = actor


class ActorRetired(ActorLost):
    """It restarted by plan, and had not passed the request on."""


@dataclass
class _Request:
    actors: Sequence[str]
    answers: asyncio.Queue[Message | Exception] = field(default_factory=asyncio.Queue)


class Link:
    def __init__(self, mailbox: Mailbox, roster: Roster, timeout: float) -> None:
        self.roster = roster
        self.timeout = timeout
        # Called as each arrives, whether or not anyone still waits for it.
        self.on_changed: Callable[[Changed], None] = lambda changed: None
        self.on_listed: Callable[[Adapters], None] = lambda listed: None
        self.on_birth: Callable[[str], None] = lambda name: None
        self._mailbox = mailbox
        self._requests: dict[int, _Request] = {}
        self._ids = itertools.count(1)
        self._heard = asyncio.Event()

    def drain(self) -> None:
        """ZeroMQ's descriptor signals an edge, so everything that has arrived must be read."""
        while received := self._mailbox.receive():
            message, ticket = received
            if isinstance(message, Heartbeat):
                self._hear(message)
            elif isinstance(message, Changed):
                self.on_changed(message)
            elif isinstance(message, Adapters):
                self.on_listed(message)
            if ticket is not None and ticket.id in self._requests:
                self._requests[ticket.id].answers.put_nowait(message)

    def lose(self, actor: str) -> None:
        for request in self._requests.values():
            if actor in request.actors:
                request.answers.put_nowait(ActorLost(actor))

    def tell(self, to: str, message: Message) -> None:
        if to in self.roster.members:
            self._mailbox.send(self.roster.address(to), message)

    async def ask(self, route: Sequence[str], message: Message, expect: type[M]) -> M:
        """Sends to the first actor of `route`, which names every actor that the request passes."""
        answer: Message | None = None
        while answer is None:
            with suppress(ActorRetired):  # no crash, so the actor's next life is asked
                async with aclosing(self.stream(route, message)) as answers:
                    answer = await anext(answers)
        if not isinstance(answer, expect):
            raise AfterturnError(f"expected a {expect.__name__} and got a {type(answer).__name__}")
        return answer

    async def store(self, message: Message, expect: type[M]) -> M:
        """Asks the checkpoint actor, again if it restarts. The request must be harmless to repeat."""
        deadline = time.monotonic() + self.timeout
        while True:
            try:
                return await self.ask([CHECKPOINT], message, expect)
            except ActorLost:
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(_RETRY_SECONDS)

    async def stream(self, route: Sequence[str], message: Message) -> AsyncGenerator[Message, None]:
        """Every answer, for as long as the caller reads."""
        await self.until(lambda: all(map(self.roster.is_usable, route)), route)
        number, request, over = next(self._ids), _Request(route), False
        self._requests[number] = request
        try:
            ticket = Ticket(number, LAUNCHER, time.time() + self.timeout)
            self._mailbox.send(self.roster.address(route[0]), message, ticket)
            while not over:
                answer = await self._next(request)
                over = not isinstance(answer, Started | Text | Working)
                if isinstance(answer, Failure):
                    raise error_from_code(answer.code, answer.message)
                if not isinstance(answer, Working):
                    yield answer
        finally:
            del self._requests[number]
            if not over and route[0] in self.roster.replicas:
                self.tell(route[0], Cancel(request=number))

    async def replica(self) -> str:
        """The least busy inference actor, once there is one."""
        roster = self.roster
        await self.until(lambda: any(map(roster.is_usable, roster.replicas)), roster.replicas)
        load = Counter(actor for request in self._requests.values() for actor in request.actors[:1])
        usable = filter(roster.is_usable, roster.replicas)
        return min(usable, key=lambda name: (roster.members[name].silence > 2, load[name]))

    async def until(self, condition: Callable[[], bool], actors: Sequence[str]) -> None:
        deadline = time.monotonic() + self.timeout
        while not condition():
            if time.monotonic() > deadline:
                raise Unavailable(self._why_down(actors))
            await self.next_heartbeat()

    async def next_heartbeat(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                await self._heard.wait()

    async def _next(self, request: _Request) -> Message:
        try:
            async with asyncio.timeout(self.timeout):
                answer = await request.answers.get()
        except TimeoutError:
            actors = " or ".join(request.actors)
            raise Unavailable(f"the {actors} actor did not answer within {self.timeout:g} s") from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _hear(self, beat: Heartbeat) -> None:
        if self.roster.hear(beat):
            self.lose(beat.peer.name)
            directory = self.roster.directory()
            self._mailbox.keep_only({peer.address for peer in directory.peers})
            for name in self.roster.members:
                self.tell(name, directory)
            self.on_birth(beat.peer.name)
        elif beat.retires_after is not None:
            self._retire(beat.peer, beat.retires_after)
        self._heard.set()
        self._heard = asyncio.Event()

    def _retire(self, peer: Peer, passed_on: list[int]) -> None:
        """Not left to the rebirth, so that a step is cancelled before it could reach the next life."""
        member = self.roster.members.get(peer.name)
        if member is None or member.beat.peer != peer:
            return
        for number, request in self._requests.items():
            if number in passed_on:  # repeating it would find its revision gone
                request.actors = [actor for actor in request.actors if actor != peer.name]
            elif peer.name in request.actors:
                request.answers.put_nowait(ActorRetired(peer.name))

    def _why_down(self, actors: Sequence[str]) -> str:
        name = next((name for name in actors if not self.roster.is_usable(name)), actors[0])
        member = self.roster.members.get(name)
        cause = f": {member.beat.failure.message}" if member and member.beat.failure else ""
        return f"the {name} actor did not come back within {self.timeout:g} s{cause}"
