"""Who is alive, as their heartbeats tell it."""

from dataclasses import dataclass

from afterturn.schemas.messages.control import INFERENCE, Directory, Heartbeat, Peer


@dataclass
class Member:
    beat: Heartbeat
    restarts: int = 0
    # Seconds, counted by the supervisor's ticks, so that a suspended laptop wakes with nobody overdue.
    silence: int = 0
    dead: bool = False


class Roster:
    def __init__(self, launcher: Peer, names: list[str]) -> None:
        self.names = names
        self.replicas = [name for name in names if name.startswith(INFERENCE)]
        self.members: dict[str, Member] = {}
        self._launcher = launcher
        self._directory = 0

    def hear(self, beat: Heartbeat) -> bool:
        """Whether it is the first of a new life."""
        name, known = beat.peer.name, self.members.get(beat.peer.name)
        if name not in self.names:
            return False
        if known is not None and known.beat.peer == beat.peer:
            known.beat, known.silence = beat, 0
            return False
        # A restarted actor has had no directory yet, so any other beat is a late one of a past life.
        if known is not None and beat.directory:
            return False
        self.members[name] = Member(beat, restarts=0 if known is None else known.restarts + 1)
        self._directory += 1
        return True

    def directory(self) -> Directory:
        peers = [self._launcher, *(member.beat.peer for member in self.members.values())]
        return Directory(number=self._directory, peers=peers)

    def is_up(self, name: str) -> bool:
        member = self.members.get(name)
        return member is not None and member.beat.ready and not member.dead

    def is_usable(self, name: str) -> bool:
        """Up, and knows where every other actor is."""
        return self.is_up(name) and self.members[name].beat.directory == self._directory

    def address(self, name: str) -> str:
        return self.members[name].beat.peer.address
