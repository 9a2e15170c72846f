"""Training that the app drives itself."""

import contextlib
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from afterturn.pipeline.client.transport import Transport
from afterturn.schemas.errors import Unavailable


@dataclass(frozen=True)
class Losses:
    """The mean cross-entropy over all answer tokens, and over those of each answer."""

    loss: float
    losses: list[float]
    tokens: int


@dataclass(frozen=True)
class Updated:
    gradient_norm: float
    # The loss or the gradient was not finite, so the weights are as they were.
    skipped: bool


class Trainer:
    """Get one from `Adapter.trainer`. Nothing that it trains is served or stored before `save`."""

    def __init__(self, transport: Transport, route: str) -> None:
        self._transport = transport
        self._route = route

    def forward_backward(self, examples: Iterable[Mapping[str, Any]]) -> Losses:
        """Adds the gradient of `{"question", "answer"}` or `{"messages"}` examples, weighted by tokens."""
        body = self._post("forward_backward", examples=[dict(each) for each in examples])
        loss, *losses = (math.nan if each is None else each for each in (body["loss"], *body["losses"]))
        return Losses(loss, losses, body["tokens"])

    def optim_step(self, learning_rate: float | None = None) -> Updated:
        body = self._post("optim_step", learning_rate=learning_rate)
        return Updated(body["gradient_norm"], body["skipped"])

    def save(self) -> int:
        """Serves the weights as a new version, and returns its number. Training can go on."""
        return int(self._post("save")["version"])

    def close(self) -> None:
        with contextlib.suppress(Unavailable):
            self._transport.call("DELETE", self._route)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _post(self, verb: str, **body: Any) -> Any:
        return self._transport.call("POST", f"{self._route}/{verb}", body)
