"""AdamW, Adam and SGD with momentum on one flat buffer, as PyTorch defines them, and clipping."""

import math
from collections.abc import Iterator

import numpy as np

from afterturn.schemas.base import Array
from afterturn.schemas.config import OptimizerConfig
from afterturn.schemas.lora import HEAD, LoraSpec
from afterturn.schemas.versions import BlockState

# Values that are worked on at once, so that a whole model's temporaries stay in the processor's cache.
_CHUNK = 1 << 17


def initial_state(spec: LoraSpec, seed: int, extras: Array | None = None) -> BlockState:
    """A is random and B is zero, so a new block changes nothing."""
    weights, random = np.zeros(spec.size, np.float32), np.random.default_rng(seed)
    for site, a, _ in spec.pairs(weights):
        a[:] = random.uniform(-1, 1, a.shape) / math.sqrt(site.inputs)
    if extras is not None:
        weights[spec.pairs_size :] = extras
    zeros = np.zeros(spec.size, np.float32)
    return BlockState(spec=spec, weights=weights, first_moment=zeros, second_moment=zeros, steps=0)


def norm(values: Array) -> float:
    flat = values.reshape(-1)
    return math.sqrt(sum(np.square(flat[part], dtype=np.float64).sum() for part in chunks(0, flat.size)))


def chunks(start: int, end: int) -> Iterator[slice]:
    return (slice(first, min(first + _CHUNK, end)) for first in range(start, end, _CHUNK))


def clip(gradient: Array, spec: LoraSpec, config: OptimizerConfig) -> Array:
    """A copy."""
    clipped = gradient.copy()
    tensors = [clipped]
    if config.clip == "tensor":
        tensors = [t for _, *pair in spec.pairs(clipped) for t in pair] + [
            t for _, t in spec.tensors(clipped)
        ]
    for tensor in tensors if config.clip_norm else []:
        tensor *= config.clip_norm / max(norm(tensor), config.clip_norm)
    return clipped


def step(
    state: BlockState, gradient: Array, config: OptimizerConfig, rate: float, head_rate: float | None = None
) -> BlockState | None:
    """The next state, or None if any of it would not be finite. `state` is left as it is."""
    steps = state.steps + 1
    with np.errstate(all="ignore"):
        # Each chunk of the gradient's copy is read, and then takes the new weights.
        weights = clip(gradient, state.spec, config)
        first = np.empty_like(weights)
        second = state.second_moment if config.kind == "sgd" else np.empty_like(weights)
        for part, decays, is_head in _parts(state.spec):
            slope, old = weights[part], state.weights[part]
            pace = head_rate if is_head and head_rate is not None else rate
            decay = config.weight_decay * decays
            if config.kind == "adamw":
                old = old * (1 - pace * decay)
            else:
                slope = slope + decay * old
            if config.kind == "sgd":
                first[part] = config.momentum * state.first_moment[part] + slope
                weights[part] = old - pace * first[part]
            else:
                first[part] = config.beta1 * state.first_moment[part] + (1 - config.beta1) * slope
                second[part] = config.beta2 * state.second_moment[part] + (1 - config.beta2) * np.square(
                    slope
                )
                spread = np.sqrt(second[part]) / math.sqrt(1 - config.beta2**steps) + config.epsilon
                weights[part] = old - pace / (1 - config.beta1**steps) * first[part] / spread
            if not (np.isfinite(weights[part]).all() and np.isfinite(second[part]).all()):
                return None
    return BlockState(spec=state.spec, weights=weights, first_moment=first, second_moment=second, steps=steps)


def _parts(spec: LoraSpec) -> Iterator[tuple[slice, bool, bool]]:
    """Each chunk of the buffer, whether it decays, and whether it is a head's."""
    start = spec.pairs_size
    yield from ((part, True, False) for part in chunks(0, start))
    for tensor in spec.extras:
        for part in chunks(start, start + tensor.size):
            yield part, tensor.decays, tensor.name.startswith(HEAD)
        start += tensor.size
