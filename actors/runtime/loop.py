"""The one event loop: it sleeps on the socket, feeds a service typed messages, and sends what it gives."""

import logging
import os
import time
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial

import psutil

from afterturn.actors.runtime.mailbox import Mailbox
from afterturn.actors.runtime.service import Send, Service, failure, reply
from afterturn.schemas.briefing import Briefing
from afterturn.schemas.errors import AfterturnError
from afterturn.schemas.messages.control import LAUNCHER, Directory, Failure, Heartbeat, Peer
from afterturn.schemas.wire import Message, Ticket

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 1.0
# Messages taken in between two units of work, so that a flood cannot starve either.
_BURST = 256
# Credits keep the requests that are under way far below this.
_REMEMBERED_REQUESTS = 256


class Loop:
    def __init__(self, briefing: Briefing, node: str, host: str) -> None:
        self._launcher = briefing.launcher
        self._mailbox = Mailbox(briefing.runtime_folder, briefing.keys, host)
        self._self = Peer(
            name=briefing.name,
            address=self._mailbox.address,
            pid=os.getpid(),
            node=node,
            started=psutil.Process().create_time(),
        )
        self._peers: dict[str, Peer] = {}
        self._directory = 0
        self._service: Service | None = None
        self._failure: Failure | None = None
        self._next_beat = 0.0
        self._passed_on: deque[int] = deque(maxlen=_REMEMBERED_REQUESTS)

    def run(self, build: Callable[[], Service]) -> None:
        """Returns only when the service asks for a restart."""
        self._beat()
        try:
            service = self._service = build()
        except Exception as error:  # a restart would fail alike, so stay, and let the launcher decide
            self._failure, service = self._explain(error), Service()
        self._beat()
        while service.has_work() or not service.wants_restart:
            wait = 0.0 if service.has_work() else max(self._next_beat - time.monotonic(), 0.0)
            if self._mailbox.inbox.poll(int(1000 * wait) + bool(wait)):
                self._take_messages(service)
            if service.has_work():
                self._deliver(service.work, None)
            if time.monotonic() >= self._next_beat:
                self._beat()
        self._beat(retiring=True)
        self._mailbox.close(linger_seconds=2.0)

    def _take_messages(self, service: Service) -> None:
        for _ in range(_BURST):
            received = self._mailbox.receive()
            if received is None:
                return
            message, ticket = received
            if isinstance(message, Directory):
                self._deliver(partial(self._meet, service, message), None)
                self._beat()
            elif ticket is None or not ticket.expired:
                # Answering a failure with a failure could go on for ever.
                asker = None if isinstance(message, Failure) else ticket
                self._deliver(partial(service.handle, message, ticket), asker)
            if service.wants_restart:
                return

    def _meet(self, service: Service, directory: Directory) -> Iterable[Send]:
        before, self._peers = self._peers, {peer.name: peer for peer in directory.peers}
        self._directory = directory.number
        self._mailbox.keep_only({self._launcher, *(peer.address for peer in directory.peers)})
        reborn = {name for name, peer in before.items() if self._peers.get(name) != peer}
        return service.meet(self._peers, reborn)

    def _deliver(self, produce: Callable[[], Iterable[Send]], ticket: Ticket | None) -> None:
        try:
            for send in produce():
                self._send(send)
        except Exception as error:  # one bad request must not cost the others their state
            self._send(reply(ticket, self._explain(error)))

    def _send(self, send: Send) -> None:
        if send.to in self._peers:
            self._mailbox.send(self._peers[send.to].address, send.message, send.ticket)
            if send.ticket is not None and send.ticket.reply_to == LAUNCHER:
                self._passed_on.append(send.ticket.id)

    def _beat(self, retiring: bool = False) -> None:
        report = self._service.report() if self._service else {}
        beat: Message = Heartbeat(
            peer=self._self,
            ready=self._service is not None and not self._service.wants_restart,
            failure=self._failure,
            directory=self._directory,
            report=report | {"malformed_messages": self._mailbox.malformed},
            retires_after=list(self._passed_on) if retiring else None,
        )
        self._mailbox.send(self._launcher, beat)
        self._next_beat = time.monotonic() + HEARTBEAT_SECONDS

    @staticmethod
    def _explain(error: Exception) -> Failure:
        log.warning("%s", error, exc_info=None if isinstance(error, AfterturnError) else error)
        return failure(error)
