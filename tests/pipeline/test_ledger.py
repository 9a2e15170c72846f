"""The test plays the checkpoint actor, on real sockets, to fix the order in which answers arrive."""

import asyncio
import tempfile
import time
from contextlib import closing

from afterturn.actors.runtime.mailbox import Mailbox
from afterturn.pipeline.link.events import Events
from afterturn.pipeline.link.ledger import Ledger
from afterturn.pipeline.link.link import Link
from afterturn.pipeline.link.roster import Roster
from afterturn.schemas.messages.control import CHECKPOINT, LAUNCHER, Heartbeat, Peer
from afterturn.schemas.messages.storage import Adapters, Changed
from afterturn.schemas.versions import AdapterInfo


def peer(name, mailbox):
    return Peer(name=name, address=mailbox.address, pid=1, node="", started=0)


async def due_after_a_list_and_a_change(launcher, actor):
    link = Link(launcher, Roster(peer(LAUNCHER, launcher), [CHECKPOINT]), timeout=30)
    ledger = Ledger(link, Events())
    link.roster.hear(Heartbeat(peer=peer(CHECKPOINT, actor), ready=True, directory=1))
    refreshing = asyncio.create_task(ledger.refresh())
    await asyncio.sleep(0)
    assert actor.inbox.poll(30_000)
    actor.send(launcher.address, Adapters(adapters=[]), actor.receive()[1])
    actor.send(launcher.address, Changed(adapter=AdapterInfo(name="new", lessons={"pending": 1})))
    deadline = time.monotonic() + 30
    while not ledger.due() and time.monotonic() < deadline:  # `refresh` cannot wake meanwhile
        link.drain()
    await refreshing
    return ledger.due()


def test_a_list_does_not_hide_a_lesson_that_was_recorded_just_after_it():
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        closing(Mailbox(folder)) as launcher,
        closing(Mailbox(folder)) as actor,
    ):
        assert asyncio.run(due_after_a_list_and_a_change(launcher, actor)) == ["new"]
