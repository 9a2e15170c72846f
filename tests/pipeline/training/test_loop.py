"""The one training loop, against an attempt whose steps are scripted."""

import asyncio

import pytest

from afterturn.pipeline.training.loop import Diverged, train
from afterturn.schemas.messages.training import Step, Stepped

UPDATE, PART = Step(examples=[]), Step(examples=[], update=None)


class Scripted:
    def __init__(self, skipped=()):
        self.sent = []
        self._skipped = skipped

    async def step(self, step):
        self.sent.append(step)
        return Stepped(revision=len(self.sent), skipped=len(self.sent) in self._skipped)


def run(attempt, course, seen):
    async def consume():
        async for results in train(attempt, course):
            seen.append([each.revision for each in results])

    asyncio.run(consume())
    return seen


def test_an_update_gives_the_results_of_all_its_steps_in_order():
    assert run(attempt := Scripted(), [[PART, PART, UPDATE], [UPDATE]], []) == [[1, 2, 3], [4]]
    assert attempt.sent == [PART, PART, UPDATE, UPDATE]


def test_a_course_sees_each_result_before_it_gives_the_next_step():
    seen = []

    def until_three_are_seen():
        while len(seen) < 3:
            yield [UPDATE]

    run(attempt := Scripted(), until_three_are_seen(), seen)
    assert len(attempt.sent) == 3


def test_only_five_skipped_updates_in_a_row_end_it():
    assert len(run(Scripted({1, 2, 3, 4, 6, 7, 8, 9}), [[UPDATE]] * 10, [])) == 10
    with pytest.raises(Diverged, match="learning_rate"):
        run(attempt := Scripted(range(2, 100)), [[UPDATE]] * 10, seen := [])
    assert len(attempt.sent) == len(seen) == 6
