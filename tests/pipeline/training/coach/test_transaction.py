"""Nothing is committed that was not verified. The actors' answers are scripted."""

import asyncio

import pytest

from afterturn.pipeline.link.metrics import Metrics
from afterturn.pipeline.training.coach.transaction import NotLearned, Overruled, Plan, Transaction
from afterturn.schemas.config import Config, LearningConfig
from afterturn.schemas.lessons import Lesson
from afterturn.schemas.messages.training import (
    Begin,
    Commit,
    End,
    FrozenAdapter,
    Score,
    Step,
    Stepped,
    Verdict,
    Verify,
)
from afterturn.schemas.versions import Entry
from tests.records import SPEC

MAX_STEPS = 6


def lesson(number):
    about = {"id": number, "adapter": "a", "status": "pending", "created": 0, "batch": number}
    return Lesson(form="question", question=f"Question {number}?", answer=f"Answer {number}", **about)


class Actors:
    """In the link's place. Every step looks right, and `verdicts` says which checks agree."""

    def __init__(self, verdicts=(), misrouted=None, skips=False):
        self.received = []
        self._verdicts, self._misrouted, self._skips = iter(verdicts), misrouted or {}, skips

    async def replica(self):
        return "inference"

    def tell(self, actor, message):
        self.received.append(message)

    async def ask(self, route, message, answer):
        self.received.append(message)
        right = next(self._verdicts, True) if isinstance(message, Verify) else not self._skips
        scores = [Score(loss=0, worst=0, right=right)] * len(getattr(message, "examples", []))
        if isinstance(message, Verify):
            return Verdict(scores=scores, misrouted=self._misrouted)
        return Stepped(scores=scores, skipped=self._skips)

    def learn(self, **more):
        config = Config(learning=LearningConfig(max_steps=MAX_STEPS))
        plan = Plan(FrozenAdapter(adapter="a"), 4, "learn", SPEC, False, lesson(3), **more)
        asyncio.run(Transaction(self, Metrics(to_ray=False), config).run(plan))

    def got(self, kind):
        return [each for each in self.received if isinstance(each, kind)]


def test_training_goes_on_until_the_check_passes_and_then_commits_once():
    (actors := Actors([False, False])).learn(supersedes=[1])
    order = [type(each) for each in actors.received if not isinstance(each, End)]
    assert order == [Begin, *[Step, Verify] * 3, Commit]
    [commit] = actors.got(Commit)
    assert (commit.base, commit.learned, commit.lessons, commit.supersedes) == (4, [3], [3], {1: 3})


@pytest.mark.parametrize(
    ("script", "cause"),
    [({"verdicts": [False] * 99}, f"not learned in {MAX_STEPS} steps"), ({"skips": True}, "not finite")],
)
def test_a_failure_commits_nothing_and_frees_the_candidate(script, cause):
    with pytest.raises(NotLearned, match=cause):
        (actors := Actors(**script)).learn()
    assert not actors.got(Commit) and actors.got(End)


def test_steps_use_a_shortlist_until_a_check_on_all_tokens_disagrees():
    (actors := Actors([False])).learn()
    assert [step.shortlist for step in actors.got(Step)] == [True, False]


def test_a_lesson_whose_question_leads_to_a_newer_one_is_overruled():
    with pytest.raises(Overruled) as caught:
        (actors := Actors(misrouted={3: 7})).learn()
    assert caught.value.by == 7 and not actors.got(Commit)


def test_a_shared_block_goes_on_from_its_weights_and_its_old_lessons_are_checked():
    entry = Entry(block="old", lessons=[1, 2], trained=[1, 2], shape=SPEC.shape, parameters=SPEC.size)
    (actors := Actors()).learn(entry=entry, old=[lesson(2)], supersedes=[1])
    assert actors.got(Begin)[0].block == "old"
    assert {each.answer for each in actors.got(Verify)[-1].examples} == {"Answer 2", "Answer 3"}
    assert [(each.replaces, each.lessons) for each in actors.got(Commit)] == [("old", [2, 3])]
    with pytest.raises(NotLearned, match="the adapter is full"):
        Actors([False] * 99).learn(entry=entry, old=[lesson(2)])
