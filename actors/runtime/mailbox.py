"""ZeroMQ sockets: one PULL to receive on, and a PUSH for each peer. No call here blocks."""

import logging
import secrets
from pathlib import Path

import zmq
from zmq.auth.thread import ThreadAuthenticator

from afterturn.schemas import wire
from afterturn.schemas.briefing import CurveKeys
from afterturn.schemas.wire import Message, Ticket

log = logging.getLogger(__name__)

# Credits keep queues far below this. It only bounds what piles up for a peer that is gone.
_HIGH_WATER = 20_000


class Mailbox:
    """Binds a fresh address: a socket file in `folder`, or with `keys` an encrypted TCP port on `host`."""

    def __init__(self, folder: str, keys: CurveKeys | None = None, host: str = "127.0.0.1") -> None:
        self.malformed = 0
        self._keys = keys
        self._context = zmq.Context()
        self._context.setsockopt(zmq.LINGER, 0)
        self._outboxes: dict[str, zmq.Socket[bytes]] = {}
        self._guard: ThreadAuthenticator | None = None
        self.inbox: zmq.Socket[bytes] = self._context.socket(zmq.PULL)
        if keys is None:
            self.inbox.bind(f"ipc://{Path(folder) / secrets.token_hex(6)}.sock")
        else:
            self._admit_only(keys)
            self.inbox.bind(f"tcp://{host}:*")
        self.address = self.inbox.getsockopt_string(zmq.LAST_ENDPOINT)

    def send(self, address: str, message: Message, ticket: Ticket | None = None) -> None:
        try:
            self._outbox(address).send_multipart(wire.encode(message, ticket), zmq.NOBLOCK, copy=False)
        except zmq.Again:  # whoever waits for it has a deadline
            log.warning("dropped a %s: the queue to %s is full", type(message).__name__, address)

    def receive(self) -> tuple[Message, Ticket | None] | None:
        """The next well-formed message, or None if there is none."""
        while True:
            try:
                return wire.decode([frame.buffer for frame in self.inbox.recv_multipart(zmq.NOBLOCK, False)])
            except zmq.Again:
                return None
            except wire.MalformedMessage as error:
                self.malformed += 1
                log.warning("dropped a malformed message: %.200s", error)

    def keep_only(self, addresses: set[str]) -> None:
        for address in set(self._outboxes) - addresses:
            self._outboxes.pop(address).close()

    def close(self, linger_seconds: float = 0.0) -> None:
        if self._guard is not None:
            self._guard.stop()
        self._context.destroy(int(1000 * linger_seconds))
        if self.address.startswith("ipc://"):
            Path(self.address.removeprefix("ipc://")).unlink(missing_ok=True)

    def _outbox(self, address: str) -> zmq.Socket[bytes]:
        if address not in self._outboxes:
            socket = self._context.socket(zmq.PUSH)
            socket.sndhwm = _HIGH_WATER
            if self._keys is not None:
                socket.curve_publickey = socket.curve_serverkey = self._keys.public.encode()
                socket.curve_secretkey = self._keys.secret.encode()
            socket.connect(address)
            self._outboxes[address] = socket
        return self._outboxes[address]

    def _admit_only(self, keys: CurveKeys) -> None:
        """CURVE alone lets in any client that knows the public key, so the client's key is checked too."""

        class Holders:
            def callback(self, domain: str, key: bytes) -> bool:
                return secrets.compare_digest(key, keys.public.encode())

        self._guard = ThreadAuthenticator(self._context)
        self._guard.configure_curve_callback("*", Holders())
        self._guard.start()
        self.inbox.curve_secretkey = keys.secret.encode()
        self.inbox.curve_server = True


def new_keys() -> CurveKeys:
    public, secret = zmq.curve_keypair()
    return CurveKeys(public=public.decode(), secret=secret.decode())
