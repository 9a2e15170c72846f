"""The runs that are open, and a watch on the actors' memory for each."""

import asyncio
import itertools
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property

import psutil

from afterturn.actors import footprint
from afterturn.pipeline.link.link import Link
from afterturn.pipeline.link.metrics import Metrics
from afterturn.pipeline.training.runs.costs import Costs
from afterturn.pipeline.training.runs.handover import Advance, News, Opening, Room
from afterturn.pipeline.training.runs.order import Order
from afterturn.pipeline.training.runs.progress import Progress
from afterturn.pipeline.training.runs.run import Run
from afterturn.pipeline.training.runs.session import Session
from afterturn.pipeline.training.runs.summary import RunSummary, figures
from afterturn.schemas.errors import Conflict, NotFound
from afterturn.schemas.messages import runs
from afterturn.schemas.messages.control import OPTIMIZER

_WATCH_SECONDS = 0.05
_REMEMBERED = 20


class OpenRun:
    def __init__(self, adapter: str, session: Session, opening: Opening) -> None:
        self.session = session
        self.opening = opening
        self.closed = asyncio.Event()
        self._progress = Progress.model_validate_json(opening.progress)
        self._summary = RunSummary(adapter=adapter, status="running", started=time.time())

    async def advance(self, asked: Advance) -> News:
        news = await self._run.advance(asked)
        if news.outcome:
            ending = {key: news.outcome.get(key) for key in ("status", "reason", "version")}
            self._summary = self._summary.model_copy(update=ending)
        return news

    def summary(self, closed: bool = False) -> RunSummary:
        left = closed and self._summary.status == "running"
        ending = {"status": "interrupted", "reason": "its client left"} if left else {}
        return self._summary.model_copy(update=figures(self._progress) | ending)

    @cached_property
    def _run(self) -> Run:
        """Made once all the items are there."""
        opening, progress = self.opening, self._progress
        costs = Costs(progress.config, opening.survey, opening.tasks, Order(progress.config, opening.tasks))
        self._summary = self._summary.model_copy(update={"steps": costs.order.steps})
        return Run(self.session, costs, opening.limits, progress)


class Runs:
    def __init__(self, link: Link, metrics: Metrics) -> None:
        self._link = link
        self._metrics = metrics
        self._open: dict[int, OpenRun] = {}
        self._adapters: set[str] = set()
        self._ended: deque[RunSummary] = deque(maxlen=_REMEMBERED)
        self._ids = itertools.count(1)

    def held_bytes(self) -> int:
        """By the actors on this machine."""
        roster = self._link.roster
        here = roster.members[OPTIMIZER].beat.peer.node
        peers = (member.beat.peer for member in roster.members.values())
        return footprint.resident(peer.pid for peer in peers if peer.node == here)

    async def survey(self, setup: runs.Setup) -> Room:
        survey = await self._link.ask([await self._link.replica()], runs.Survey(setup=setup), runs.Surveyed)
        return Room(survey=survey, held_bytes=self.held_bytes(), free_bytes=psutil.virtual_memory().available)

    @asynccontextmanager
    async def open(self, adapter: str, opening: Opening) -> AsyncIterator[int]:
        if adapter in self._adapters:
            raise Conflict(f"adapter {adapter} is being trained by another run")
        self._adapters.add(adapter)
        try:
            session = Session(self._link, self._metrics, adapter, opening.survey.spec, opening.setup.seed)
            self._open[number := next(self._ids)] = OpenRun(adapter, session, opening)
            watch = asyncio.create_task(self._watch(session))
            try:
                await session.open(opening.setup)
                yield number
            finally:
                watch.cancel()
                self._ended.append(self._open[number].summary(closed=True))
                self._open.pop(number).session.end()
        finally:
            self._adapters.discard(adapter)

    def summaries(self) -> list[RunSummary]:
        """Those that are open, and the last that ended. The newest is first."""
        found = [*self._ended, *(each.summary() for each in self._open.values())]
        return sorted(found, key=lambda each: each.started or 0, reverse=True)

    def __getitem__(self, number: int) -> OpenRun:
        if number not in self._open:
            raise NotFound(f"run {number} is closed")
        return self._open[number]

    async def _watch(self, session: Session) -> None:
        while True:
            session.peak_bytes = max(session.peak_bytes, self.held_bytes())
            await asyncio.sleep(_WATCH_SECONDS)
