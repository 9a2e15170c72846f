"""Takes Activations. Sends Gradients to the optimizer."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from afterturn.actors.runtime import memory
from afterturn.actors.runtime.service import Send, Service
from afterturn.schemas.briefing import Briefing
from afterturn.schemas.messages.control import OPTIMIZER
from afterturn.schemas.messages.training import Activations, Gradients
from afterturn.schemas.wire import Message, Ticket


class KernelService(Service):
    def __init__(self, briefing: Briefing) -> None:
        self._config = briefing.config.kernel

    def handle(self, message: Message, ticket: Ticket | None) -> Iterator[Send]:
        match message:
            case Activations():
                yield Send(OPTIMIZER, self._gradients(message), ticket)
            case _:
                yield from super().handle(message, ticket)

    def report(self) -> dict[str, Any]:
        return {"backend": "numpy"}

    def _gradients(self, message: Activations) -> Gradients:
        start, spec = time.perf_counter(), message.spec
        values = np.empty(spec.size, np.float32)
        sites = zip(
            spec.pairs(memory.read(message.slot)),
            spec.pairs(values),
            message.inputs,
            message.output_gradients,
            strict=True,
        )
        with np.errstate(all="ignore"):  # the optimizer counts and skips what is not finite
            for (_, a, b), (_, da, db), x, g in sites:
                da[:] = spec.scale * (g @ b).T @ x
                db[:] = g.T @ (spec.scale * (x @ a.T))
        seconds = message.progress.seconds | {"kernel": time.perf_counter() - start}
        return Gradients(
            attempt=message.attempt,
            revision=message.revision,
            values=values,
            update=message.update,
            progress=message.progress.model_copy(update={"seconds": seconds}),
        )
