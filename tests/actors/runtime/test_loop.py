"""The event loop on real sockets, with no Ray."""

import tempfile
import threading
import time

import numpy as np
import pytest
import zmq

from afterturn.actors.runtime.loop import Loop
from afterturn.actors.runtime.mailbox import Mailbox, new_keys
from afterturn.actors.runtime.service import Service, reply
from afterturn.schemas import wire
from afterturn.schemas.messages.control import Directory, Done, Failure, Heartbeat, Peer
from afterturn.schemas.messages.serving import Cancel, Erase
from afterturn.schemas.wire import Ticket
from tests.records import briefing
from tests.support import eventually


class Divider(Service):
    def handle(self, message, ticket):
        self.wants_restart = isinstance(message, Erase)
        if isinstance(message, Cancel):
            assert 1 / message.request
        return [reply(ticket, Done())]


@pytest.fixture(params=["ipc", "tcp"])
def wired(request):
    """A mailbox that plays the launcher, and the address of a running loop."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        keys = new_keys() if request.param == "tcp" else None
        mailbox = Mailbox(folder, keys)
        loop = Loop(briefing(folder, launcher=mailbox.address, keys=keys), "node", "127.0.0.1")
        thread = threading.Thread(target=loop.run, args=[Divider], daemon=True)
        thread.start()
        address = eventually(mailbox.receive)[0].peer.address
        me = Peer(name="me", address=mailbox.address, pid=0, node="node", started=0)
        mailbox.send(address, Directory(number=1, peers=[me]))
        yield mailbox, address, keys
        mailbox.send(address, Erase(adapter=""))
        thread.join(30)
        mailbox.close()


def ticket(number, seconds=60):
    return Ticket(number, "me", time.time() + seconds)


def next_answer(mailbox):
    while isinstance((received := eventually(mailbox.receive))[0], Heartbeat):
        pass
    return received[0], received[1].id


def test_an_error_answers_one_request_and_an_expired_one_is_dropped(wired):
    mailbox, address, _ = wired
    mailbox.send(address, Cancel(request=1), ticket(1, seconds=-1))
    mailbox.send(address, Cancel(request=0), ticket(2))
    mailbox.send(address, Cancel(request=1), ticket(3))
    failed = Failure(code="internal_error", message="ZeroDivisionError: division by zero")
    assert [next_answer(mailbox), next_answer(mailbox)] == [(failed, 2), (Done(), 3)]


def test_malformed_frames_never_kill_it(wired):
    mailbox, address, _ = wired
    random, good = np.random.default_rng(0), wire.encode(Cancel(request=1))[0]
    for _ in range(200):
        mailbox._outbox(address).send_multipart([good[: random.integers(len(good))], random.bytes(9)])
    mailbox.send(address, Cancel(request=1), ticket(1))
    assert next_answer(mailbox) == (Done(), 1)
    assert eventually(mailbox.receive)[0].report["malformed_messages"] == 200


@pytest.mark.parametrize("wired", ["tcp"], indirect=True)
@pytest.mark.parametrize("knows_public_key", [False, True])
def test_a_peer_without_the_key_is_refused(wired, knows_public_key):
    mailbox, address, keys = wired
    with zmq.Context() as context, context.socket(zmq.PUSH) as stranger:
        stranger.linger = 0
        if knows_public_key:
            stranger.curve_publickey, stranger.curve_secretkey = zmq.curve_keypair()
            stranger.curve_serverkey = keys.public.encode()
        with stranger.get_monitor_socket(zmq.EVENT_DISCONNECTED) as dropped:
            stranger.connect(address)
            stranger.send_multipart(wire.encode(Cancel(request=1), ticket(1)))
            assert dropped.poll(60_000)
    mailbox.send(address, Cancel(request=1), ticket(2))
    assert next_answer(mailbox) == (Done(), 2)
