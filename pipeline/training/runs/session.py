"""A run's candidate: an attempt that can also be assessed, saved and restored."""

from collections.abc import Sequence
from contextlib import aclosing

from afterturn.pipeline.link.link import Link
from afterturn.pipeline.link.metrics import Metrics
from afterturn.pipeline.training.attempt import Attempt
from afterturn.schemas.lessons import Example, Turn
from afterturn.schemas.lora import LoraSpec
from afterturn.schemas.messages import runs
from afterturn.schemas.messages.control import CHECKPOINT, OPTIMIZER, Done
from afterturn.schemas.messages.serving import ChatTurn, Finished, Generate, Sampling, Text
from afterturn.schemas.messages.storage import Changed
from afterturn.schemas.messages.training import CheckpointName, FrozenAdapter, Stepped


class Session(Attempt):
    """It begins with `initialize` or `restore`."""

    def __init__(self, link: Link, metrics: Metrics, adapter: str, spec: LoraSpec, seed: int) -> None:
        super().__init__(link, metrics, FrozenAdapter(adapter=adapter), spec, seed=seed)
        self.peak_bytes = 0

    async def open(self, setup: runs.Setup) -> None:
        self._begin = self._begin.model_copy(update={"trainer": await self._link.replica()})
        await self._link.ask(
            [self._begin.trainer], runs.OpenRun(attempt=self._begin.attempt, setup=setup), Done
        )

    async def initialize(self, samples: list[Example]) -> None:
        message = runs.Initialize(begin=self._begin, samples=samples)
        self.revision = (await self._link.ask([self._begin.trainer, OPTIMIZER], message, Stepped)).revision

    async def restore(self, name: CheckpointName) -> None:
        begin = self._begin.model_copy(update={"checkpoint": name})
        self.revision = (
            await self._link.ask([CHECKPOINT, OPTIMIZER, begin.trainer], begin, Stepped)
        ).revision

    async def assess(self, samples: list[Example], timed: int) -> runs.Assessed:
        assess = runs.Assess(**self._which(), samples=samples, timed=timed)
        return await self._link.ask([self._begin.trainer], assess, runs.Assessed)

    async def save(self, names: list[CheckpointName], notes: str, first: bool) -> None:
        save = runs.SaveCheckpoint(
            **self._which(), adapter=self._begin.adapter, names=names, notes=notes, first=first
        )
        await self._link.ask([OPTIMIZER, CHECKPOINT], save, Changed)

    async def generate(self, prompt: Sequence[Turn], sampling: Sampling) -> tuple[str, int]:
        """The candidate's reply, and its length in tokens."""
        begin, turns, text = self._begin, [ChatTurn(**turn.model_dump()) for turn in prompt], ""
        request = Generate(
            adapter=begin.adapter, version=0, messages=turns, sampling=sampling, attempt=begin.attempt
        )
        async with aclosing(self._link.stream([begin.trainer], request)) as answers:
            while not isinstance(answer := await anext(answers), Finished):
                text += answer.text if isinstance(answer, Text) else ""
        return text, answer.tokens
