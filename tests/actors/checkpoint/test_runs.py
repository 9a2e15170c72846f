import pytest

from afterturn.actors.checkpoint.runs import RunCheckpoints
from afterturn.actors.optimizer.adamw import initial_state
from afterturn.schemas.errors import Damaged, NotFound
from afterturn.schemas.lora import LoraSpec
from afterturn.schemas.messages.runs import CheckpointState, SaveCheckpoint
from tests.records import SPEC


def save(store, steps, *names, first=False):
    asked = SaveCheckpoint(attempt=1, revision=0, adapter="a", names=names, notes=str(steps), first=first)
    store.save(CheckpointState(save=asked, state=initial_state(SPEC, 0).model_copy(update={"steps": steps})))


def test_best_and_last_are_kept_and_nothing_else(tmp_path):
    store = RunCheckpoints(tmp_path, "model")
    save(store, 1, "best", "last")
    save(store, 2, "last")
    save(store, 3, "last")
    assert (store.state("best").steps, store.notes()) == (1, {"best": "1", "last": "3"})
    assert len(list(tmp_path.glob("*.safetensors"))) == 2
    assert RunCheckpoints(tmp_path, "another model").notes() == {}
    save(store, 1, "last", first=True)
    with pytest.raises(NotFound):
        store.state("best")
    next(tmp_path.glob("*.safetensors")).write_bytes(b"torn")
    with pytest.raises(Damaged):
        store.state("last")


def test_a_spec_stored_before_there_were_methods_keeps_its_shape():
    stored = (
        '{"sites":[{"name":"site","layer":0,"inputs":5,"outputs":3}],"rank":2,"scale":2.0,"reach":"reply"}'
    )
    assert LoraSpec.model_validate_json(stored).shape == "76acca6a32d3"
