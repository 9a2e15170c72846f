"""One open run: its caches and its teacher, and what it computes from a batch of samples."""

import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import partial

import mlx.core as mx
import numpy as np

from afterturn.actors.footprint import MEGABYTE
from afterturn.actors.inference.model.base_model import BaseModel
from afterturn.actors.inference.model.network import Lora, Pass
from afterturn.actors.inference.training import heads, specs
from afterturn.actors.inference.training.objectives import Answers, Labels, Tally
from afterturn.actors.inference.training.passes import Found, Passes
from afterturn.actors.inference.training.rows import Row, Rows, in_passes, padded
from afterturn.actors.inference.training.teacher import Teacher
from afterturn.actors.lru import Lru
from afterturn.schemas.base import Array
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lora import Head
from afterturn.schemas.messages.runs import Assessed, Sample, Setup, Surveyed

# Float16's loss scale starts at the first, and is halved at each overflow, down to the second.
_SCALES = (128.0, 2.0**-8)


@dataclass(frozen=True)
class Differentiated:
    """Of the mean loss over `count` answer tokens, or samples for a head."""

    loss: float
    count: int
    inputs: list[Array]
    output_gradients: list[Array]
    extras: Array


class Run:
    def __init__(self, base: BaseModel, setup: Setup, survey: Surveyed, dtype: str) -> None:
        self._base, self._setup, self._survey, self._spec = base, setup, survey, survey.spec
        self._rows = Rows(base.template)
        cache: Lru[object, Array] = Lru(setup.cache_megabytes * MEGABYTE)
        self._teacher = Teacher(setup.teacher.model, dtype, cache) if setup.teacher else None
        floats = {
            name: each
            for name, each in base.network.weights.items()
            if mx.issubdtype(each.dtype, mx.floating)
        }
        cast = {
            name: each.astype(getattr(mx, survey.precision))
            for name, each in floats.items()
            if survey.cast_bytes
        }
        mx.eval(cast)
        skip = self._spec.lowest_layer if survey.separable else 0
        checkpointing = setup.checkpointing and survey.separable
        self.passes = Passes(base.network, cast, skip, cache, checkpointing, setup.method.dropout)
        self._scale = _SCALES[0] if survey.precision == "float16" else 1.0

    def first_values(self, samples: Sequence[Sample]) -> Generator[None, None, Array]:
        """Of the spec's extras."""
        flat = specs.first_values(self._base, self._spec, self._setup.seed)
        values = {tensor.name: view for tensor, view in self._spec.tensors(flat)}
        for head in self._spec.heads:
            lora, features, labels = Lora(self._spec, flat), [], []
            _, rows = self._encode([sample for sample in samples if sample.head == head.name])
            for indices in in_passes(rows, self._survey.pass_tokens):
                some = [rows[index] for index in indices]
                features.append(
                    np.asarray(heads.pooled(head, mx.array(self.passes.hidden(some, lora)), some))
                )
                labels += [row.labels for row in some]
                yield
            heads.calibrate(head, values, np.concatenate(features), np.array(labels))
        return flat[self._spec.pairs_size :]

    def differentiate(
        self, samples: Sequence[Sample], lora: Lora, seed: int
    ) -> Generator[None, None, Differentiated]:
        while True:
            found = yield from self._differentiate(samples, lora, seed)
            if self._survey.precision != "float16" or self._scale <= _SCALES[1]:
                return found
            if all(np.isfinite(each).all() for each in (found.extras, *found.output_gradients)):
                return found
            self._scale /= 2

    def assess(
        self, samples: Sequence[Sample], lora: Lora, timed: int = 0
    ) -> Generator[None, None, Assessed]:
        (head, rows), tally, before = self._encode(samples), Tally(), self.passes.fresh_tokens
        objective, order, seconds = self._objective(head, lora, tally), [], []
        for indices in in_passes(rows, self._survey.pass_tokens):
            some = [rows[index] for index in indices]
            guide = objective.guide(some)
            yield
            with np.errstate(all="ignore"):
                objective(self.passes.hidden(some, lora), some, guide)
            order += indices
            yield
        for row in rows[:timed]:
            start = time.perf_counter()
            mx.eval(self._base.network.hidden(padded([row]), None, Pass(lora)))
            seconds.append(time.perf_counter() - start)
            yield
        return Assessed(
            loss=tally.loss,
            count=tally.count,
            right=tally.right,
            divergence=tally.divergence,
            probabilities=[tally.probabilities[place].tolist() for place in np.argsort(order) if head],
            seconds=seconds,
            fresh_tokens=self.passes.fresh_tokens - before,
        )

    def _differentiate(
        self, samples: Sequence[Sample], lora: Lora, seed: int
    ) -> Generator[None, None, Differentiated]:
        spec, (head, rows) = self._spec, self._encode(samples)
        extras = np.zeros(spec.size - spec.pairs_size, np.float32)
        found = Found({tensor.name: view for tensor, view in spec.tensors(extras)})
        tally = Tally(gradients=found.extras, scale=self._scale)
        objective = self._objective(head, lora, tally)
        for number, indices in enumerate(in_passes(rows, self._survey.pass_tokens)):
            some = [rows[index] for index in indices]
            at_top = np.errstate(all="ignore")(partial(objective, rows=some, guide=objective.guide(some)))
            yield from self.passes.backward(some, lora, at_top, hash((seed, number)), found)
        inputs = [np.concatenate(found.inputs.pop(site.name)) for site in spec.sites]
        slopes = [np.concatenate(found.output_gradients.pop(site.name)) for site in spec.sites]
        for gradient in (extras, *slopes):
            gradient /= tally.count * tally.scale
        return Differentiated(tally.loss / tally.count, tally.count, inputs, slopes, extras)

    def _objective(self, head: Head | None, lora: Lora, tally: Tally) -> Answers | Labels:
        if head is not None:
            return Labels(head, lora, self._setup.label_smoothing, tally)
        return Answers(self._base.network, lora, self.passes.weights, self._setup, self._teacher, tally)

    def _encode(self, samples: Sequence[Sample]) -> tuple[Head | None, list[Row]]:
        if len({sample.head for sample in samples}) != 1:
            raise InvalidInput("a batch holds samples of one task, and each head needs some to start from")
        head = heads.find(self._spec, samples[0].head) if samples[0].head else None
        if head and any(len(sample.labels) != len(head.labels) for sample in samples):
            raise InvalidInput(
                f"each sample for {head.name} needs a share for each of its {len(head.labels)} labels"
            )
        rows = [self._rows.of(sample, head) for sample in samples]
        if (longest := max(len(row.tokens) for row in rows)) > self._base.context:
            raise InvalidInput(
                f"a sample has {longest} tokens, and the model's context is {self._base.context}"
            )
        return head, rows
