"""AdamW on one flat buffer: bias correction, decoupled decay, and clipping."""

import math

import numpy as np

from afterturn.schemas.base import Array
from afterturn.schemas.config import OptimizerConfig
from afterturn.schemas.lora import LoraSpec
from afterturn.schemas.versions import BlockState


def initial_state(spec: LoraSpec, seed: int) -> BlockState:
    """A is random and B is zero, so a new block changes nothing."""
    weights, random = np.zeros(spec.size, np.float32), np.random.default_rng(seed)
    for site, a, _ in spec.pairs(weights):
        a[:] = random.uniform(-1, 1, a.shape) / math.sqrt(site.inputs)
    zeros = np.zeros_like(weights)
    return BlockState(spec=spec, weights=weights, first_moment=zeros, second_moment=zeros, steps=0)


def norm(values: Array) -> float:
    return math.sqrt(np.square(values, dtype=np.float64).sum())


def clip(gradient: Array, spec: LoraSpec, config: OptimizerConfig) -> Array:
    if not config.clip_norm:
        return gradient
    clipped = gradient.copy()
    tensors = [clipped] if config.clip == "global" else [t for _, *pair in spec.pairs(clipped) for t in pair]
    for tensor in tensors:
        tensor *= config.clip_norm / max(norm(tensor), config.clip_norm)
    return clipped


def step(state: BlockState, gradient: Array, config: OptimizerConfig, rate: float) -> BlockState | None:
    """The next state, or None if any of it would not be finite. `state` is left as it is."""
    steps = state.steps + 1
    with np.errstate(all="ignore"):
        gradient = clip(gradient, state.spec, config)
        first = config.beta1 * state.first_moment + (1 - config.beta1) * gradient
        second = config.beta2 * state.second_moment + (1 - config.beta2) * np.square(gradient)
        spread = np.sqrt(second) / math.sqrt(1 - config.beta2**steps) + config.epsilon
        weights = state.weights * (1 - rate * config.weight_decay)
        weights -= rate / (1 - config.beta1**steps) * first / spread
    if not (np.isfinite(weights).all() and np.isfinite(second).all()):
        return None
    return BlockState(spec=state.spec, weights=weights, first_moment=first, second_moment=second, steps=steps)
