"""The client's side of `gateway.runs`."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from afterturn.pipeline.client.transport import Transport
from afterturn.pipeline.training.runs.handover import Advance, Items, News, Opening, Room
from afterturn.pipeline.training.runs.planning import Plan
from afterturn.pipeline.training.runs.progress import Progress
from afterturn.schemas.errors import AfterturnError
from afterturn.schemas.lessons import Example
from afterturn.schemas.messages.runs import Measured, Setup
from afterturn.schemas.messages.training import CheckpointName

_ITEMS_AT_ONCE = 256


class Remote:
    def __init__(self, transport: Transport, adapter: str) -> None:
        self.adapter = adapter
        self._transport = transport
        self._own = f"/_runs/of/{quote(adapter)}"
        self._route = ""

    def status(self) -> dict[str, Any]:
        return dict(self._transport.call("GET", "/status"))

    def survey(self, setup: Setup) -> Room:
        return Room(**self._transport.call("POST", "/_runs/survey", setup.model_dump()))

    def measure(self, samples: Sequence[Example], max_tokens: int) -> Measured:
        bare = [sample.model_dump(exclude={"labels"}) for sample in samples]
        return Measured(
            **self._transport.call("POST", "/_runs/measure", {"samples": bare, "max_tokens": max_tokens})
        )

    def notes(self, name: CheckpointName) -> str | None:
        notes: str | None = self._transport.call("GET", self._own)["notes"].get(name)
        return notes

    @contextlib.contextmanager
    def opened(self, plan: Plan, progress: Progress) -> Iterator[None]:
        """Hands the run over to the pipeline, and ends it on the way out."""
        tasks = plan.costs.tasks
        opening = Opening(
            setup=plan.setup,
            survey=plan.costs.survey,
            limits=plan.limits,
            progress=progress.model_dump_json(),
            tasks=[replace(task, splits={split: [] for split in task.splits}) for task in tasks],
        )
        with contextlib.closing(self._transport.open("POST", self._own, opening.model_dump())) as stream:
            self._route = f"/_runs/{next(stream)['id']}"
            try:
                for index, task in enumerate(tasks):
                    for split, items in task.splits.items():
                        for start in range(0, len(items), _ITEMS_AT_ONCE):
                            part = Items(task=index, split=split, items=items[start : start + _ITEMS_AT_ONCE])
                            self._transport.call("POST", f"{self._route}/items", part.model_dump())
                yield
            finally:
                # Waiting for the stream's end lets the next run on this adapter start at once.
                with contextlib.suppress(AfterturnError):
                    self._transport.call("DELETE", self._route)
                    next(stream, None)

    def news(self, stop: bool, mlflow_run: str | None) -> News:
        body = self._transport.call(
            "POST", f"{self._route}/news", Advance(stop=stop, mlflow_run=mlflow_run).model_dump()
        )
        return News.model_validate_json(body["news"])
