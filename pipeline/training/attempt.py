"""One candidate, from its beginning to its commit: the coach's side of `messages.training`."""

import itertools
import time
from typing import Any, Self

from afterturn.pipeline.link.link import Link
from afterturn.pipeline.link.metrics import Metrics
from afterturn.schemas.lessons import Example
from afterturn.schemas.lora import LoraSpec
from afterturn.schemas.messages.control import CHECKPOINT, KERNEL, OPTIMIZER
from afterturn.schemas.messages.listening import ReadSpelling, Spelling
from afterturn.schemas.messages.serving import Passage, Write, Written
from afterturn.schemas.messages.storage import Changed
from afterturn.schemas.messages.training import (
    Apply,
    Begin,
    Commit,
    CommitOrigin,
    CommitStudy,
    End,
    FrozenAdapter,
    Step,
    Stepped,
    Update,
    Verdict,
    Verify,
)
from afterturn.schemas.messages.weights import ReadCandidate, Weights

_ids = itertools.count(1)


class Attempt:
    """Use it with `async with`. Leaving without a commit leaves the served version as it was."""

    def __init__(
        self,
        link: Link,
        metrics: Metrics,
        frozen_adapter: FrozenAdapter,
        spec: LoraSpec,
        block: str | None = None,
        seed: int = 0,
    ) -> None:
        self.revision = 0
        self._frozen_adapter = frozen_adapter
        self._link = link
        self._metrics = metrics
        self._begin = Begin(
            attempt=next(_ids), trainer="", adapter=frozen_adapter.adapter, spec=spec, block=block, seed=seed
        )

    async def __aenter__(self) -> Self:
        begin = self._begin = self._begin.model_copy(update={"trainer": await self._link.replica()})
        try:
            await self._link.ask([CHECKPOINT, OPTIMIZER, begin.trainer], begin, Stepped)
        except BaseException:
            self.end()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self.end()

    def end(self) -> None:
        for actor in (OPTIMIZER, self._begin.trainer):
            self._link.tell(actor, End(attempt=self._begin.attempt))

    async def step(self, step: Step) -> Stepped:
        step = step.model_copy(update={**self._which(), "frozen_adapter": self._frozen_adapter})
        return await self._advance([self._begin.trainer, KERNEL, OPTIMIZER], step)

    async def write(self, request: Write) -> list[Passage]:
        """With the candidate on."""
        blocks = [*filter(None, [self._frozen_adapter.origin]), *request.blocks]
        own = {"attempt": self._begin.attempt, "adapter": self._begin.adapter, "blocks": blocks}
        return (await self._link.ask([self._begin.trainer], request.model_copy(update=own), Written)).passages

    async def spelling(self, preference: str) -> Spelling:
        return await self._link.ask([self._begin.trainer], ReadSpelling(preference=preference), Spelling)

    async def weights(self) -> Weights:
        return await self._link.ask([self._begin.trainer], ReadCandidate(**self._which()), Weights)

    async def apply(self, update: Update) -> Stepped:
        return await self._advance([OPTIMIZER, self._begin.trainer], Apply(**self._which(), update=update))

    async def verify(self, **fields: Any) -> Verdict:
        verify = Verify(**self._which(), frozen_adapter=self._frozen_adapter, **fields)
        return await self._link.ask([self._begin.trainer], verify, Verdict)

    async def commit(self, **fields: Any) -> Changed:
        begin = self._begin
        commit = Commit(**self._which(), adapter=begin.adapter, continues=begin.block is not None, **fields)
        return await self._link.ask([OPTIMIZER, CHECKPOINT], commit, Changed)

    async def commit_study(self, lesson: int, examples: list[Example]) -> Changed:
        under = self._frozen_adapter
        commit = CommitStudy(
            **self._which(), adapter=under.adapter, lesson=lesson, origin=under.origin, examples=examples
        )
        return await self._link.ask([OPTIMIZER, CHECKPOINT], commit, Changed)

    async def commit_origin(self) -> Changed:
        commit = CommitOrigin(**self._which(), adapter=self._frozen_adapter.adapter)
        return await self._link.ask([OPTIMIZER, CHECKPOINT], commit, Changed)

    async def _advance(self, route: list[str], message: Step | Apply) -> Stepped:
        start = time.perf_counter()
        stepped = await self._link.ask(route, message, Stepped)
        self.revision = stepped.revision
        self._metrics.record_step(stepped, time.perf_counter() - start)
        return stepped

    def _which(self) -> dict[str, Any]:
        return {"attempt": self._begin.attempt, "revision": self.revision}
