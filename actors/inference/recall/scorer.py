"""A small network that judges pairs of a message and a lesson. benchmarks/recall_fit.py fits its weights.

No cosine tells "my sister" from "my brother". So each word is judged beside its nearest word on the other
side, and the judgements are pooled: decomposable attention (Parikh et al., 2016), with a hard alignment.
"""

from collections.abc import Mapping
from functools import cache
from importlib import resources
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load

from afterturn.actors.inference.recall.evidence import Evidence, Side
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


# For a lesson's own question.
CERTAIN = Odds(20.0, 20.0, -20.0, -20.0, -20.0)


@cache
def shipped() -> dict[str, Array]:
    stored = load(resources.files(__package__).joinpath(WEIGHTS).read_bytes())
    return {name: values.astype(np.float32) for name, values in stored.items()}


def kinds(weights: Mapping[str, Any], features: Any, xp: ModuleType = np) -> Any:
    """A row of `Kinds` for each row of `Encoding.features`. `xp` is numpy, or PyTorch for fitting."""
    logits = _linear(weights, "kinds", features)
    odds = xp.exp(logits - xp.amax(logits, 1)[:, None])
    return odds / odds.sum(1)[:, None]


def odds(weights: Mapping[str, Any], seen: Evidence, xp: ModuleType = np) -> Any:
    """A row of `Odds` for each pair."""
    meanings = xp.tanh(_linear(weights, "meaning", seen.meanings))
    roles = xp.tanh(_linear(weights, "role", seen.states))[seen.parts]
    pooled = [
        *_pooled(weights, "asked", seen.asked, meanings, [roles], xp),
        *_pooled(weights, "told", seen.told, meanings, [], xp),
        2 * kinds(weights, seen.messages, xp)[seen.parts],
        xp.tanh(_linear(weights, "difference", seen.differences)),
        seen.overall,
    ]
    hidden = _linear(weights, "pair", xp.concatenate(pooled, 1)).clip(0)
    return _linear(weights, "odds", _linear(weights, "pair_2", hidden).clip(0) + hidden)


def _pooled(
    weights: Mapping[str, Any], name: str, side: Side, meanings: Any, more: list[Any], xp: ModuleType
) -> list[Any]:
    word, partner = meanings[side.rows], meanings[side.partners]
    inputs = xp.concatenate([side.features, word, abs(word - partner), *more], 2)
    judged = _linear(weights, f"{name}_2", _linear(weights, name, inputs).clip(0)).clip(0) * side.present
    return [xp.amax(judged, 1), judged.sum(1) / side.present.sum(1).clip(1) ** 0.5]


def _linear(weights: Mapping[str, Any], name: str, x: Any) -> Any:
    return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]
