"""Weighs the evidence. benchmarks/gate_fit.py fits the weights."""

from functools import cache
from importlib import resources

import orjson

from afterturn.actors.inference.recall.evidence import Evidence

_NEARLY_OPEN = -2.0  # log-odds
_RELATED, _VERY_NEAR = 0.3, 0.75  # cosines
_AGAINST = (
    "modifier_swapped",
    "wants_other",
    "indefinite",
    "tone_advice",
    "tone_how",
    "tone_can",
    "tone_task",
)


@cache
def _weights() -> dict[str, dict[str, float]]:
    return orjson.loads(resources.files(__package__).joinpath("weights.json").read_bytes())  # type: ignore[no-any-return]


def score(evidence: Evidence, personal: bool) -> float:
    """Log-odds that the lesson answers. People reword their own facts more freely than the world's."""
    weights = _weights()["personal" if personal else "world"]
    return weights["bias"] + sum(weights[name] * value for name, value in evidence.items())


def is_near_enough(evidence: Evidence) -> bool:
    """The fallback for a question about the user's own affairs, which the base model cannot answer."""
    if score(evidence, personal=True) < _NEARLY_OPEN or any(evidence[name] for name in _AGAINST):
        return False
    if evidence["recalls"]:
        return evidence["cosine"] >= _RELATED and bool(
            evidence["subject_shared"] or not evidence["thing_new"]
        )
    return bool(evidence["subject_shared"]) and evidence["cosine"] >= _VERY_NEAR
