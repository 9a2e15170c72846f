"""A planned restart, as the launcher sees it."""

import asyncio
from collections import deque

import pytest

from afterturn.pipeline.link.link import ActorLost, Link
from afterturn.pipeline.link.roster import Roster
from afterturn.schemas.messages.control import INFERENCE, KERNEL, LAUNCHER, Done, Heartbeat, Peer, Working
from afterturn.schemas.messages.serving import Cancel


def peer(name, life=1):
    return Peer(name=name, address=f"{name}{life}", pid=life, node="here", started=0)


class Post:
    """A mailbox that keeps what is sent."""

    def __init__(self):
        self.sent, self._arrived = [], deque()
        self.link = Link(self, Roster(peer(LAUNCHER), [INFERENCE, KERNEL]), timeout=60)

    def send(self, address, message, ticket=None):
        self.sent.append((message, ticket))

    def receive(self):
        return self._arrived.popleft() if self._arrived else None

    def keep_only(self, addresses):
        pass

    async def deliver(self, message, ticket=None):
        self._arrived.append((message, ticket))
        self.link.drain()
        for _ in range(10):
            await asyncio.sleep(0)

    async def bear(self, *peers):
        for each in peers:
            await self.deliver(Heartbeat(peer=each))
        for each in (peer(INFERENCE), peers[-1]):
            await self.deliver(
                Heartbeat(peer=each, ready=True, directory=self.link.roster.directory().number)
            )

    @property
    def tickets(self):
        return [ticket for _, ticket in self.sent if ticket]


async def two_requests():
    post = Post()
    asks = [asyncio.create_task(post.link.ask([INFERENCE, KERNEL], Working(), Done)) for _ in range(2)]
    await post.bear(peer(INFERENCE), peer(KERNEL))
    return post, asks


def test_only_what_the_kernel_had_not_passed_on_is_sent_again():
    async def scenario():
        post, asks = await two_requests()
        passed, left = post.tickets
        await post.deliver(Heartbeat(peer=peer(KERNEL), directory=2, retires_after=[passed.id]))
        assert post.sent[-1] == (Cancel(request=left.id), None)
        assert len(post.tickets) == 2  # it waits for the next life
        await post.bear(peer(KERNEL, life=2))
        _, _, repeated = post.tickets
        for ticket in (passed, repeated):
            await post.deliver(Done(), ticket)
        assert await asyncio.gather(*asks) == [Done(), Done()]

    asyncio.run(scenario())


def test_a_crash_is_still_a_crash():
    async def scenario():
        post, asks = await two_requests()
        await post.bear(peer(KERNEL, life=2))
        for ask in asks:
            with pytest.raises(ActorLost):
                await ask
        assert len(post.tickets) == 2

    asyncio.run(scenario())
