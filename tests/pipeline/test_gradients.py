"""Gradients that have crossed the real sockets, between the real actors."""

import asyncio
import contextlib

import mlx.core as mx
import mlx.optimizers
import numpy as np
import pytest

from afterturn.actors.checkpoint import blocks
from afterturn.pipeline.launcher.launcher import Launcher
from afterturn.pipeline.launcher.options import Options
from afterturn.pipeline.launcher.settings import load_config
from afterturn.pipeline.training.attempt import Attempt
from afterturn.schemas.lessons import Example, Turn
from afterturn.schemas.messages.training import FrozenAdapter, Step
from tests import tiny
from tests.reference import Reference, relative_error


def example(*texts):
    turns = [
        Turn(role="assistant" if index % 2 else "user", content=text) for index, text in enumerate(texts[:-1])
    ]
    return Example(prompt=turns, answer=texts[-1])


# The first two share an answer, so they are one batch whose prompts differ in length.
EXAMPLES = [
    example("Where does my sister live?", "In the old city"),
    example("Hello", "Hello you", "Tell me where she lives now, please", "In the old city"),
    example("Which port?", "6543"),
]
ANCHORS = [example("What is the capital of the country?", None)]
KL_WEIGHT = 0.7


@contextlib.contextmanager
def actors(home, model, optimizer):
    lora = {"rank": 3, "alpha": 5.0, "targets": ["all"], "layers": 3}
    config = load_config({"lora": lora, "optimizer": optimizer})
    with contextlib.closing(
        Launcher(Options(home=str(home), model=str(model), config=config), print)
    ) as launcher:

        def states(reach, steps, anchors):
            """The candidate as it is stored before the first step, and after each."""
            core, held = launcher.core, [each.weighted(KL_WEIGHT) for each in anchors]

            async def train():
                spec, stored = core.spec.model_copy(update={"reach": reach}), []
                async with Attempt(core.link, core.metrics, FrozenAdapter(adapter=reach), spec) as attempt:
                    for step in range(steps + 1):
                        if step:
                            await attempt.step(Step(examples=[*EXAMPLES, *held]))
                        block = (await attempt.commit_origin()).adapter.origin.block
                        stored.append(blocks.decode(next(home.rglob(f"{block}.*")).read_bytes()))
                return stored

            return asyncio.run_coroutine_threadsafe(train(), launcher.loop).result()

        yield states


@pytest.mark.parametrize("kind", tiny.KINDS)
def test_gradients_match_autograd(kind, tiny_model, pipeline, tmp_path):
    # With no momentum and no clipping, Adam's first moment is the gradient that arrived.
    with actors(tmp_path, tiny_model(kind), {"beta1": 0.0, "clip_norm": 0.0}) as states:
        for reach in ("reply", "all"):
            _, before, after = states(reach, 2, ANCHORS)  # after one step, B is no longer zero
            spec = before.spec
            expected = Reference(tiny_model(kind), spec).gradient(
                before.weights, EXAMPLES, ANCHORS, KL_WEIGHT
            )
            assert relative_error(after.first_moment, expected) < 1e-4
            noise = 1e-6 * np.linalg.norm(expected)
            for (site, *found), (_, *wanted) in zip(
                spec.pairs(after.first_moment), spec.pairs(expected), strict=True
            ):
                for one, other in zip(found, wanted, strict=True):
                    assert np.linalg.norm(one - other) <= 1e-4 * np.linalg.norm(other) + noise, site.name


def test_ten_steps_match_mlx_adamw(tiny_model, pipeline, tmp_path):
    settings = {"learning_rate": 2e-3, "beta1": 0.9, "beta2": 0.999, "epsilon": 1e-6, "weight_decay": 0.1}
    with actors(tmp_path, tiny_model(), settings | {"clip_norm": 0.5}) as states:
        stored = states("all", 10, [])
    reference = Reference(tiny_model(), stored[0].spec)
    adamw = mlx.optimizers.AdamW(2e-3, betas=[0.9, 0.999], eps=1e-6, weight_decay=0.1, bias_correction=True)
    weights = {"flat": mx.array(stored[0].weights)}
    for _ in range(10):
        gradient = {"flat": mx.array(reference.gradient(weights["flat"], EXAMPLES))}
        weights = adamw.apply_gradients(mlx.optimizers.clip_grad_norm(gradient, 0.5)[0], weights)
    start = stored[0].weights
    assert stored[-1].steps == 10
    assert relative_error(stored[-1].weights - start, np.array(weights["flat"]) - start) < 1e-3
    assert relative_error(stored[-1].weights, np.array(weights["flat"])) < 1e-4
