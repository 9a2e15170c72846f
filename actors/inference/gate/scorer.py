"""Weighs the evidence. benchmarks/gate_fit.py fits the weights."""

from functools import cache
from importlib import resources

import orjson

from afterturn.actors.inference.gate.evidence import Evidence


@cache
def _weights() -> dict[str, dict[str, float]]:
    return orjson.loads(resources.files(__package__).joinpath("weights.json").read_bytes())  # type: ignore[no-any-return]


def score(evidence: Evidence, personal: bool) -> float:
    """Log-odds that the lesson answers. People reword their own facts more freely than the world's."""
    weights = _weights()["personal" if personal else "world"]
    return weights["bias"] + sum(weights[name] * value for name, value in evidence.items())
