"""Models that are not built like Llama: experts, convolutions and recurrent state."""

import mlx.core as mx
import numpy as np
import pytest

from afterturn.actors.inference.model.base_model import BaseModel
from afterturn.actors.inference.model.network import Lora, Pass
from afterturn.actors.inference.model.prefixes import finish
from afterturn.actors.inference.training.batches import Batches
from afterturn.actors.inference.training.trainer import Trainer
from afterturn.pipeline.launcher.settings import load_config
from afterturn.schemas.lessons import Example, Turn
from afterturn.schemas.messages.training import Step
from afterturn.schemas.recall import with_notes
from tests import templates, tiny

ASKED = [Turn(role="user", content="Where does my sister live?")]
TWO_LAYERS = load_config({"lora": {"layers": 2}})


@pytest.mark.parametrize(
    ("kind", "target"),
    [("qwen3_moe", "o_proj"), ("mixtral", "o_proj"), ("gpt_oss", "o_proj"), ("lfm2", "w2")],
)
def test_a_model_with_no_down_proj_learns_with_the_default_targets(tmp_path, kind, target):
    base = BaseModel.load(tiny.build(kind, tmp_path, dtype="bfloat16"), TWO_LAYERS)
    spec, step = base.spec, Step(examples=[Example(prompt=ASKED, answer="In the old city")])
    assert [(site.layer, site.name.rsplit(".", 1)[1]) for site in spec.sites] == [(2, target), (3, target)]
    trainer = Trainer(base.network, Batches(base, 2**24), 0.0)
    weights = 0.05 * np.random.default_rng(0).standard_normal(spec.size, np.float32)

    def seen():
        passes = finish(trainer.batches.prepare(step.examples, spec))
        return finish(trainer.differentiate(step, passes, Lora(spec, weights)))

    before = seen()
    for (_, a, b), x, g in zip(spec.pairs(weights), before.inputs, before.output_gradients, strict=True):
        b -= 0.1 * np.sign(g.T @ (x @ a.T))
    assert seen().loss < before.loss - 0.1


@pytest.fixture(scope="module")
def recurrent(tmp_path_factory):
    return BaseModel.load(
        tiny.build("qwen3_5", tmp_path_factory.mktemp("qwen"), templates.THINKING), TWO_LAYERS
    )


@pytest.mark.parametrize("notes", [[], ["She lives in the old city."]])
@pytest.mark.parametrize("thinks", [False, True])
def test_recurrent_state_is_reused_in_the_next_turn(recurrent, notes, thinks):
    def prompt(turns):
        return recurrent.template.prompt(turns, options={"enable_thinking": thinks})

    earlier = [Turn(role="user", content="Tell me more " * 10), Turn(role="assistant", content="No")]
    first = [*earlier, *ASKED]
    second = prompt([*first, Turn(role="assistant", content="Here"), *ASKED])
    recurrent.prefixes.clear()
    finish(recurrent.prefixes.fill(prompt(with_notes(first, notes))[:-1], (), prompt(first)))
    cache, reused = finish(recurrent.prefixes.fill(second[:-1]))
    assert reused >= len(prompt(earlier[:1] if notes else first)) - 8
    continued = recurrent.network.logits(mx.array([second[-1:]]), cache, Pass())[0, -1]
    np.testing.assert_allclose(
        continued, recurrent.network.logits(mx.array([second]), None, Pass())[0, -1], atol=2e-4
    )


def test_a_lesson_keeps_no_recurrent_state_for_most_frozen_layers(tmp_path, monkeypatch):
    """Qwen3.5-4B has 24 such layers of 2 MiB each, and all of a lesson's prompts must fit in 128 MiB."""
    monkeypatch.setitem(
        tiny._CONFIGS,
        "qwen3_5",
        tiny._CONFIGS["qwen3_5"] | {"num_hidden_layers": 32, "full_attention_interval": 4},
    )
    base = BaseModel.load(tiny.build("qwen3_5", tmp_path), load_config({}))
    examples = [Example(prompt=[Turn(role="user", content=f"Why {each}")], answer="No") for each in "abcde"]
    state = finish(base.prefixes.fill([5, 6]))[0][0].nbytes
    batches = Batches(base, 64 * state)
    fresh = []
    for _ in range(2):
        for group in (examples, [Example(prompt=ASKED, answer=None, base_tokens=1)]):
            finish(batches.prepare(group, base.spec))
        fresh.append(batches.fresh_tokens)
    assert fresh[0] == fresh[1] > 0
