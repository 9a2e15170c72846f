"""What a layer of this model costs on this device, measured once on its lowest layers."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import mlx.core as mx
import mlx.nn as nn
from mlx.utils import tree_flatten

from afterturn.actors import footprint
from afterturn.actors.footprint import MEGABYTE
from afterturn.actors.inference.model.network import Network, Pass
from afterturn.actors.inference.training.batch import Batch
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lora import LoraSpec
from afterturn.schemas.messages.runs import Sizes

_LAYERS = 4
_SHORT, _LONG = 32, 128
# Weights, gradients and moments, in the three actors that hold them.
_STATE_COPIES = 12


@dataclass(frozen=True)
class Readings:
    token_bytes: float
    pair_bytes: float
    flops_per_second: float


class Gauge:
    def __init__(self, network: Network, limit_megabytes: int) -> None:
        # The actors on this machine.
        self.pids: list[int] = []
        self._network = network
        self._limit = limit_megabytes * MEGABYTE
        self._layers = min(_LAYERS, network.depth)

    @cached_property
    def sizes(self) -> Sizes:
        width = self._network.hidden(mx.array([[0]]), None, Pass()).shape[-1]
        return sizes_of(self._network.model, width, self._network.dtype.size)

    @cached_property
    def readings(self) -> Readings:
        short, long = (self._kept(length) / length / self._layers for length in (_SHORT, _LONG))
        pair_bytes = max(long - short, 0) / (_LONG - _SHORT)
        flops = 2 * self.sizes.layer_parameters * self._layers * _LONG
        speed = flops / min(self._seconds() for _ in range(3))
        return Readings(long - pair_bytes * _LONG, pair_bytes, speed)

    def lacks_room(self, spec: LoraSpec, batches: Sequence[Batch]) -> InvalidInput | None:
        """Why a lesson's step would pass `limits.memory_megabytes`, if it would."""
        if not self._limit:
            return None
        tokens, length = (
            sum(each.size for each in batches),
            max(each.shape[1] for each in batches),
        )
        layers, kept = self._network.depth - spec.lowest_layer, self.readings
        needed = (
            footprint.layers_bytes(layers, tokens, length, kept.token_bytes, kept.pair_bytes)
            + footprint.taps_bytes(spec, tokens)
            + 3 * footprint.captured_bytes(spec, tokens)
            + footprint.logits_bytes(
                sum(len(row.targets) for each in batches for row in each.rows), self.sizes.vocabulary
            )
            + _STATE_COPIES * 4 * spec.size
        )
        held = footprint.resident(self.pids) + (mx.get_active_memory() if on_gpu() else 0)
        if held + needed <= self._limit:
            return None
        return InvalidInput(
            f"a step needs about {needed / MEGABYTE:.0f} MB, the actors hold {held / MEGABYTE:.0f} MB, "
            f"and limits.memory_megabytes is {self._limit // MEGABYTE}: raise it, or shorten the lesson"
        )

    def _run(self, length: int, weights: dict[str, mx.array]) -> mx.array:
        tokens = mx.arange(10, 10 + length)[None]
        return self._network.hidden(tokens, None, Pass(stop=self._layers, weights=weights))

    def _seconds(self) -> float:
        start = time.perf_counter()
        mx.eval(self._run(_LONG, {}))
        return time.perf_counter() - start

    def _kept(self, length: int) -> int:
        """MLX keeps all that it computes from a traced array until the trace ends."""
        network, kept = self._network, []

        def trace(weights: dict[str, mx.array]) -> mx.array:
            before, states = mx.get_active_memory(), self._run(length, weights)
            mx.eval(states)
            kept.append(mx.get_active_memory() - before)
            return mx.stop_gradient(states).sum()

        low = [
            name for name, value in network.weights.items() if value.ndim == 1 and network.layer_of(name) == 0
        ]
        with network.training():
            mx.grad(trace)({name: network.weights[name] for name in low})
        return kept[0]


def give_back() -> None:
    """Returns freed memory to the system."""
    mx.clear_cache()
    footprint.trim()


def on_gpu() -> bool:
    return mx.default_device() != mx.cpu


def sizes_of(model: Any, width: int, item_bytes: int) -> Sizes:
    """`item_bytes` is the size of a float as the model is, or will be, held."""
    arrays: Any = dict(tree_flatten(model.parameters())).values()
    layers = [module for layer in model.layers for module in layer.modules()]
    packed = sum(
        each.weight.size * 32 // each.bits for each in layers if isinstance(each, nn.QuantizedLinear)
    )
    return Sizes(
        depth=len(model.layers),
        width=width,
        vocabulary=model(mx.array([[0]])).shape[-1],
        layer_parameters=(packed + sum(each.weight.size for each in layers if isinstance(each, nn.Linear)))
        // len(model.layers),
        bytes=sum(
            each.size * item_bytes if mx.issubdtype(each.dtype, mx.floating) else each.nbytes
            for each in arrays
        ),
    )
