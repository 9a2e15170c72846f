"""The jobs of `messages.runs`."""

import gc
import time
from collections.abc import Callable
from typing import Any

import mlx.core as mx
import numpy as np

from afterturn.actors.footprint import MEGABYTE
from afterturn.actors.inference.model.base_model import BaseModel
from afterturn.actors.inference.model.network import Pass
from afterturn.actors.inference.model.work import Work
from afterturn.actors.inference.recall.library import Library
from afterturn.actors.inference.training import heads, specs, teacher
from afterturn.actors.inference.training.batches import Batches
from afterturn.actors.inference.training.gauge import Gauge, give_back, on_gpu
from afterturn.actors.inference.training.jobs import Training
from afterturn.actors.inference.training.rows import Rows, in_passes, padded, pass_tokens
from afterturn.actors.inference.training.trainer import Trainer
from afterturn.actors.runtime.service import Send, reply
from afterturn.schemas.errors import NotFound, Unavailable
from afterturn.schemas.lessons import Example, Teacher
from afterturn.schemas.lora import Head
from afterturn.schemas.messages import runs
from afterturn.schemas.messages.control import OPTIMIZER, Done
from afterturn.schemas.messages.training import Restore
from afterturn.schemas.wire import Message, Ticket

_MEASURED_AT_ONCE = 200


