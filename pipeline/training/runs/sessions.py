"""The pipeline's side of a run: its candidate, and a watch on the actors' memory."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from typing import Any

from afterturn.actors import footprint
from afterturn.pipeline.link.link import Link
from afterturn.pipeline.link.metrics import Metrics
from afterturn.pipeline.training.attempt import Attempt
from afterturn.schemas.errors import Conflict, NotFound
from afterturn.schemas.lessons import Turn
from afterturn.schemas.lora import LoraSpec
from afterturn.schemas.messages import runs
from afterturn.schemas.messages.control import CHECKPOINT, KERNEL, OPTIMIZER, Done
from afterturn.schemas.messages.serving import ChatTurn, Finished, Generate, Sampling, Text
from afterturn.schemas.messages.storage import Changed
from afterturn.schemas.messages.training import CheckpointName, FrozenAdapter, Stepped

_WATCH_SECONDS = 0.05


class Session(Attempt):
    """It begins with `initialize` or `restore`."""

    def __init__(self, link: Link, metrics: Metrics, adapter: str, spec: LoraSpec, seed: int) -> None:
        super().__init__(link, metrics, FrozenAdapter(adapter=adapter), spec, seed=seed)
        self.peak_bytes = 0
        self.closed = asyncio.Event()

    async def open(self, setup: runs.Setup) -> None:
        self._begin = self._begin.model_copy(update={"trainer": await self._link.replica()})
        await self._link.ask(
            [self._begin.trainer], runs.OpenRun(attempt=self._begin.attempt, setup=setup), Done
        )

    async def initialize(self, samples: list[runs.Sample]) -> None:
        message = runs.Initialize(begin=self._begin, samples=samples)
        self.revision = (await self._link.ask([self._begin.trainer, OPTIMIZER], message, Stepped)).revision

    async def restore(self, name: CheckpointName) -> None:
        begin = self._begin.model_copy(update={"checkpoint": name})
        self.revision = (
            await self._link.ask([CHECKPOINT, OPTIMIZER, begin.trainer], begin, Stepped)
        ).revision

    async def train(self, **fields: Any) -> Stepped:
        return await self._advance(
            [self._begin.trainer, KERNEL, OPTIMIZER], runs.RunStep(**self._which(), **fields)
        )

    async def assess(self, **fields: Any) -> runs.Assessed:
        return await self._link.ask(
            [self._begin.trainer], runs.Assess(**self._which(), **fields), runs.Assessed
        )

    async def save(self, **fields: Any) -> None:
        save = runs.SaveCheckpoint(**self._which(), adapter=self._begin.adapter, **fields)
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


class Runs:
    def __init__(self, link: Link, metrics: Metrics) -> None:
        self._link = link
        self._metrics = metrics
        self._open: dict[int, Session] = {}
        self._adapters: set[str] = set()
        self._ids = itertools.count(1)

    def held_bytes(self) -> int:
        """By the actors on this machine."""
        roster = self._link.roster
        here = roster.members[OPTIMIZER].beat.peer.node
        peers = (member.beat.peer for member in roster.members.values())
        return footprint.resident(peer.pid for peer in peers if peer.node == here)

    async def survey(self, setup: runs.Setup) -> runs.Surveyed:
        return await self._link.ask([await self._link.replica()], runs.Survey(setup=setup), runs.Surveyed)

    @asynccontextmanager
    async def open(self, adapter: str, setup: runs.Setup) -> AsyncIterator[int]:
        if adapter in self._adapters:
            raise Conflict(f"adapter {adapter} is being trained by another run")
        self._adapters.add(adapter)
        try:
            spec = (await self.survey(setup)).spec
            session = Session(self._link, self._metrics, adapter, spec, setup.seed)
            self._open[number := next(self._ids)] = session
            watch = asyncio.create_task(self._watch(session))
            try:
                await session.open(setup)
                yield number
            finally:
                watch.cancel()
                self._open.pop(number).end()
        finally:
            self._adapters.discard(adapter)

    def session(self, number: int) -> Session:
        if number not in self._open:
            raise NotFound(f"run {number} is closed")
        return self._open[number]

    async def _watch(self, session: Session) -> None:
        while True:
            session.peak_bytes = max(session.peak_bytes, self.held_bytes())
            await asyncio.sleep(_WATCH_SECONDS)
