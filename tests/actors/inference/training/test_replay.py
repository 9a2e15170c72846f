"""Rows that are kept alone and stacked must train exactly as rows that are not."""

import numpy as np
import pytest

from afterturn.actors.inference.model.base_model import BaseModel
from afterturn.actors.inference.model.network import Lora
from afterturn.actors.inference.model.prefixes import finish
from afterturn.actors.inference.training.batches import Batches
from afterturn.actors.inference.training.trainer import Trainer
from afterturn.pipeline.launcher.settings import load_config
from afterturn.schemas.lessons import Example, Teacher, Turn
from afterturn.schemas.messages.training import Step
from tests.reference import relative_error


def row(text, answer, system="Name the team.", **fields):
    prompt = [Turn(role="system", content=system), Turn(role="user", content=text)]
    return Example(prompt=prompt, answer=answer, **fields)


ROWS = [
    row("my dog", "red"),
    row("Which port does the server use?", "the blue team", weight=-0.5),
    row("my dog and cat", "green", system="Answer."),
    row("Where is the river?", " city", opening="In the old", ends=False, teacher=Teacher()),
]


@pytest.mark.parametrize("kind", ["llama", "qwen3", "gemma3"])
def test_stacked_rows_give_the_same_loss_and_gradient(tiny_model, kind):
    base = BaseModel.load(tiny_model(kind), load_config({"lora": {"layers": 2}}))
    trainer = Trainer(base.network, Batches(base, 2**26))
    lora = Lora(base.spec, 0.05 * np.random.default_rng(0).standard_normal(base.spec.size, np.float32))

    def differentiated(rows):
        passes = finish(trainer.prepare(rows, lora))
        found = finish(trainer.differentiate(Step(examples=rows), passes, lora))
        products = [g.T @ x for x, g in zip(found.inputs, found.output_gradients, strict=True)]
        return [score.loss for score in found.scores], np.stack(products)

    replayed = [each.model_copy(update={"replayed": True}) for each in ROWS]
    differentiated(replayed[::-1])  # so that they come from the cache, in another order
    fresh = trainer.batches.fresh_tokens
    losses, gradient = differentiated(replayed)
    assert kind == "gemma3" or trainer.batches.fresh_tokens == fresh  # its windows cannot be kept
    expected_losses, expected = differentiated(ROWS)
    assert losses == pytest.approx(expected_losses, abs=1e-3)
    assert relative_error(gradient, expected) < 1e-3
