"""The training pass: the loss, and each site's input `x` and exact output gradient `g`.

The loss is the mean cross-entropy over all answer tokens, plus `kl_weight` times the mean KL over all
tokens of ordinary prompts' replies. `dA` and `dB` are the kernel actor's work.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import mlx.core as mx
import numpy as np

from afterturn.actors.footprint import HEAD_ROWS
from afterturn.actors.inference.model.loss import cross_entropy, kl_from
from afterturn.actors.inference.model.network import Capture, Lora, Network, Pass
from afterturn.actors.inference.training.batches import Batch
from afterturn.schemas.base import Array
from afterturn.schemas.messages.training import Score


@dataclass(frozen=True)
class Captured:
    loss: float
    scores: list[Score]
    # Not computed until they are read, so a step that finds its lesson learned skips the backward pass.
    lazy: tuple[list[mx.array], list[mx.array]]

    @property
    def inputs(self) -> list[Array]:
        return [np.asarray(x) for x in self.lazy[0]]

    @property
    def output_gradients(self) -> list[Array]:
        mx.eval(self.lazy[1])
        return [np.asarray(g) for g in self.lazy[1]]


def score(network: Network, batches: Sequence[Batch], lora: Lora) -> list[Score]:
    """One teacher-forced pass, with no dropout."""
    rows = mx.concatenate([batch.answer_rows(network, Pass(lora)) for batch in batches])
    return _Objective(network, batches, kl_weight=0.0).evaluate(rows, differentiate=False)


def capture(
    network: Network, batches: Sequence[Batch], lora: Lora, dropout: float, kl_weight: float
) -> Captured:
    sites = lora.spec.sites
    objective = _Objective(network, batches, kl_weight)
    scores: list[Score] = []

    def surrogate(probes: list[dict[str, mx.array]]) -> tuple[mx.array, list[dict[str, mx.array]]]:
        captures = [Capture(probe, dropout) for probe in probes]
        passes = zip(batches, captures, strict=True)
        rows = mx.concatenate([batch.answer_rows(network, Pass(lora, each)) for batch, each in passes])
        scores.extend(objective.evaluate(mx.stop_gradient(rows), differentiate=True))
        # This has the loss's gradient at `rows`, so the chain rule carries on from there.
        return (rows * objective.row_gradients()).sum(), [each.inputs for each in captures]

    zeros = [{site.name: mx.zeros((batch.tokens.size, site.outputs)) for site in sites} for batch in batches]
    with network.training():
        (_, inputs), gradients = mx.value_and_grad(surrogate)(zeros)
    xs = [mx.concatenate([each[site.name].reshape(-1, site.inputs) for each in inputs]) for site in sites]
    gs = [mx.concatenate([each[site.name] for each in gradients]) for site in sites]
    return Captured(objective.loss, scores, (xs, gs))


class _Objective:
    """The loss over the answer rows of some batches. Taught rows must come before anchors' rows."""

    def __init__(self, network: Network, batches: Sequence[Batch], kl_weight: float) -> None:
        self._head = partial(network.head, loras=batches[0].frozen)
        self._lengths = [len(batch.targets) for batch in batches for _ in range(len(batch))]
        taught = [np.tile(batch.targets, len(batch)) for batch in batches if batch.base_rows is None]
        anchors = [batch.base_log_probs(network) for batch in batches if batch.base_rows is not None]
        self._targets = np.concatenate(taught) if taught else np.empty(0, np.int64)
        self._base = np.concatenate(anchors) if anchors else np.empty((0, 0), np.float32)
        counts = [len(self._targets), len(self._base)]
        shares = [1 / max(counts[0], 1), kl_weight / max(counts[1], 1)]
        self._weights = np.repeat(np.array(shares, np.float32), counts)
        self._gradients: list[mx.array] = []
        self.loss = 0.0

    def evaluate(self, rows: mx.array, differentiate: bool) -> list[Score]:
        losses, right = [], []
        for start in range(0, rows.shape[0], HEAD_ROWS):
            chunk = rows[start : start + HEAD_ROWS]
            logits = self._head(chunk)
            values = np.asarray(logits.astype(mx.float32))
            end, taught = start + len(values), len(self._targets)
            split = min(max(taught - start, 0), len(values))
            with np.errstate(all="ignore"):  # the optimizer counts and skips what is not finite
                parts = [cross_entropy(values[:split], self._targets[start:end])] if split else []
                if split < len(values):
                    parts.append(kl_from(self._base[start + split - taught : end - taught], values[split:]))
            losses += [part.losses for part in parts]
            right += [part.right for part in parts]
            if differentiate:
                slope = np.concatenate([part.gradient for part in parts])
                slope *= self._weights[start:end, None]
                self._gradients += mx.vjp(self._head, [chunk], [mx.array(slope, logits.dtype)])[1]
                mx.eval(self._gradients[-1])
        self.loss = float(np.concatenate(losses) @ self._weights)
        cuts = np.cumsum(self._lengths)[:-1]
        each = zip(np.split(np.concatenate(losses), cuts), np.split(np.concatenate(right), cuts), strict=True)
        return [
            Score(loss=float(loss.mean()), worst=float(loss.max()), right=bool(hits.all()))
            for loss, hits in each
        ]

    def row_gradients(self) -> mx.array:
        return mx.stop_gradient(mx.concatenate(self._gradients))