class RunJobs:
    def __init__(
        self, base: BaseModel, library: Library, training: Training, gauge: Gauge, dtype: str
    ) -> None:
        self._base = base
        self._library = library
        self._training = training
        self._gauge = gauge
        self._dtype = dtype
        self._rows = Rows(base.template)
        self._device: Any = "gpu" if on_gpu() else "cpu"
        self._teachers: dict[str, runs.Sizes] = {}

    def work(self, message: Message, ticket: Ticket | None) -> Work[None]:
        jobs: dict[type[Message], Callable[[Any, Ticket | None], Work[None]]] = {
            runs.Survey: self.survey,
            runs.Measure: self.measure,
            runs.OpenRun: self.open,
            runs.Initialize: self.initialize,
            runs.Assess: self.assess,
        }
        return jobs[type(message)](message, ticket)

    def survey(self, message: runs.Survey, ticket: Ticket | None) -> Work[None]:
        surveyed = self.surveyed(message.setup)
        give_back()  # the launcher reads what is held once it has the answer
        yield reply(ticket, surveyed)

    def surveyed(self, setup: runs.Setup) -> runs.Surveyed:
        sizes, readings, held = self._gauge.sizes, self._gauge.readings, self._base.network.dtype
        if setup.teacher and (name := setup.teacher.model) not in self._teachers:
            self._teachers[name] = teacher.examine(name, self._base.template.tokenizer, self._dtype)
        precision: Any = setup.precision
        if precision == "auto":  # a CPU has fast products only in float32
            precision = "float32" if not on_gpu() else "float16" if held == mx.float16 else "bfloat16"
        wanted = getattr(mx, precision)
        return runs.Surveyed(
            spec=specs.spec_of(self._base, setup, sizes.width),
            model=sizes,
            teacher=self._teachers[setup.teacher.model] if setup.teacher else None,
            device=self._device,
            precision=precision,
            cast_bytes=0 if wanted == held else sizes.bytes * wanted.size // held.size,
            separable=self._training.trainer.batches.separable,
            context=self._base.context,
            pass_tokens=pass_tokens(),
            token_bytes=readings.token_bytes * wanted.size / held.size,
            pair_bytes=readings.pair_bytes * wanted.size / held.size,
            flops_per_second=readings.flops_per_second,
        )

    def measure(self, message: runs.Measure, ticket: Ticket | None) -> Work[None]:
        measured, most = runs.Measured(tokens=[], answer_tokens=[], cut={}), message.max_tokens
        for index, sample in enumerate(message.samples):
            if sample.head:  # a head cuts its own input, as it does when it is served
                row = self._rows.of(sample, Head(name="", labels=[], context=True, max_tokens=most))
            elif len((row := self._rows.of(sample)).tokens) > most:
                measured.cut[index] = self._rows.cut(sample, most)
                row = self._rows.of(measured.cut[index])
            measured.tokens.append(len(row.tokens))
            measured.answer_tokens.append(len(row.targets))
            if not index % _MEASURED_AT_ONCE:
                yield None
        yield reply(ticket, measured)

    def open(self, message: runs.OpenRun, ticket: Ticket | None) -> Work[None]:
        self._training.of_runs[message.attempt] = self.trainer(message.setup)
        mx.reset_peak_memory()
        yield reply(ticket, Done())

    def trainer(self, setup: runs.Setup) -> Trainer:
        survey, network, given = self.surveyed(setup), self._base.network, setup.teacher
        cast = {}
        for name, each in network.weights.items():
            if survey.cast_bytes and mx.issubdtype(each.dtype, mx.floating):
                cast[name] = network.weights.read(name).astype(getattr(mx, survey.precision))
                mx.eval(cast[name])  # one at a time, so that the model is never in float32 whole
        model = teacher.TeacherModel(given.model, self._dtype) if given else None
        return Trainer(
            network,
            Batches(self._base, setup.cache_megabytes * MEGABYTE, weights=cast, teacher=model),
            setup.method.dropout,
            setup.label_smoothing,
            setup.checkpointing and survey.separable,
            Teacher(model=given.model, share=given.alpha, temperature=given.temperature) if given else None,
        )

    def close(self, attempt: int) -> None:
        if self._training.of_runs.pop(attempt, None):
            self._teachers.clear()
            gc.collect()  # a teacher's taps and its model refer to each other
            give_back()

    def initialize(self, message: runs.Initialize, ticket: Ticket | None) -> Work[None]:
        begin = message.begin
        flat = specs.first_values(self._base, begin.spec, begin.seed)
        yield from specs.calibrate_heads(self._trainer(begin.attempt), begin.spec, flat, message.samples)
        yield Send(OPTIMIZER, Restore(begin=begin, state=None, extras=flat[begin.spec.pairs_size :]), ticket)

    def assess(self, message: runs.Assess, ticket: Ticket | None) -> Work[None]:
        lora, samples = self._training.candidate(message.attempt, message.revision).lora, message.samples
        trainer, seconds = self._trainer(message.attempt), []
        before = trainer.batches.fresh_tokens
        tally = yield from trainer.score(samples, lora)
        for sample in samples[: message.timed]:
            row = self._rows.of(sample, heads.find(lora.spec, sample.head) if sample.head else None)
            start = time.perf_counter()
            mx.eval(self._base.network.hidden(padded([row]), None, Pass(lora)))
            seconds.append(time.perf_counter() - start)
            yield None
        assessed = runs.Assessed(
            loss=tally.loss,
            count=sum(map(len, tally.hits.values())),
            right=sum(map(sum, tally.hits.values())),
            divergence=tally.divergence,
            probabilities=[each.tolist() for _, each in sorted(tally.probabilities.items())],
            seconds=seconds,
            fresh_tokens=trainer.batches.fresh_tokens - before,
        )
        yield reply(ticket, assessed)

    def classify(self, message: runs.Classify, ticket: Ticket | None) -> Work[None]:
        """By the origin alone: a head was not trained under any lesson."""
        served = yield from self._library.served(message.adapter, message.version)
        if served.origin is None:
            raise NotFound(f"adapter {message.adapter} has no classifier: train one with `afterturn train`")
        [lora] = yield from self._library.loras(message.adapter, served.origin)
        head = heads.find(lora.spec, message.head)
        rows = [self._rows.of(Example(prompt=turns), head) for turns in message.conversations]
        found = np.empty((len(rows), len(head.labels)))
        for indices in in_passes(rows):
            some = [rows[index] for index in indices]
            hidden = self._base.network.hidden(padded(some), None, Pass(lora))
            logits = heads.logits(head, lora.extras, heads.pooled(head, hidden, some))
            found[indices] = heads.probabilities(head, np.asarray(logits))
            yield None
        yield reply(ticket, runs.Classified(head=head, probabilities=found.tolist()))

    def _trainer(self, attempt: int) -> Trainer:
        if attempt not in self._training.of_runs:
            raise Unavailable("the inference actor restarted, and no longer has that run")
        return self._training.of_runs[attempt]
