"""The client's side of `gateway.runs`."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel

from afterturn.pipeline.client.transport import Transport
from afterturn.schemas.errors import AfterturnError
from afterturn.schemas.lessons import Turn
from afterturn.schemas.messages.runs import Assessed, Measured, Sample, Setup, Surveyed
from afterturn.schemas.messages.serving import Sampling
from afterturn.schemas.messages.training import CheckpointName, Stepped


@dataclass(frozen=True)
class Room:
    """What the actors hold, and what the machine has free."""

    held_bytes: int
    free_bytes: int


class Remote:
    def __init__(self, transport: Transport, adapter: str) -> None:
        self.adapter = adapter
        self.peak_bytes = 0
        self._device_bytes = 0
        self._transport = transport
        self._own = f"/_runs/of/{quote(adapter)}"
        self._number = 0

    def status(self) -> dict[str, Any]:
        return dict(self._transport.call("GET", "/status"))

    def survey(self, setup: Setup) -> tuple[Surveyed, Room]:
        body = self._transport.call("POST", "/_runs/survey", _plain(setup))
        return Surveyed(**body["survey"]), Room(body["held_bytes"], body["free_bytes"])

    def measure(self, samples: Sequence[Sample], max_tokens: int) -> Measured:
        bare = [sample.model_dump(exclude={"labels"}) for sample in samples]
        return Measured(
            **self._transport.call("POST", "/_runs/measure", {"samples": bare, "max_tokens": max_tokens})
        )

    def notes(self, name: CheckpointName) -> str | None:
        notes: str | None = self._transport.call("GET", self._own)["notes"].get(name)
        return notes

    @contextlib.contextmanager
    def opened(self, setup: Setup) -> Iterator[None]:
        with contextlib.closing(self._transport.open("POST", self._own, _plain(setup))) as stream:
            self._number = next(stream)["id"]
            try:
                yield
            finally:
                # Waiting for the stream's end lets the next run on this adapter start at once.
                with contextlib.suppress(AfterturnError):
                    self._act("close")
                    next(stream, None)

    def begin(self, checkpoint: CheckpointName | None = None, samples: Sequence[Sample] = ()) -> None:
        self._act("begin", checkpoint=checkpoint, samples=samples)

    def step(self, **fields: Any) -> Stepped:
        stepped = Stepped(**_numbers(self._act("step", **fields)))
        self._device_bytes = stepped.device_bytes
        return stepped

    def assess(self, samples: Sequence[Sample], timed: int) -> Assessed:
        return Assessed(**_numbers(self._act("assess", samples=samples, timed=timed)))

    def generate(self, prompts: Sequence[list[Turn]], sampling: Sampling) -> list[tuple[str, int]]:
        return [(text, tokens) for text, tokens in self._act("generate", prompts=prompts, sampling=sampling)]

    def save(self, names: Sequence[CheckpointName], notes: str, first: bool) -> None:
        self._act("save", names=names, notes=notes, first=first)

    def serve(self) -> int:
        return int(self._act("serve"))

    def _act(self, verb: str, **fields: Any) -> Any:
        body = self._transport.call("POST", f"/_runs/{self._number}/{verb}", _plain(fields))
        self.peak_bytes = max(self.peak_bytes, body["peak_bytes"] + self._device_bytes)
        return body["result"]


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value.model_dump() if isinstance(value, BaseModel) else value


def _numbers(value: Any) -> Any:
    """JSON has null for a number that is not finite."""
    if isinstance(value, dict):
        return {name: _numbers(each) for name, each in value.items()}
    return list(map(_numbers, value)) if isinstance(value, list) else math.nan if value is None else value
