"""Gives the adapters turns of one lesson or rebuild each, and does the chores when none needs one."""

import asyncio
import logging
import math
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Protocol, get_args

from afterturn.pipeline.link.ledger import Ledger
from afterturn.pipeline.link.link import ActorLost, Link
from afterturn.pipeline.link.metrics import Metrics
from afterturn.pipeline.training.coach.agenda import Agenda
from afterturn.pipeline.training.coach.auditor import Auditor
from afterturn.pipeline.training.coach.facts import Facts
from afterturn.pipeline.training.coach.planner import Planner
from afterturn.pipeline.training.coach.sweeper import Sweeper
from afterturn.pipeline.training.coach.transaction import Transaction
from afterturn.schemas.config import Config
from afterturn.schemas.errors import AfterturnError, Conflict, Damaged, NotFound, Unavailable
from afterturn.schemas.lessons import LessonKind
from afterturn.schemas.lora import LoraSpec
from afterturn.schemas.messages.storage import Changed, Recover

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.2
_REST_SECONDS = 3.0
_IDLE_SECONDS = 0.5
# Once a turn has lasted this long, another adapter's begins beside it, and they share the actors.
_LONG_TURN_SECONDS = 3.0
_MAX_TURNS = 4
_CRASHES_FORGIVEN, _MAX_DOUBLINGS = 3, 10


class Chore(Protocol):
    """Idle work. It is cancelled as soon as an adapter has a lesson, and asked again afterwards."""

    def due(self) -> Iterable[str]: ...

    async def run(self, name: str, /) -> None: ...


class _Turn:
    def __init__(self, adapter: str, work: Callable[["_Turn"], Awaitable[None]]) -> None:
        self.adapter = adapter
        self.began = time.monotonic()
        self.task = asyncio.ensure_future(work(self))
        self._held: set[int] = set()
        self._taken_back: set[int] = set()

    def hold(self, lessons: Sequence[int]) -> None:
        self._held = set(lessons)
        self.take_back(())

    def take_back(self, lessons: Iterable[int]) -> None:
        """The news can arrive between the answer that names a lesson and `hold`."""
        self._taken_back.update(lessons)
        if self._held & self._taken_back:
            self.task.cancel()


