"""What happens in a pipeline, for whoever listens."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from afterturn.schemas.events import Event

_BACKLOG = 1000


class Events:
    def __init__(self) -> None:
        self._queues: set[asyncio.Queue[Event]] = set()

    def emit(self, event: Event) -> None:
        for queue in self._queues:
            if queue.full():  # a listener that does not keep up loses the oldest
                queue.get_nowait()
            queue.put_nowait(event)

    @contextmanager
    def subscribe(self) -> Iterator[asyncio.Queue[Event]]:
        queue: asyncio.Queue[Event] = asyncio.Queue(_BACKLOG)
        self._queues.add(queue)
        try:
            yield queue
        finally:
            self._queues.remove(queue)
