"""A run's passes through the model: forward from the cached lower layers, and backward.

Checkpointing keeps only each layer's input, and runs the layer again on the way back. It is done here and
not by `mx.checkpoint`, which frees nothing while the loss is evaluated inside the trace.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any

import mlx.core as mx
import numpy as np

from afterturn.actors.inference.model.methods import Tensors
from afterturn.actors.inference.model.network import Capture, Lora, Network, Pass
from afterturn.actors.inference.training.rows import Row, padded
from afterturn.actors.lru import Lru
from afterturn.schemas.base import Array
from afterturn.schemas.lora import HEAD


@dataclass
class Found:
    """What a batch's passes add up to: the extras' gradients, and each site's `x` and `g` in pieces."""

    extras: dict[str, Array]
    inputs: dict[str, list[Array]] = field(default_factory=lambda: defaultdict(list))
    output_gradients: dict[str, list[Array]] = field(default_factory=lambda: defaultdict(list))


@dataclass
class Passes:
    network: Network
    # The model's weights in another precision, or nothing.
    weights: Tensors
    # So many layers are frozen, and their output is kept in `cache`.
    skip: int
    cache: Lru[object, Array]
    checkpointing: bool = False
    dropout: float = 0.0
    # Tokens that have gone through the frozen layers.
    fresh_tokens: int = 0

    def hidden(self, rows: Sequence[Row], lora: Lora) -> Array:
        run = Pass(lora, skip=self.skip, skipped=self._below(rows), weights=self.weights)
        return _values(self.network.hidden(padded(rows), None, run))

    def backward(
        self, rows: Sequence[Row], lora: Lora, objective: Callable[[Array], Array], seed: int, found: Found
    ) -> Generator[None, None, None]:
        """`objective` takes the last layer's output, and gives the loss's gradient there."""
        network, tokens = self.network, padded(rows)
        real = np.concatenate([np.arange(tokens.shape[1]) < len(row.tokens) for row in rows])
        bounds = [*(range(self.skip, network.depth) if self.checkpointing else [self.skip]), network.depth]
        spans = list(itertools.pairwise(bounds))

        def forward(span: tuple[int, int], below: Any, own: Tensors, capture: Capture) -> mx.array:
            stop = span[1] if span[1] < network.depth else None
            run = Pass(
                lora.with_extras(own), capture, skip=span[0], skipped=below, stop=stop, weights=self.weights
            )
            with network.training():
                return network.hidden(tokens, None, run)

        def back(span: tuple[int, int], below: Any, slope: mx.array | None) -> mx.array | None:
            def surrogate(variables: dict[str, Tensors]) -> tuple[mx.array, Tensors]:
                capture = Capture(variables["probes"], self.dropout, seed)
                states = forward(span, variables["below"].get("states", below), variables["extras"], capture)
                above = mx.array(objective(_values(states))) if slope is None else slope
                # This has the loss's gradient at `states`, so the chain rule carries on from there.
                return (states * above.astype(states.dtype)).sum(), capture.inputs

            variables = _variables(lora, span, tokens.size)
            variables["below"] = {"states": below} if span[0] > self.skip else {}
            if not any(variables.values()):  # a recurrent layer at the bottom, which has no prefix
                return None
            (_, inputs), gradients = mx.value_and_grad(surrogate)(variables)
            mx.eval(inputs, gradients)
            for name, g in gradients["probes"].items():
                found.inputs[name].append(np.asarray(inputs[name]).reshape(len(real), -1)[real])
                found.output_gradients[name].append(np.asarray(g)[real])
            for name, gradient in gradients["extras"].items():
                found.extras[name] += np.asarray(gradient)
            below_slope: mx.array | None = gradients["below"].get("states")
            return below_slope

        kept = [self._below(rows)]
        yield
        for span in spans[:-1]:
            kept.append(forward(span, kept[-1], {}, Capture({}, self.dropout, seed)))
            mx.eval(kept[-1])
            yield
        slope = None
        for span in reversed(spans):
            slope = back(span, kept.pop(), slope)
            yield

    def _below(self, rows: Sequence[Row]) -> mx.array | None:
        if not self.skip:
            return None
        found = {row.tokens: self.cache[row.tokens] for row in rows if row.tokens in self.cache}
        if missing := [row for row in rows if row.tokens not in found]:
            hidden = self.network.hidden(padded(missing), None, Pass(stop=self.skip, weights=self.weights))
            for row, states in zip(missing, _values(hidden), strict=True):
                kept = states[: len(row.tokens)].copy()
                found[row.tokens] = self.cache.put(row.tokens, kept, kept.nbytes)
                self.fresh_tokens += len(kept)
        length = max(map(len, found.values()))
        # Padding repeats a real state: a norm's slope at zero is so steep that float16 overflows.
        whole = [np.pad(found[row.tokens], ((0, length - len(row.tokens)), (0, 0)), "edge") for row in rows]
        return mx.array(np.stack(whole), self.network.dtype_under(self.weights))


def _variables(lora: Lora, span: tuple[int, int], tokens: int) -> dict[str, Tensors]:
    """The embeddings count as part of the lowest layer."""
    layers, spec = range(*span), lora.spec
    names = [each.name for each in spec.extras if (each.layer or 0) in layers]
    return {
        "probes": {
            site.name: mx.zeros((tokens, site.outputs)) for site in spec.sites if site.layer in layers
        },
        "extras": {name: lora.extras[name] for name in names if not name.startswith(HEAD)},
    }


def _values(states: mx.array) -> Array:
    return np.asarray(states.astype(mx.float32))
