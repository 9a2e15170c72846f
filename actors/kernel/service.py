"""Takes Activations. Sends Gradients to the optimizer.

The real shapes arrive with the first Activations, and are checked off the event loop. Until that is done,
`auto` runs the steps on numpy, and a back end that the config names keeps them waiting.
"""

import logging
import time
from collections import deque
from collections.abc import Iterator
from concurrent import futures
from pathlib import Path
from typing import Any

from afterturn.actors.kernel.backends import Backend, open_backend
from afterturn.actors.kernel.backends.programs import BudgetSpent
from afterturn.actors.kernel.choice import Choice, Chooser, on_numpy
from afterturn.actors.kernel.step import gradients_of, workload_of
from afterturn.actors.kernel.workload import TYPICAL
from afterturn.actors.runtime.service import Send, Service, failure, reply
from afterturn.schemas.base import Array
from afterturn.schemas.briefing import Briefing
from afterturn.schemas.errors import Unavailable
from afterturn.schemas.messages.control import OPTIMIZER
from afterturn.schemas.messages.training import Activations, Gradients
from afterturn.schemas.wire import Message, Ticket

log = logging.getLogger(__name__)

# How long one unit of work waits for a check, before the loop sees to its messages and heartbeats.
_WAIT_SECONDS = 0.1


class KernelService(Service):
    def __init__(self, briefing: Briefing) -> None:
        self._config = briefing.config.kernel
        self._chooser = Chooser(self._config, Path(briefing.runtime_folder))
        self._checker = futures.ThreadPoolExecutor(1, "checks")
        self._backends: dict[str, Backend] = {}
        self._waiting: deque[tuple[Activations, Ticket | None]] = deque()
        # By the shapes that they are for. `_latest` is the one that `status` shows.
        self._choices: dict[str, futures.Future[Choice]] = {}
        self._latest = TYPICAL.shapes
        self._first = self._chooser.choose(TYPICAL)
        self._logged: Choice | None = None

    def handle(self, message: Message, ticket: Ticket | None) -> Iterator[Send]:
        match message:
            case Activations():
                if self._choice_for(message).done() or self._config.backend == "auto":
                    yield from self._step(message, ticket)
                else:
                    self._waiting.append((message, ticket))
            case _:
                yield from super().handle(message, ticket)

    def has_work(self) -> bool:
        return bool(self._waiting) and not self.wants_restart

    def work(self) -> Iterator[Send]:
        if futures.wait([self._choice_for(self._waiting[0][0])], _WAIT_SECONDS).done:
            message, ticket = self._waiting.popleft()
            try:
                yield from self._step(message, ticket)
            except Exception as error:  # the loop does not know whose request this was
                yield reply(ticket, failure(error))

    def report(self) -> dict[str, Any]:
        choice = self._current()
        programs = [each.programs for each in self._backends.values() if each.programs is not None]
        left = [each.budget_left for each in programs if each.budget_left is not None]
        unspent = self._config.compile_budget if choice.backend == "ane" else None
        return choice.model_dump() | {
            "compiles": sum(each.compiles for each in programs),
            "compile_budget_left": min(left, default=unspent),
            "loaded_programs": sum(map(len, programs)),
        }

    def _choice_for(self, message: Activations) -> futures.Future[Choice]:
        workload = workload_of(message)
        self._latest = workload.shapes
        if self._latest not in self._choices:
            is_known = self._chooser.knows(workload)
            choosing = self._choices[self._latest] = self._checker.submit(self._chooser.choose, workload)
            futures.wait([choosing], _WAIT_SECONDS if is_known else 0)
        return self._choices[self._latest]

    def _current(self) -> Choice:
        choosing = self._choices.get(self._latest)
        if choosing is not None and choosing.done() and choosing.exception() is None:
            return choosing.result()
        if choosing is not None and self._config.backend == "auto":
            return on_numpy(f"while the back ends are checked on {self._latest}", self._first.warnings)
        return self._first

    def _step(self, message: Activations, ticket: Ticket | None) -> Iterator[Send]:
        start = time.perf_counter()
        try:
            values = self._compute(message)
        except BudgetSpent:
            # Nothing of this step has left the actor, so the launcher sends it again to the next life.
            log.info("the compile budget is spent")
            self.wants_restart = True
            return
        seconds = message.progress.seconds | {"kernel": time.perf_counter() - start}
        gradients = Gradients(
            attempt=message.attempt,
            revision=message.revision,
            values=values,
            update=message.update,
            progress=message.progress.model_copy(update={"seconds": seconds}),
        )
        yield Send(OPTIMIZER, gradients, ticket)

    def _compute(self, message: Activations) -> Array:
        if self._config.backend != "auto" and (error := self._choices[self._latest].exception()):
            del self._choices[self._latest]  # the next step checks again
            raise error
        choice = self._current()
        if choice != self._logged:
            log.info("running on %s: %s", choice.backend, choice.reason)
            self._logged = choice
        try:
            return gradients_of(message, self._backend(choice.backend))
        except (BudgetSpent, Unavailable):
            raise
        except Exception as error:  # a device can fail after it has passed its check
            if self._config.backend != "auto" or choice.backend == "numpy":
                raise
            values = gradients_of(message, self._backend("numpy"))  # if this fails too, the message is bad
            warning = f"The {choice.backend} kernel back end failed, and numpy took over: {error}"
            log.warning("%s", warning)
            self._choices[self._latest] = futures.Future()
            self._choices[self._latest].set_result(
                on_numpy(f"{choice.backend} failed in a step", [*choice.warnings, warning])
            )
            return values

    def _backend(self, name: str) -> Backend:
        if name not in self._backends:
            self._backends[name] = open_backend(name, self._config)
        return self._backends[name]
