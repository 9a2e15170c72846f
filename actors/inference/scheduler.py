"""Runs the inference actor's jobs a unit at a time. Replies come first, and training keeps its share.

Idle work runs only when there is no other.
"""

import itertools
import logging
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from afterturn.actors.inference.model.decoder import Decoder, Decoding
from afterturn.actors.inference.model.work import Ask, Work
from afterturn.actors.runtime.service import Send, failure, reply
from afterturn.schemas.errors import AfterturnError, Unavailable
from afterturn.schemas.messages.control import Working
from afterturn.schemas.wire import Ticket

log = logging.getLogger(__name__)


# Training's share is owed only once replies have kept it waiting this long.
_SUSTAINED_SECONDS = 2.0
_WORKING_SECONDS = 1.0


@dataclass(eq=False)
class _Job:
    work: Work[None]
    ticket: Ticket | None
    is_reply: bool
    is_idle: bool
    # What it is resumed with. An exception is raised in it.
    result: Any = None


class Scheduler:
    def __init__(self, name: str, decoder: Decoder, training_share: float, timeout: float) -> None:
        self._name = name
        self._decoder = decoder
        self._ratio = training_share / (1 - training_share)
        self._timeout = timeout
        self._replies: deque[_Job] = deque()
        self._training: deque[_Job] = deque()
        self._idle: deque[_Job] = deque()
        self._decoding: dict[_Job, Decoding] = {}
        self._asking: dict[int, tuple[_Job, Ticket]] = {}
        # Starts from the clock, so that an answer meant for this actor's last life matches nothing.
        self._ids = itertools.count(time.time_ns())
        self._credit = -_SUSTAINED_SECONDS * self._ratio
        self._decode_next = False
        self._next_working = 0.0

    def add(self, work: Work[None], ticket: Ticket | None, is_reply: bool, is_idle: bool = False) -> None:
        self._queue(_Job(work, ticket, is_reply, is_idle))

    def cancel(self, request: int) -> None:
        for job in self._jobs():
            if job.ticket is not None and job.ticket.id == request:
                job.work.close()
                self._decoding.pop(job, None)
                self._asking = {key: asking for key, asking in self._asking.items() if asking[0] is not job}
                for queue in (self._replies, self._training, self._idle):
                    if job in queue:
                        queue.remove(job)

    def answer(self, ticket: Ticket | None, result: object) -> None:
        if ticket is not None and ticket.id in self._asking:
            job, _ = self._asking.pop(ticket.id)
            job.result = result
            self._queue(job)

    def fail_asks(self, reason: str, only_expired: bool = False) -> None:
        for _, ticket in list(self._asking.values()):
            if ticket.expired or not only_expired:
                self.answer(ticket, Unavailable(reason))

    def depth(self) -> dict[str, int]:
        replies = sum(job.is_reply for job in self._jobs())
        return {"replies": replies, "training": len(self._jobs()) - replies}

    def has_work(self) -> bool:
        self.fail_asks("the checkpoint or optimizer actor did not answer in time", only_expired=True)
        return bool(self._replies or self._decoding or self._training or self._idle)

    def run_unit(self) -> Iterator[Send]:
        start, serving = time.perf_counter(), bool(self._replies or self._decoding)
        if self._training and (not serving or self._credit > 0):
            yield from self._advance(self._training.popleft())
            spent = time.perf_counter() - start
            self._credit = self._credit - spent if serving else -_SUSTAINED_SECONDS * self._ratio
        elif not serving:
            yield from self._advance(self._idle.popleft())
        else:
            yield from self._serve()
            self._credit = min(self._credit + self._ratio * (time.perf_counter() - start), 0.5)
            if not (self._replies or self._decoding or self._training):
                self._credit = -_SUSTAINED_SECONDS * self._ratio
        if start >= self._next_working:
            self._next_working = start + _WORKING_SECONDS
            yield from (reply(job.ticket, Working()) for job in self._jobs())

    def _serve(self) -> Iterator[Send]:
        """Prompts and decoding take turns, so that a long prompt does not stall the other replies."""
        if self._replies and not (self._decoding and self._decode_next):
            self._decode_next = True
            yield from self._advance(self._replies.popleft())
            return
        self._decode_next = False
        jobs, self._decoding = self._decoding, {}
        try:
            results: list[Any] = list(self._decoder.step(list(jobs.values())))
        except Exception as error:  # every reply in the batch is told
            results = [error] * len(jobs)
        for job, result in zip(jobs, results, strict=True):
            job.result = result
            yield from self._advance(job)

    def _advance(self, job: _Job) -> Iterator[Send]:
        result, job.result = job.result, None
        try:
            wanted = job.work.throw(result) if isinstance(result, Exception) else job.work.send(result)
            while isinstance(wanted, Send):
                yield Send(wanted.to, wanted.message, wanted.ticket and wanted.ticket.renewed(self._timeout))
                wanted = next(job.work)
        except StopIteration:
            return
        except Exception as error:  # it ends this job alone
            log.warning("%s", error, exc_info=not isinstance(error, AfterturnError))
            yield reply(job.ticket, failure(error))
            return
        if isinstance(wanted, Ask):
            ticket = Ticket(next(self._ids), self._name, time.time() + self._timeout)
            self._asking[ticket.id] = (job, ticket)
            yield Send(wanted.to, wanted.message, ticket)
        elif isinstance(wanted, Decoding):
            self._decoding[job] = wanted
        else:
            self._queue(job)

    def _queue(self, job: _Job) -> None:
        (self._replies if job.is_reply else self._idle if job.is_idle else self._training).append(job)

    def _jobs(self) -> list[_Job]:
        asking = (job for job, _ in self._asking.values())
        return [*self._replies, *self._decoding, *self._training, *self._idle, *asking]
