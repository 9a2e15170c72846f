"""What the taps in the model are given for one call: the weights to apply, and what to record or skip."""

import copy
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import mlx.core as mx

from afterturn.actors.inference.model.methods import Tensors
from afterturn.schemas.base import Array
from afterturn.schemas.lora import LoraSpec, Method


class Lora:
    """A copy of one LoRA's weights, or another method's, on MLX's device."""

    def __init__(self, spec: LoraSpec, weights: Array, block: str = "") -> None:
        # Names its content: a stored block, or one copy of a candidate.
        self.block = block
        self.spec = spec
        self.nbytes = weights.nbytes
        self.pairs = {site.name: (mx.array(a), mx.array(b)) for site, a, b in spec.pairs(weights)}
        self.extras = {tensor.name: mx.array(values) for tensor, values in spec.tensors(weights)}
        self._cast: dict[int, Tensors] = {}

    def with_extras(self, extras: Tensors) -> "Lora":
        if not extras:
            return self
        other = copy.copy(self)
        other.extras, other._cast = self.extras | extras, {}
        return other

    def standing_in(self, weights: Mapping[str, mx.array]) -> Tensors:
        """Its fully tuned weights, in the types of those that they stand in for."""
        if id(weights) not in self._cast:
            own = self.extras.items()
            self._cast[id(weights)] = {
                name: each.astype(weights[name].dtype) for name, each in own if name in weights
            }
        return self._cast[id(weights)]

    def change(self, site: str, x: mx.array) -> mx.array:
        a, b = self.pairs[site]
        return (self.spec.scale * (x.astype(mx.float32) @ a.T)) @ b.T


def on_prompt(loras: Sequence[Lora]) -> list[Lora]:
    return [lora for lora in loras if lora.spec.reach == "all"]


@dataclass
class Capture:
    """What a training pass records. The gradient with respect to a site's zero probe is its `g`."""

    probes: dict[str, mx.array]
    dropout: float = 0.0
    # A pass that is run again drops the same inputs.
    seed: int = 0
    inputs: dict[str, mx.array] = field(default_factory=dict)

    def dropped(self, site: str, x: mx.array) -> mx.array:
        key = mx.random.key(zlib.crc32(f"{self.seed} {site}".encode()))
        return x * mx.random.bernoulli(1 - self.dropout, x.shape, key=key) / (1 - self.dropout)


@dataclass
class Pass:
    """What the taps do during one call of the model."""

    lora: Lora | None = None
    capture: Capture | None = None
    # Applied beside `lora` and never captured: to every row of the batch, and to one row each.
    frozen: Sequence[Lora] = ()
    row_loras: Sequence[Sequence[Lora]] = ()
    # Layers below `skip` return `skipped` and build no graph.
    skip: int = 0
    skipped: Any = None
    # Layers from `stop` on are left out as well.
    stop: int | None = None
    # Stand in for the model's weights of the same names.
    weights: Tensors = field(default_factory=dict)
    outputs: dict[int, Any] = field(default_factory=dict)

    def using(self, method: Method) -> list[Lora]:
        return [each for each in (*self.frozen, self.lora) if each and each.spec.method == method]
