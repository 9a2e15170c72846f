"""A small network that judges pairs of a message and a lesson. benchmarks/scorer_fit.py fits its weights.

No cosine tells "my sister" from "my brother". So each word is judged beside its nearest word on the other
side, and the judgements are pooled: decomposable attention (Parikh et al., 2016), with a hard alignment.
A second pass shows each word what the other likely lessons made of it. That tells a second fact, which
accounts for words of its own, from a lesser match for the same words.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from afterturn.actors.inference.recall.evidence import Evidence, Pair, Side
from afterturn.actors.inference.recall.weights import linear, weights_in
from afterturn.schemas.base import Array

WEIGHTS = "scorer.safetensors"
# That of the encoder which they were fitted to.
WIDTH = 384


class Kinds(NamedTuple):
    """What a message is. The shares add up to 1."""

    # Open questions: about the user's own affairs, and any other.
    own: float
    world: float
    # A question to be answered with yes or no, and two questions in one.
    check: float
    several: float
    # A task that involves the user's affairs, and one that stands alone.
    task: float
    work: float
    advice: float
    # It asks for nothing.
    remark: float
    # "What do you know about me?"
    profile: float


class Odds(NamedTuple):
    """Log-odds about one pair."""

    needed: float
    # The part is a plain question, and the lesson is its answer, or says yes to it, or says no.
    answers: float
    confirms: float
    denies: float
    # The part asks for something that only the user could have told.
    private: float


class Judged(NamedTuple):
    pair: Pair
    # Of the pair's part, and of the user's earlier messages.
    kinds: Kinds
    earlier: list[Kinds]
    odds: Odds
    # Once the reranker has read the whole message: the log-odds that it only asks, and sets no task.
    asks: float | None = None

    @property
    def lesson(self) -> int:
        return self.pair.cue.lesson

    @property
    def is_reread(self) -> bool:
        """The odds are then for the whole message, and less extreme than the scorer's own."""
        return self.asks is not None

    @property
    def is_request(self) -> bool:
        return self.kinds.remark < 0.3


# For a lesson's own question.
CERTAIN = Odds(20.0, 20.0, -20.0, -20.0, -20.0)


def best_of_each(judged: Sequence[Judged], key: Callable[[Judged], float]) -> list[Judged]:
    """Each lesson with its best part, best first, and of two as good the newer."""
    best = {each.lesson: each for each in sorted(judged, key=key)}
    return sorted(best.values(), key=lambda each: (-key(each), -each.lesson))


@cache
def shipped() -> list[dict[str, Array]]:
    """The weights of each network. They were fitted apart, but for `kinds`, which is the same in all."""
    stacks = weights_in(__package__, WEIGHTS)
    return [dict(zip(stacks, each, strict=True)) for each in zip(*stacks.values(), strict=True)]


def kinds(weights: Mapping[str, Any], features: Any, xp: ModuleType = np) -> Any:
    """A row of `Kinds` for each row of `Encoding.features`. `xp` is numpy, or PyTorch for fitting."""
    logits = linear(weights, "kinds", features)
    odds = xp.exp(logits - xp.amax(logits, 1)[:, None])
    return odds / odds.sum(1)[:, None]


def odds(networks: Sequence[Mapping[str, Array]], seen: Evidence) -> Any:
    """A row of `Odds` for each pair. One network alone is too sure of its mistakes."""
    return np.mean([passes(weights, seen)[1] for weights in networks], axis=0)


def passes(weights: Mapping[str, Any], seen: Evidence, xp: ModuleType = np) -> tuple[Any, Any]:
    """The odds of each pair by itself, and then beside its rivals: the other lessons for the same part."""
    meanings = xp.tanh(linear(weights, "meaning", seen.meanings))
    roles = xp.tanh(linear(weights, "role", seen.states))[seen.parts]
    asked = _judged(weights, "asked", seen.asked, meanings, [roles], xp)
    pooled = [
        *_pooled(asked, seen.asked, xp),
        *_pooled(_judged(weights, "told", seen.told, meanings, [], xp), seen.told, xp),
        2 * kinds(weights, seen.messages, xp)[seen.parts],
        xp.tanh(linear(weights, "difference", seen.differences)),
        seen.overall,
    ]
    hidden = linear(weights, "pair", xp.concatenate(pooled, 1)).clip(0)
    hidden = linear(weights, "pair_2", hidden).clip(0) + hidden
    alone = linear(weights, "odds", hidden)

    # A rival counts by its own odds, so unlikely ones change nothing, however many there are.
    places = xp.arange(len(alone))
    rivals = (seen.parts[:, None] == seen.parts) & (places[:, None] != places)
    shares = rivals * xp.exp(alone[:, 0].clip(-20, 5))
    shares = shares / (1 + shares.sum(1)[:, None])
    theirs = (shares @ asked.reshape(len(asked), -1)).reshape(asked.shape)
    contested = linear(weights, "contest", xp.concatenate([asked, theirs], 2)).clip(0) * seen.asked.present
    beside = xp.concatenate([hidden, shares @ hidden, *_pooled(contested, seen.asked, xp)], 1)
    return alone, alone + linear(weights, "beside_2", linear(weights, "beside", beside).clip(0))


def _judged(
    weights: Mapping[str, Any], name: str, side: Side, meanings: Any, more: list[Any], xp: ModuleType
) -> Any:
    word, partner = meanings[side.rows], meanings[side.partners]
    inputs = xp.concatenate([side.features, word, abs(word - partner), *more], 2)
    return linear(weights, f"{name}_2", linear(weights, name, inputs).clip(0)).clip(0) * side.present


def _pooled(judged: Any, side: Side, xp: ModuleType) -> list[Any]:
    return [xp.amax(judged, 1), judged.sum(1) / side.present.sum(1).clip(1) ** 0.5]
