"""The one backward pass. It finds each site's input `x` and exact output gradient `g`.

`dA` and `dB` are the kernel actor's work. Checkpointing keeps only each layer's input, and runs the layer
again on the way back. It is done here and not by `mx.checkpoint`, which frees nothing while the loss is
evaluated inside the trace. On a CPU, a plain LoRA's pass is played from a tape instead.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import mlx.core as mx
import numpy as np

from afterturn.actors.inference.model.methods import Tensors
from afterturn.actors.inference.model.network import Capture, Lora, Network, Pass
from afterturn.actors.inference.model.playback import tape_for
from afterturn.actors.inference.training.batch import Batch
from afterturn.actors.inference.training.objectives import Objective
from afterturn.actors.inference.training.played import Part, SharedPasses
from afterturn.schemas.base import Array
from afterturn.schemas.lora import HEAD

# The layers from the first up to the second.
_Layers = tuple[int, int]


@dataclass
class Captured:
    """What a step's passes add up to: the extras' gradients, and each site's `x` and `g` in pieces."""

    extras: dict[str, Array]
    inputs: dict[str, list[Array]] = field(default_factory=lambda: defaultdict(list))
    output_gradients: dict[str, list[Array]] = field(default_factory=lambda: defaultdict(list))


@dataclass
class BackwardPass:
    network: Network
    # The model's weights in another precision, or nothing.
    weights: Tensors
    lora: Lora
    batches: Sequence[Batch]
    objective: Objective
    dropout: float
    seed: int
    shared: SharedPasses

    def run(
        self, captured: Captured, checkpointing: bool, is_needed: Callable[[], bool]
    ) -> Generator[None, None, None]:
        """`is_needed` is asked once the loss is known, which is before any layer is gone back through."""
        plain = self.lora.pairs and not (checkpointing or self.dropout or self.weights)
        if plain and (tape := tape_for(self.network, [*self.batches[0].frozen, self.lora])):
            own = Part(self.batches, self.lora, partial(self._gradient_at, is_needed))
            found = yield from self.shared.differentiate(self.network, tape, own)
            for name, (x, g) in found.items():
                captured.inputs[name].append(x)
                captured.output_gradients[name].append(g)
            return
        skip, depth = self.batches[0].skip, self.network.depth
        spans = list(itertools.pairwise([*(range(skip, depth) if checkpointing else [skip]), depth]))
        kept = [[batch.skipped for batch in self.batches]]
        for span in spans[:-1]:
            kept.append(self._forward(span, kept[-1], {}, self._captures([{} for _ in self.batches])))
            mx.eval(kept[-1])
            yield
        above: list[mx.array] = []
        for span in reversed(spans):
            inputs, gradients = self._trace(span, kept.pop(), above)
            if not is_needed():
                return
            yield  # a reply need not wait for the backward half
            mx.eval(inputs, gradients)
            self._keep(captured, inputs, gradients)
            above = gradients["below"]
            del inputs, gradients

    def _gradient_at(self, is_needed: Callable[[], bool], outputs: list[mx.array]) -> list[mx.array] | None:
        gradient = self._loss_gradient(self._picked(*outputs))
        return mx.vjp(self._picked, outputs, [gradient])[1] if is_needed() else None

    def _picked(self, *outputs: mx.array) -> mx.array:
        return mx.concatenate(list(map(self.objective.pick, self.batches, outputs)))

    def _loss_gradient(self, picked: mx.array) -> mx.array:
        values = mx.array(np.asarray(picked.astype(mx.float32))).astype(picked.dtype)
        with np.errstate(all="ignore"):  # the optimizer counts and skips what is not finite
            gradient = self.objective(self.batches, values)
        assert gradient is not None
        return gradient

    def _trace(self, span: _Layers, below: list[Any], above: list[mx.array]) -> tuple[list[Tensors], Any]:
        """Builds the gradients of these layers, and leaves them uncomputed."""

        def surrogate(variables: dict[str, Any]) -> tuple[mx.array, list[Tensors]]:
            captures = self._captures(variables["probes"])
            outputs = self._forward(span, variables["below"] or below, variables["extras"], captures)
            gradients = above
            if span[1] == self.network.depth:
                outputs = [self._picked(*outputs)]
                gradients = [self._loss_gradient(outputs[0])]
            # This has the loss's gradient at `outputs`, so the chain rule carries on from there.
            sums = [(each * by.astype(each.dtype)).sum() for each, by in zip(outputs, gradients, strict=True)]
            return mx.stack(sums).sum(), [capture.inputs for capture in captures]

        layers, spec = range(*span), self.lora.spec
        sites = [site for site in spec.sites if site.layer in layers]
        # The embeddings count as part of the lowest layer.
        names = [each.name for each in spec.extras if (each.layer or 0) in layers]
        variables: dict[str, Any] = {
            "probes": [
                {site.name: mx.zeros((batch.size, site.outputs)) for site in sites} for batch in self.batches
            ],
            "extras": {name: self.lora.extras[name] for name in names if not name.startswith(HEAD)},
            "below": below if span[0] > self.batches[0].skip else [],
        }
        if not (sites or variables["extras"] or variables["below"]):  # a recurrent layer has no prefix
            return [{} for _ in self.batches], variables
        (_, inputs), gradients = mx.value_and_grad(surrogate)(variables)
        return inputs, gradients

    def _forward(
        self, span: _Layers, below: list[Any], own: Tensors, captures: list[Capture]
    ) -> list[mx.array]:
        lora, stop = self.lora.with_extras(own), span[1] if span[1] < self.network.depth else None
        runs = (
            Pass(lora, capture, skip=span[0], skipped=states, stop=stop, weights=self.weights)
            for states, capture in zip(below, captures, strict=True)
        )
        with self.network.training():
            return [batch.hidden(self.network, run) for batch, run in zip(self.batches, runs, strict=True)]

    def _captures(self, probes: list[Tensors]) -> list[Capture]:
        return [Capture(each, self.dropout, hash((self.seed, index))) for index, each in enumerate(probes)]

    def _keep(self, captured: Captured, inputs: list[Tensors], gradients: dict[str, Any]) -> None:
        for batch, xs, gs in zip(self.batches, inputs, gradients["probes"], strict=True):
            real = np.concatenate([np.arange(batch.shape[1]) < len(row.tokens) for row in batch.rows])
            for name, g in gs.items():
                captured.inputs[name].append(np.asarray(xs[name]).reshape(len(real), -1)[real])
                captured.output_gradients[name].append(np.asarray(g)[real])
        for name, gradient in gradients["extras"].items():
            captured.extras[name] += np.asarray(gradient)
