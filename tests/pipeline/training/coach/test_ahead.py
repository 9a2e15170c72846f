"""A file's next lessons are trained ahead, and used only if nothing has changed. The actors are scripted."""

import asyncio

import pytest

from afterturn.pipeline.link.link import ActorLost
from afterturn.pipeline.link.metrics import Metrics
from afterturn.pipeline.training.coach import ahead
from afterturn.pipeline.training.coach.transaction import Plan, Transaction
from afterturn.schemas.config import Config
from afterturn.schemas.messages.storage import Lessons
from afterturn.schemas.messages.training import Begin, Commit, End, FrozenAdapter, Step
from tests.pipeline.training.coach.test_transaction import Actors, lesson
from tests.records import SPEC


class File(Actors):
    def __init__(self, count, poison=None):
        super().__init__()
        self.pending = [lesson(number).model_copy(update={"batch": 1}) for number in range(1, count + 1)]
        self._poison, self._transaction = poison, Transaction(self, Metrics(to_ray=False), Config())
        self._ahead = ahead.Ahead(self, self._transaction.begin)

    async def store(self, query, answer):
        return Lessons(lessons=self.pending[: query.limit])

    async def ask(self, route, message, answer):
        await asyncio.sleep(0)
        if any(each.answer == self._poison for each in getattr(message, "examples", []) if each.answer):
            self._poison = None
            self.lost = True
        if getattr(self, "lost", False):
            raise ActorLost("inference")
        return await super().ask(route, message, answer)

    async def turn(self, origin=None):
        first, self.lost = self.pending[0], False
        plan = Plan(FrozenAdapter(adapter="a", origin=origin), first.id, "learn", SPEC, False, first)
        async with self._ahead.turn(plan, first) as begun:
            await self._transaction.run(plan, begun)
        del self.pending[0]

    def seeds(self):
        return sorted(each.seed for each in self.got(Begin))

    def all_ended(self):
        return {each.attempt for each in self.got(Begin)} <= {each.attempt for each in self.got(End)}


def test_each_is_trained_once_and_committed_in_order_on_its_own_version():
    async def run():
        await file.turn()
        assert len(file.got(Begin)) == 8
        while file.pending:
            await file.turn()

    file = File(11)
    asyncio.run(run())
    assert file.seeds() == list(range(1, 12))
    assert [(each.learned, each.base) for each in file.got(Commit)] == [([n], n) for n in range(1, 12)]
    assert file.all_ended()


@pytest.mark.parametrize("change", ["text", "origin"])
def test_what_changed_in_the_meantime_is_trained_again(change):
    async def run():
        await file.turn()
        if change == "text":
            file.pending[0] = file.pending[0].model_copy(update={"answer": "Another"})
        await file.turn("new" if change == "origin" else None)

    file = File(2)
    asyncio.run(run())
    assert file.seeds() == [1, 2, 2]
    assert file.got(Commit)[-1].attempt == file.got(Begin)[-1].attempt == file.got(Step)[-1].attempt
    assert file.all_ended()


def test_candidates_that_no_turn_comes_for_are_ended(monkeypatch):
    async def run():
        await file.turn()
        assert not file.all_ended()
        await asyncio.sleep(0.05)

    monkeypatch.setattr(ahead, "_KEPT_SECONDS", 0.01)
    file = File(4)
    asyncio.run(run())
    assert file.all_ended()


def test_after_a_crash_the_suspects_train_alone():
    async def run():
        with pytest.raises(ActorLost):
            await file.turn()
        for _ in range(3):
            file.received.clear()
            await file.turn()
            assert len(file.got(Begin)) == 1

    file = File(3, poison="Answer 3")
    asyncio.run(run())
