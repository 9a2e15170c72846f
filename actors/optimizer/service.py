"""Takes Restore, Gradients, Apply, Commit, SaveCheckpoint, End, Publish and Release.

Sends AdapterUpdated and BlockPublished to inference, and Snapshot and CheckpointState to checkpoint.
"""

import logging
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from afterturn.actors.optimizer import adamw
from afterturn.actors.optimizer.candidate import Candidate
from afterturn.actors.optimizer.slots import Slots
from afterturn.actors.runtime.service import Send, Service
from afterturn.schemas.base import Array
from afterturn.schemas.briefing import Briefing
from afterturn.schemas.errors import Unavailable
from afterturn.schemas.lora import Slot
from afterturn.schemas.messages.control import CHECKPOINT, OPTIMIZER, Peer
from afterturn.schemas.messages.runs import CheckpointState, SaveCheckpoint
from afterturn.schemas.messages.serving import BlockPublished, Erase, Publish
from afterturn.schemas.messages.training import (
    AdapterUpdated,
    Apply,
    Commit,
    CommitOrigin,
    CommitStudy,
    End,
    Gradients,
    Release,
    Restore,
    Snapshot,
    Stepped,
    Update,
)
from afterturn.schemas.wire import Message, Ticket

log = logging.getLogger(__name__)


class OptimizerService(Service):
    def __init__(self, briefing: Briefing) -> None:
        self._config = briefing.config.optimizer
        self._slots = Slots(Path(briefing.runtime_folder))
        self._candidates: dict[int, Candidate] = {}
        # `Begin` comes by way of the checkpoint actor, so the `End` of a cancelled one can overtake it.
        self._ended: deque[int] = deque(maxlen=1024)
        self._remote: set[str] = set()
        self._steps = 0
        self._skipped = 0

    def handle(self, message: Message, ticket: Ticket | None) -> Iterator[Send]:
        match message:
            case Restore(begin=begin) if begin.attempt in self._ended:
                raise Unavailable("that attempt has ended")
            case Restore(begin=begin, state=state):
                state = state or adamw.initial_state(begin.spec, begin.seed, message.extras)
                unsaved = state.steps if begin.checkpoint else 0
                self._candidates[begin.attempt] = Candidate(state, begin.trainer, unsaved)
                yield self._announce(begin.attempt, Stepped(), ticket)
            case Gradients(progress=progress):
                self._candidate(message).add(message.values, progress)
                if message.update is not None:
                    progress = self._update(message.attempt, message.update, progress)
                yield self._announce(message.attempt, progress, ticket, same_weights=message.update is None)
            case Apply():
                self._candidate(message)
                progress = self._update(message.attempt, message.update, Stepped())
                yield self._announce(message.attempt, progress, ticket)
            case Commit() | CommitStudy() | CommitOrigin():
                candidate = self._candidate(message)
                state = candidate.state.model_copy(update={"weights": candidate.weights})
                snapshot = Snapshot(commit=message, state=state, steps_taken=candidate.steps_taken)
                candidate.steps_taken = 0
                yield Send(CHECKPOINT, snapshot, ticket)
            case SaveCheckpoint():
                yield Send(
                    CHECKPOINT, CheckpointState(save=message, state=self._candidate(message).state), ticket
                )
            case End():
                self._end(message.attempt)
            case Publish(fetch=fetch):
                slot = self._share(message.weights, fetch.reader, set())
                yield Send(
                    fetch.reader, BlockPublished(block=fetch.block, spec=message.spec, slot=slot), ticket
                )
            case Release():
                self._slots.release(message.reader, message.slot)
            case Erase():
                self._slots.trim(0)
            case _:
                yield from super().handle(message, ticket)

    def meet(self, peers: dict[str, Peer], reborn: set[str]) -> list[Send]:
        here = peers[OPTIMIZER].node
        self._remote = {name for name, peer in peers.items() if peer.node != here}
        for name in reborn:
            self._slots.release(name)
        return []

    def report(self) -> dict[str, Any]:
        return {"steps": self._steps, "skipped_steps": self._skipped, "slots": len(self._slots)}

    def _candidate(
        self, message: Gradients | Apply | Commit | CommitStudy | CommitOrigin | SaveCheckpoint
    ) -> Candidate:
        candidate = self._candidates.get(message.attempt)
        if candidate is None or candidate.revision != message.revision:
            raise Unavailable(f"the optimizer has no revision {message.revision} of that candidate")
        return candidate

    def _update(self, attempt: int, update: Update, progress: Stepped) -> Stepped:
        start = time.perf_counter()
        norm = self._candidates[attempt].update(self._config, update)
        self._steps += norm is not None
        self._skipped += norm is None
        seconds = progress.seconds | {"optimizer": time.perf_counter() - start}
        outcome = "skipped: not finite" if norm is None else f"gradient norm {norm:.3g}"
        log.info(
            "attempt %d: loss %.4f, %s, step %.3f s", attempt, progress.loss, outcome, sum(seconds.values())
        )
        changes = {"gradient_norm": norm or 0.0, "skipped": norm is None, "seconds": seconds}
        return progress.model_copy(update=changes)

    def _announce(
        self, attempt: int, progress: Stepped, ticket: Ticket | None, same_weights: bool = False
    ) -> Send:
        """The kernel reads the newest revision's slot, so the attempt holds that until the next."""
        candidate, holder = self._candidates[attempt], _holder(attempt)
        slot = candidate.slot if same_weights else None
        if slot is None:
            self._slots.release(holder)
            slot = self._share(candidate.weights, candidate.trainer, {holder})
            candidate.slot = slot.model_copy(update={"values": None})
        progress = progress.model_copy(update={"revision": candidate.revision})
        updated = AdapterUpdated(
            attempt=attempt,
            spec=candidate.state.spec,
            slot=slot,
            progress=progress,
            same_weights=same_weights,
        )
        return Send(candidate.trainer, updated, ticket)

    def _share(self, weights: Array, reader: str, other_holders: set[str]) -> Slot:
        slot = self._slots.write(weights, {reader, *other_holders})
        return slot.model_copy(update={"values": weights}) if reader in self._remote else slot

    def _end(self, attempt: int) -> None:
        self._ended.append(attempt)
        self._candidates.pop(attempt, None)
        self._slots.release(_holder(attempt))


def _holder(attempt: int) -> str:
    return f"attempt {attempt}"
