import numpy as np
import pytest

from afterturn.actors.optimizer import adamw
from afterturn.actors.optimizer.service import OptimizerService
from afterturn.actors.runtime import memory
from afterturn.schemas.config import OptimizerConfig
from afterturn.schemas.errors import Unavailable
from afterturn.schemas.messages.control import Peer
from afterturn.schemas.messages.training import (
    Apply,
    Begin,
    CommitOrigin,
    End,
    Gradients,
    Release,
    Restore,
    Stepped,
    Update,
)
from tests.records import SPEC, briefing


@pytest.fixture
def optimizer(tmp_path):
    service = OptimizerService(briefing(tmp_path))
    send(service, Restore(begin=Begin(attempt=1, trainer="inference", adapter="a", spec=SPEC), state=None))
    return service


def send(service, message):
    return next((each.message for each in service.handle(message, None)), None)


def gradients(revision, value=1.0, loss=1.0, tokens=1, update=True):
    values = np.full(SPEC.size, value, np.float32)
    progress = Stepped(loss=loss, tokens=tokens)
    return Gradients(
        attempt=1, revision=revision, values=values, update=Update() if update else None, progress=progress
    )


def state(service, revision):
    return send(service, CommitOrigin(attempt=1, revision=revision, adapter="a")).state


def test_no_step_is_applied_twice_or_after_its_attempt(optimizer):
    revision = send(optimizer, gradients(0)).progress.revision
    with pytest.raises(Unavailable):
        send(optimizer, gradients(0))
    assert state(optimizer, revision).steps == 1
    send(optimizer, End(attempt=1))
    with pytest.raises(Unavailable):
        send(optimizer, gradients(revision))


def test_a_beginning_that_arrives_after_its_end_leaves_no_candidate(optimizer):
    slots = optimizer.report()["slots"]
    send(optimizer, End(attempt=2))
    with pytest.raises(Unavailable):
        send(
            optimizer,
            Restore(begin=Begin(attempt=2, trainer="inference", adapter="a", spec=SPEC), state=None),
        )
    with pytest.raises(Unavailable):
        send(optimizer, CommitOrigin(attempt=2, revision=0, adapter="a"))
    assert optimizer.report()["slots"] == slots


@pytest.mark.parametrize("bad", [{"value": np.nan}, {"value": np.inf}, {"loss": np.nan}, {"loss": np.inf}])
def test_what_is_not_finite_is_skipped_and_counted(optimizer, bad):
    revision = send(optimizer, gradients(0)).progress.revision
    before = state(optimizer, revision)
    progress = send(optimizer, gradients(revision, **bad)).progress
    after = state(optimizer, progress.revision)
    assert progress.skipped
    assert optimizer.report()["skipped_steps"] == 1
    for part in ("weights", "first_moment", "second_moment", "steps"):
        np.testing.assert_array_equal(getattr(after, part), getattr(before, part))


def test_gradients_add_up_by_tokens(optimizer):
    revision = send(optimizer, gradients(0, 0.01, tokens=3, update=False)).progress.revision
    revision = send(optimizer, gradients(revision, 0.05, tokens=1, update=False)).progress.revision
    progress = send(optimizer, Apply(attempt=1, revision=revision, update=Update())).progress
    assert progress.gradient_norm == pytest.approx(0.02 * SPEC.size**0.5)


def test_a_slot_is_reused_only_once_it_is_released_or_its_reader_has_died(optimizer):
    first = send(optimizer, gradients(0))
    weights = memory.read(first.slot).copy()
    second = send(optimizer, gradients(first.progress.revision))
    third = send(optimizer, gradients(second.progress.revision))
    np.testing.assert_array_equal(memory.read(first.slot), weights)
    send(optimizer, Release(slot=first.slot, reader="inference"))
    fourth = send(optimizer, gradients(third.progress.revision))
    assert fourth.slot.path == first.slot.path
    slots = optimizer.report()["slots"]
    optimizer.meet(
        {"optimizer": Peer(name="optimizer", address="", pid=1, node="n", started=0)}, {"inference"}
    )
    send(optimizer, gradients(fourth.progress.revision))
    assert optimizer.report()["slots"] <= slots


def test_clipping_is_global_or_for_each_tensor():
    gradient = np.ones(SPEC.size, np.float32)
    assert adamw.norm(adamw.clip(gradient, SPEC, OptimizerConfig(clip_norm=0.5))) == pytest.approx(0.5)
    each = adamw.clip(gradient, SPEC, OptimizerConfig(clip_norm=0.5, clip="tensor"))
    assert [adamw.norm(tensor) for _, *pair in SPEC.pairs(each) for tensor in pair] == pytest.approx(
        [0.5, 0.5]
    )
    np.testing.assert_array_equal(adamw.clip(gradient, SPEC, OptimizerConfig(clip_norm=100.0)), gradient)
