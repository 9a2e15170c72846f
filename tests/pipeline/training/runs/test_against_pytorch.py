"""Losses, optimizers, schedules and repetition controls, against PyTorch's on the same numbers."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from afterturn.actors.inference.model import loss
from afterturn.actors.inference.serving.sampling import Sampler
from afterturn.actors.optimizer import adamw
from afterturn.actors.optimizer.candidate import Candidate
from afterturn.pipeline.training.runs.order import lr_scale
from afterturn.schemas.config import OptimizerConfig
from afterturn.schemas.lora import Tensor
from afterturn.schemas.messages.serving import Sampling
from afterturn.schemas.messages.training import Stepped, Update
from afterturn.schemas.runs import ScheduleConfig
from tests.records import SPEC

RANDOM = np.random.default_rng(0)
LOGITS, OTHER = 3 * RANDOM.standard_normal((2, 6, 11), np.float32)
TARGETS = RANDOM.integers(11, size=6)
SHARES = RANDOM.dirichlet(np.ones(11), 6).astype(np.float32)


def agree(found, compute):
    logits = torch.tensor(LOGITS, requires_grad=True)
    expected = compute(logits)
    expected.sum().backward()
    np.testing.assert_allclose(found.losses, expected.detach(), rtol=1e-5)
    np.testing.assert_allclose(found.gradient, logits.grad, atol=2e-6)


@pytest.mark.parametrize("smoothing", [0.0, 0.2])
def test_cross_entropies(smoothing):
    options, shares = {"label_smoothing": smoothing, "reduction": "none"}, torch.tensor(SHARES)
    agree(
        loss.cross_entropy(LOGITS, TARGETS, smoothing),
        lambda x: F.cross_entropy(x, torch.tensor(TARGETS), **options),
    )
    agree(loss.soft_cross_entropy(LOGITS, SHARES, smoothing), lambda x: F.cross_entropy(x, shares, **options))
    smoothed = (1 - smoothing) * shares + smoothing / 2
    agree(
        loss.binary_cross_entropy(LOGITS, SHARES, smoothing),
        lambda x: F.binary_cross_entropy_with_logits(x, smoothed, reduction="none").mean(1),
    )


def test_distillation():
    def expected(x):
        kl = F.kl_div(F.log_softmax(x / 3, 1), F.softmax(torch.tensor(OTHER) / 3, 1), reduction="none").sum(1)
        return 0.7 * 9 * kl + 0.3 * F.cross_entropy(x, torch.tensor(TARGETS), reduction="none")

    agree(
        loss.mixed(loss.cross_entropy(LOGITS, TARGETS), loss.distillation(OTHER, LOGITS, 3.0), 0.7), expected
    )


@pytest.mark.parametrize("kind", ["adamw", "adam", "sgd"])
def test_optimizers_with_clipping_a_head_and_no_decay_on_norms(kind):
    extras = [Tensor(name="norm", shape=[7], decays=False), Tensor(name="head.a.weight", shape=[2, 70_000])]
    spec, random = SPEC.model_copy(update={"extras": extras}), np.random.default_rng(1)
    state = adamw.initial_state(spec, 0, random.standard_normal(spec.size - spec.pairs_size, np.float32))
    config = OptimizerConfig(
        kind=kind, beta1=0.9, beta2=0.95, momentum=0.8, weight_decay=0.3, clip_norm=200.0
    )
    cuts = [spec.pairs_size, spec.pairs_size + 7]
    parts = [
        torch.tensor(each, dtype=torch.float64, requires_grad=True) for each in np.split(state.weights, cuts)
    ]
    groups = [
        {"params": parts[:1]},
        {"params": parts[1:2], "weight_decay": 0},
        {"params": parts[2:], "lr": 0.05},
    ]
    own = {"momentum": 0.8} if kind == "sgd" else {"betas": (0.9, 0.95)}
    theirs = {"adamw": torch.optim.AdamW, "adam": torch.optim.Adam, "sgd": torch.optim.SGD}[kind]
    optimizer = theirs(groups, lr=0.02, weight_decay=0.3, **own)
    for step in range(8):
        gradient = random.standard_normal(spec.size, np.float32) * (
            1 if step % 2 else 0.1
        )  # clipped, and not
        state = adamw.step(state, gradient, config, 0.02, 0.05)
        for part, values in zip(parts, np.split(gradient, cuts), strict=True):
            part.grad = torch.tensor(values, dtype=torch.float64)
        torch.nn.utils.clip_grad_norm_(parts, 200.0)
        optimizer.step()
    for found, part in zip(np.split(state.weights, cuts), parts, strict=True):
        np.testing.assert_allclose(found, part.detach(), atol=2e-4, rtol=1e-5)


def test_an_update_is_the_weighted_mean_of_each_tasks_mean_over_tokens():
    candidate = Candidate(adamw.initial_state(SPEC, 0), "inference")
    for value, tokens, task, weight in [(1, 1, "a", 1), (5, 3, "a", 1), (8, 100, "b", 3)]:
        candidate.add(np.full(SPEC.size, value, np.float32), Stepped(tokens=tokens, task=task, weight=weight))
    assert candidate.update(OptimizerConfig(), Update()) == pytest.approx((4 + 3 * 8) / 4 * SPEC.size**0.5)


@pytest.mark.parametrize(("kind", "restarts"), [("cosine", 0), ("cosine", 2), ("linear", 0), ("constant", 0)])
@pytest.mark.parametrize("warmup", [4, 0.1])
def test_schedules(kind, restarts, warmup):
    optimizer, lr = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1.0), torch.optim.lr_scheduler
    rising = lr.LinearLR(optimizer, 1 / 5, total_iters=4)
    after = {
        "cosine": lambda: lr.CosineAnnealingWarmRestarts(optimizer, 36 // (restarts + 1), eta_min=0.2),
        "linear": lambda: lr.LinearLR(optimizer, 1.0, 0.2, total_iters=36),
        "constant": lambda: lr.ConstantLR(optimizer, 1.0),
    }[kind]()
    theirs = lr.SequentialLR(optimizer, [rising, after], [4])
    ours = ScheduleConfig(kind=kind, warmup=warmup, restarts=restarts, floor=0.2)
    for step in range(40):
        assert lr_scale(ours, step, 40) == pytest.approx(optimizer.param_groups[0]["lr"]), step
        optimizer.step()
        theirs.step()


@pytest.mark.parametrize(("penalty", "size"), [(1.5, 0), (1.0, 1), (1.0, 2), (1.2, 3)])
def test_repetition_controls_choose_what_transformers_would(penalty, size):
    from transformers import NoRepeatNGramLogitsProcessor, RepetitionPenaltyLogitsProcessor

    sampler, chosen = Sampler(Sampling(repetition_penalty=penalty, no_repeat_ngram=size)), []
    logits = np.linspace(1.0, -1.0, 24, dtype=np.float32)
    for _ in range(20):
        tokens, scores = torch.tensor([chosen], dtype=torch.long), torch.tensor(logits[None])
        if chosen:
            scores = RepetitionPenaltyLogitsProcessor(penalty)(tokens, scores)
            scores = NoRepeatNGramLogitsProcessor(size)(tokens, scores) if size else scores
        chosen.append(sampler.choose(logits))
        assert chosen[-1] == scores.argmax()
    assert len(set(chosen)) > 1
