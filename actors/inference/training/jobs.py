"""The jobs that train and check: Step, Verify and Sweep."""

import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import mlx.core as mx
import numpy as np

from afterturn.actors.inference.model.base_model import BaseModel
from afterturn.actors.inference.model.network import Lora
from afterturn.actors.inference.model.work import Work
from afterturn.actors.inference.recall.library import Library
from afterturn.actors.inference.recall.trial import try_gate
from afterturn.actors.inference.training.batch import Batch
from afterturn.actors.inference.training.batches import Batches
from afterturn.actors.inference.training.gauge import Gauge, give_back, on_gpu
from afterturn.actors.inference.training.trainer import Trainer
from afterturn.actors.runtime import memory
from afterturn.actors.runtime.service import Send, reply
from afterturn.schemas.config import Config
from afterturn.schemas.errors import InvalidInput, Unavailable
from afterturn.schemas.lessons import Example
from afterturn.schemas.lora import LoraSpec, Slot
from afterturn.schemas.messages.control import KERNEL, OPTIMIZER
from afterturn.schemas.messages.training import (
    Activations,
    AdapterUpdated,
    FrozenAdapter,
    Gradients,
    Score,
    Step,
    Stepped,
    Sweep,
    Verdict,
    Verify,
)
from afterturn.schemas.versions import Card
from afterturn.schemas.wire import Ticket


@dataclass(frozen=True)
class HeldCandidate:
    revision: int
    lora: Lora
    slot: Slot


class Training:
    def __init__(self, base: BaseModel, library: Library, gauge: Gauge, config: Config) -> None:
        self.candidates: dict[int, HeldCandidate] = {}
        limit = min(config.limits.lesson_tokens, base.context)
        batches = Batches(base, config.runtime.cache_megabytes * 2**20 // 4, limit)
        self.trainer = Trainer(base.network, batches, config.lora.dropout)
        # A run has settings and caches of its own, under its attempt's number.
        self.of_runs: dict[int, Trainer] = {}
        self._base = base
        self._library = library
        self._gauge = gauge
        self._copies = itertools.count()
        self._replays_lessons = config.lora.lessons_per_block > 1

    def take(self, message: AdapterUpdated) -> None:
        held, revision = self.candidates.pop(message.attempt, None), message.progress.revision
        if message.same_weights:
            if held is not None:
                self.candidates[message.attempt] = replace(held, revision=revision)
            return
        del held  # before the next copy is made, as each may be a whole model
        lora = Lora(message.spec, memory.read(message.slot), f"candidate {next(self._copies)}")
        slot = message.slot.model_copy(update={"values": None})
        self.candidates[message.attempt] = HeldCandidate(revision, lora, slot)

    def candidate(self, attempt: int, revision: int | None = None) -> HeldCandidate:
        candidate = self.candidates.get(attempt)
        if candidate is None or revision not in (None, candidate.revision):
            raise Unavailable(f"inference has no revision {revision} of that candidate")
        return candidate

    def rest(self) -> None:
        """A lesson that has a block to itself is not trained again, so its rows need not be kept."""
        if not (self.candidates or self._replays_lessons):
            self.trainer.batches.drop_lessons()

    def step(self, step: Step, ticket: Ticket | None) -> Work[None]:
        candidate, start = self.candidate(step.attempt, step.revision), time.perf_counter()
        spec, trainer = candidate.lora.spec, self.of_runs.get(step.attempt, self.trainer)
        if trainer is self.trainer and spec.method != "lora":
            raise InvalidInput(f"this origin is no LoRA (its method is {spec.method}): use `afterturn train`")
        frozen, before = (yield from self._frozen(step.frozen_adapter, spec)), trainer.batches.fresh_tokens
        passes = yield from trainer.prepare(step.examples, candidate.lora, frozen, step.shortlist)
        if trainer is self.trainer:  # a run has a budget of its own
            self._make_room(spec, [batch for batches in passes for batch in batches])
        prepared = time.perf_counter()
        found = yield from trainer.differentiate(step, passes, candidate.lora)
        progress = Stepped(
            revision=step.revision,
            loss=found.loss,
            scores=found.scores,
            tokens=found.count,
            task=step.task,
            weight=step.weight,
            fresh_tokens=trainer.batches.fresh_tokens - before,
            device_bytes=mx.get_peak_memory() if on_gpu() else 0,
            seconds={"prepare": prepared - start, "inference": time.perf_counter() - prepared},
        )
        both: dict[str, Any] = {"attempt": step.attempt, "revision": step.revision, "update": step.update}
        if found.learned:
            yield reply(ticket, progress)
        elif not spec.sites:
            yield Send(OPTIMIZER, Gradients(**both, values=found.extras, progress=progress), ticket)
        else:
            activations = Activations(
                **both,
                spec=spec,
                slot=candidate.slot,
                inputs=found.inputs,
                output_gradients=found.output_gradients,
                extras=found.extras if spec.extras else None,
                progress=progress,
            )
            yield Send(KERNEL, activations, ticket)

    def verify(self, verify: Verify, ticket: Ticket | None) -> Work[None]:
        lora = self.candidate(verify.attempt, verify.revision).lora
        scores = yield from self._scores(verify.examples, lora, verify.frozen_adapter)
        encoder = self._library.encoder
        vectors = [np.empty((0, encoder.width), np.float32)]
        for cue in verify.cues:
            vectors.append(encoder.encode(cue.keys))
            yield None
        card = Card(cues=verify.cues, encoder=encoder.name, vectors=np.concatenate(vectors))
        misrouted, missed = dict[int, int | None](), dict[int, int | None]()
        if card.cues:
            served = yield from self._library.served(verify.frozen_adapter.adapter, verify.version)
            misrouted, missed = yield from try_gate(served.gate, card, verify.without, verify.recheck)
        yield reply(ticket, Verdict(scores=scores, misrouted=misrouted, missed=missed, card=card))

    def sweep(self, sweep: Sweep, ticket: Ticket | None) -> Work[None]:
        [lora] = yield from self._library.loras(sweep.frozen_adapter.adapter, sweep.block)
        yield reply(
            ticket, Verdict(scores=(yield from self._scores(sweep.examples, lora, sweep.frozen_adapter)))
        )

    def _make_room(self, spec: LoraSpec, batches: Sequence[Batch]) -> None:
        """Under a memory limit the caches give way first, and then the lesson."""
        if self._gauge.lacks_room(spec, batches):
            self._base.prefixes.clear()
            self.trainer.batches.clear()
            give_back()
            if error := self._gauge.lacks_room(spec, batches):
                raise error

    def _frozen(self, under: FrozenAdapter, spec: LoraSpec) -> Work[list[Lora]]:
        return self._base.primed((yield from self._library.loras(under.adapter, under.origin)), spec.primed)

    def _scores(self, examples: Sequence[Example], lora: Lora, under: FrozenAdapter) -> Work[list[Score]]:
        frozen = yield from self._frozen(under, lora.spec)
        return (yield from self.trainer.score(examples, lora, frozen)).scores()
