"""Events, as they happen."""

from typing import Self

from afterturn.pipeline.client.transport import Stream
from afterturn.schemas.errors import Unavailable
from afterturn.schemas.events import Event


class Subscription:
    """Has every event from its making on. Iteration ends when it or the pipeline is closed."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        next(stream)  # says that the subscription stands

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        try:
            return Event(**next(self._stream))
        except Unavailable:
            raise StopIteration from None

    def close(self) -> None:
        self._stream.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
