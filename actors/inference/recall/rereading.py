"""Which of the scorer's pairs the reranker reads, and how their two opinions become one.

The two err on different messages, and neither knows how the other lessons fared. So a tiny network, which
benchmarks/blend_fit.py fits on cases that neither was fitted on, blends them.
"""

from collections.abc import Generator, Mapping
from dataclasses import replace
from functools import cache
from statistics import fmean
from types import ModuleType
from typing import Any

import numpy as np

from afterturn.actors.inference.recall.reranker import Reranker
from afterturn.actors.inference.recall.scorer import CERTAIN, Judged, Odds, best_of_each
from afterturn.actors.inference.recall.weights import linear, weights_in
from afterturn.schemas.base import Array

WEIGHTS = "blend.safetensors"
# It reads so many lessons, of those that have the least promise and are not too far behind the best.
_MOST, _LEAST, _BEHIND = 4, -5.0, 8.0
# Of a promise above this, no more counts: the message may need a second lesson.
_SURE = 6.0
# A promise is the scorer's log-odds and this many times the cosine, which finds what shares no word.
_PER_COSINE = 16.0
# The most that is left of the odds of a statement that was not worth reading.
_UNREAD = -4.0
# Log-odds. Nearly all that the reranker was tuned on is English, so it leans that way.
LEAST_ENGLISH = 2.5


@cache
def shipped() -> dict[str, Array]:
    return weights_in(__package__, WEIGHTS)


def reread(judged: list[Judged], reranker: Reranker) -> Generator[None, None, list[Judged]]:
    """A statement that it reads is left with one judgement, for the whole message."""
    chosen, seen = yield from opinions(judged, reranker, shipped())
    if not chosen:
        return judged
    odds = [Odds(*row) for row in blend(shipped(), seen).tolist()]
    found = {one.lesson: one._replace(odds=own) for one, own in zip(chosen, odds, strict=True)}
    most = Odds(_UNREAD, _UNREAD, _UNREAD, _UNREAD, max(each.private for each in odds))
    rest = [
        each._replace(odds=Odds(*map(min, each.odds, most))) if _is_readable(each) else each
        for each in judged
        if each.lesson not in found
    ]
    return [*found.values(), *rest]


def opinions(
    judged: list[Judged], reranker: Reranker, weights: Mapping[str, Array]
) -> Generator[None, None, tuple[list[Judged], Array]]:
    """The pairs that it read, and a row of all that is known of each. It reads short messages in English."""
    whole = next((each for each in judged if each.pair.part.whole), None)
    if whole is None or not (chosen := _likeliest(judged)):
        return [], np.empty(0)
    yield None
    part = whole.pair.part
    read = reranker.read(part.exchange, part.text, [each.pair.reading.text for each in chosen])
    if fmean(each.english for each in read) < LEAST_ENGLISH:
        return [], np.empty(0)
    asks = float(linear(weights, "asks", part.reading.encoding.features)[0])
    own = [
        [*one.odds, *other.odds, _PER_COSINE * _cosine(one)] for one, other in zip(chosen, read, strict=True)
    ]
    rows = np.clip(own, -12, 8) / 4
    # Each of those figures for the best of the other lessons.
    rivals = [np.delete(rows, index, 0).max(0, initial=-2.0) for index in range(len(rows))]
    about = np.tile([asks / 4, *whole.kinds, bool(part.exchange)], (len(rows), 1))
    chosen = [
        each._replace(pair=replace(each.pair, part=part), kinds=whole.kinds, asks=asks) for each in chosen
    ]
    return chosen, np.concatenate([rows, rivals, about], 1, dtype=np.float32)


def blend(weights: Mapping[str, Any], seen: Any, xp: ModuleType = np) -> Any:
    """A row of `Odds` for each row of `opinions`. `xp` is numpy, or PyTorch for fitting."""
    return linear(weights, "direct", seen) + linear(weights, "odds", xp.tanh(linear(weights, "hidden", seen)))


def _likeliest(judged: list[Judged]) -> list[Judged]:
    """Each with the part that needs it most."""
    ranked = best_of_each(judged, _promise)[:_MOST]
    least = max(_LEAST, min(_promise(ranked[0]), _SURE) - _BEHIND)
    return [each for each in ranked if _promise(each) > least and _is_readable(each)]


def _promise(judged: Judged) -> float:
    return judged.odds.needed + _PER_COSINE * _cosine(judged)


def _cosine(judged: Judged) -> float:
    return float(judged.pair.part.vector @ judged.pair.vector)


def _is_readable(judged: Judged) -> bool:
    """It was tuned on the user's own statements. The scorer alone does well on questions."""
    cue = judged.pair.cue
    return bool(cue.statement) and not (cue.preference or judged.pair.named or judged.odds is CERTAIN)