class Coach:
    def __init__(self, link: Link, ledger: Ledger, metrics: Metrics, config: Config, spec: LoraSpec) -> None:
        self.transaction = Transaction(link, metrics, config)
        self._agenda = agenda = Agenda(link, ledger, metrics)
        self.learners, self.rebuilders = agenda.learners, agenda.rebuilders
        self.before_learning = agenda.before_learning
        sweeper = Sweeper(link, ledger)
        facts = Facts(link, Planner(link, ledger, config, spec), self.transaction, sweeper)
        self.learners.update(dict.fromkeys(get_args(LessonKind), facts))
        self.rebuilders["exact"] = facts
        self.chores: list[Chore] = [Auditor(link, ledger), sweeper]
        self._link = link
        self._ledger = ledger
        self._turns: dict[str, _Turn] = {}
        self._chore: _Turn | None = None
        self._last_turn: dict[str, float] = {}
        self._busy = time.monotonic()
        self._resting_until: dict[tuple[Chore, str], float] = {}
        self._troubles: Counter[tuple[Chore, str]] = Counter()
        ledger.on_taken_back = self._take_back

    async def run(self) -> None:
        try:
            while True:
                if self._ledger.outdated:
                    await self._guarded(None, self._ledger.refresh)
                else:
                    await self._ledger.next_change(self._begin_what_is_due())
        finally:
            for turn in filter(None, (*self._turns.values(), self._chore)):
                turn.task.cancel()

    def _begin_what_is_due(self) -> float | None:
        """Says how soon to look again, if nothing changes before."""
        now, ledger = time.monotonic(), self._ledger
        self._turns = {name: turn for name, turn in self._turns.items() if not turn.task.done()}
        resting = {name for name in ledger.stalled if now - self._last_turn.get(name, 0) < _REST_SECONDS}
        waiting = [name for name in ledger.due() if name not in resting and name not in self._turns]
        if not (waiting or self._turns):
            return self._begin_chore(now) or (_REST_SECONDS if resting else None)
        if self._chore is not None:
            self._chore.task.cancel()
        if not waiting:
            return _REST_SECONDS if resting else None
        name = min(waiting, key=lambda each: self._last_turn.get(each, 0))
        # After a crash an adapter works alone, so that the next crash is not blamed on another's lesson.
        if self._turns and (
            len(self._turns) >= _MAX_TURNS or self._agenda.crashes.keys() & {name, *self._turns}
        ):
            return None
        if (
            age := now - max((turn.began for turn in self._turns.values()), default=-math.inf)
        ) < _LONG_TURN_SECONDS:
            return _LONG_TURN_SECONDS - age
        self._turns[name] = self._begin(name, self._take_turn)
        return _LONG_TURN_SECONDS

    def _begin_chore(self, now: float) -> float | None:
        if self._chore is not None and not self._chore.task.done():
            return None
        if now - self._busy < _IDLE_SECONDS:
            return _IDLE_SECONDS
        self._resting_until = {key: until for key, until in self._resting_until.items() if until > now}
        for chore in self.chores:
            if name := next((each for each in chore.due() if (chore, each) not in self._resting_until), None):
                self.chores.remove(chore)
                self.chores.append(chore)
                self._chore = self._begin(name, partial(self._do_chore, chore))
                return None
        return _REST_SECONDS if self._resting_until else None

    def _begin(self, name: str, work: Callable[[_Turn], Awaitable[None]]) -> _Turn:
        turn = _Turn(name, work)
        turn.task.add_done_callback(lambda _: self._ledger.wake())
        return turn

    async def _take_turn(self, turn: _Turn) -> None:
        name = turn.adapter
        try:
            error = await self._guarded(name, partial(self._agenda.work_on, name, turn.hold))
        except asyncio.CancelledError:
            self._agenda.crashes.pop(name, None)
            raise
        finally:
            self._busy = self._last_turn[name] = time.monotonic()
        if error is not None:
            self._ledger.stall(name, error)

    async def _do_chore(self, chore: Chore, turn: _Turn) -> None:
        """One that keeps failing, or keeps crashing an actor, rests for longer each time."""
        key = chore, turn.adapter

        async def work() -> None:
            try:
                await chore.run(turn.adapter)
            except ActorLost:
                self._troubles[key] += 1
                raise
            del self._troubles[key]

        failed = await self._guarded(turn.adapter, work) is not None
        self._troubles[key] += failed
        if failed or self._troubles[key] > _CRASHES_FORGIVEN:
            rest = _REST_SECONDS * 2 ** min(self._troubles[key] - 1, _MAX_DOUBLINGS)
            self._resting_until[key] = time.monotonic() + rest

    async def _guarded(self, name: str | None, work: Callable[[], Awaitable[None]]) -> AfterturnError | None:
        """Returns the error, if it is of a kind that trying again at once will not mend."""
        lasting = None
        try:
            try:
                await work()
                return None
            except Damaged:
                with suppress(NotFound):
                    await self._link.store(Recover(adapter=name or ""), Changed)
        except (Unavailable, Conflict, NotFound) as error:  # the version changed, so plan again
            log.info("%s: will try again: %s", name, error)
            self._ledger.outdated = True
        except Exception as error:  # the coach must outlive any one adapter's trouble
            log.warning("%s: %s", name, error, exc_info=not isinstance(error, AfterturnError))
            lasting = error if isinstance(error, AfterturnError) else AfterturnError(error)
        await asyncio.sleep(_RETRY_SECONDS)
        return lasting

    def _take_back(self, name: str, lessons: Sequence[int] | None) -> None:
        """With no lessons named, all of them."""
        if self._chore is not None and self._chore.adapter == name:
            self._chore.task.cancel()
        if turn := self._turns.get(name):
            if lessons is None:
                turn.task.cancel()
            else:
                turn.take_back(lessons)
