"""The jobs of `messages.runs`."""

import gc
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

import mlx.core as mx
import numpy as np

from afterturn.actors.inference.model.base_model import BaseModel
from afterturn.actors.inference.model.network import Pass
from afterturn.actors.inference.model.work import Work
from afterturn.actors.inference.recall.library import Library
from afterturn.actors.inference.training import heads, specs, teacher
from afterturn.actors.inference.training.gauge import Gauge, give_back, on_gpu
from afterturn.actors.inference.training.jobs import Training
from afterturn.actors.inference.training.rows import Rows, in_passes, padded
from afterturn.actors.inference.training.run import Run
from afterturn.actors.runtime.service import Send, reply
from afterturn.schemas.errors import NotFound, Unavailable
from afterturn.schemas.lora import Head
from afterturn.schemas.messages import runs
from afterturn.schemas.messages.control import KERNEL, OPTIMIZER, Done
from afterturn.schemas.messages.training import Activations, Gradients, Restore, Stepped
from afterturn.schemas.wire import Message, Ticket

# A reply waits for the pass that is under way, so a pass is kept short.
_PASS_TOKENS = {"cpu": 512, "gpu": 4096}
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
        self._open: dict[int, Run] = {}
        self._teachers: dict[str, runs.Sizes] = {}

    def work(self, message: Message, ticket: Ticket | None) -> Work[None]:
        jobs: dict[type[Message], Callable[[Any, Ticket | None], Work[None]]] = {
            runs.Survey: self.survey,
            runs.Measure: self.measure,
            runs.OpenRun: self.open,
            runs.Initialize: self.initialize,
            runs.RunStep: self.step,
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
            separable=self._separable,
            context=self._base.context,
            pass_tokens=_PASS_TOKENS[self._device],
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
        self._open[message.attempt] = Run(
            self._base, message.setup, self.surveyed(message.setup), self._dtype
        )
        mx.reset_peak_memory()
        yield reply(ticket, Done())

    def close(self, attempt: int) -> None:
        if self._open.pop(attempt, None):
            self._teachers.clear()
            gc.collect()  # a teacher's taps and its model refer to each other
            give_back()

    def initialize(self, message: runs.Initialize, ticket: Ticket | None) -> Work[None]:
        extras = yield from self._run(message.begin.attempt).first_values(message.samples)
        yield Send(OPTIMIZER, Restore(begin=message.begin, state=None, extras=extras), ticket)

    def step(self, step: runs.RunStep, ticket: Ticket | None) -> Work[None]:
        run, candidate = self._run(step.attempt), self._training.candidate(step.attempt, step.revision)
        start, before, spec = time.perf_counter(), run.passes.fresh_tokens, candidate.lora.spec
        found = yield from run.differentiate(step.samples, candidate.lora, step.seed)
        progress = Stepped(
            revision=step.revision,
            loss=found.loss,
            tokens=found.count,
            task=step.task,
            weight=step.weight,
            fresh_tokens=run.passes.fresh_tokens - before,
            device_bytes=mx.get_peak_memory() if on_gpu() else 0,
            seconds={"inference": time.perf_counter() - start},
        )
        both: dict[str, Any] = {"attempt": step.attempt, "revision": step.revision, "update": step.update}
        if not spec.sites:
            yield Send(OPTIMIZER, Gradients(**both, values=found.extras, progress=progress), ticket)
            return
        captured: dict[str, Any] = {"inputs": found.inputs, "output_gradients": found.output_gradients}
        activations = Activations(
            **both, **captured, spec=spec, slot=candidate.slot, extras=found.extras, progress=progress
        )
        yield Send(KERNEL, activations, ticket)

    def assess(self, message: runs.Assess, ticket: Ticket | None) -> Work[None]:
        lora = self._training.candidate(message.attempt, message.revision).lora
        yield reply(
            ticket, (yield from self._run(message.attempt).assess(message.samples, lora, message.timed))
        )

    def classify(self, message: runs.Classify, ticket: Ticket | None) -> Work[None]:
        """By the origin alone: a head was not trained under any lesson."""
        served = yield from self._library.served(message.adapter, message.version)
        if served.origin is None:
            raise NotFound(f"adapter {message.adapter} has no classifier: train one with `afterturn train`")
        [lora] = yield from self._library.loras(message.adapter, served.origin)
        head = heads.find(lora.spec, message.head)
        rows = [self._rows.of(runs.Sample(prompt=turns), head) for turns in message.conversations]
        found = np.empty((len(rows), len(head.labels)))
        for indices in in_passes(rows, _PASS_TOKENS[self._device]):
            some = [rows[index] for index in indices]
            hidden = self._base.network.hidden(padded(some), None, Pass(lora))
            logits = heads.logits(head, lora.extras, heads.pooled(head, hidden, some))
            found[indices] = heads.probabilities(head, np.asarray(logits))
            yield None
        yield reply(ticket, runs.Classified(head=head, probabilities=found.tolist()))

    @cached_property
    def _separable(self) -> bool:
        return self._base.network.is_separable()

    def _run(self, attempt: int) -> Run:
        if attempt not in self._open:
            raise Unavailable("the inference actor restarted, and no longer has that run")
        return self._open[attempt]
