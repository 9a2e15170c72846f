"""The jobs that train and check: Step, Verify and Sweep."""

import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from afterturn.actors.inference.model.base_model import BaseModel
from afterturn.actors.inference.model.network import Lora
from afterturn.actors.inference.model.work import Work
from afterturn.actors.inference.recall.library import Library
from afterturn.actors.inference.training import backward
from afterturn.actors.inference.training.batches import Batch
from afterturn.actors.inference.training.gauge import Gauge, give_back
from afterturn.actors.runtime import memory
from afterturn.actors.runtime.service import Send, reply
from afterturn.schemas.config import Config
from afterturn.schemas.errors import InvalidInput, Unavailable
from afterturn.schemas.lessons import Example, Turn
from afterturn.schemas.lora import LoraSpec, Slot
from afterturn.schemas.messages.control import KERNEL
from afterturn.schemas.messages.training import (
    Activations,
    AdapterUpdated,
    FrozenAdapter,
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
        self._base = base
        self._library = library
        self._gauge = gauge
        self._config = config
        self._copies = itertools.count()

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

    def step(self, step: Step, ticket: Ticket | None) -> Work[None]:
        candidate = self.candidate(step.attempt, step.revision)
        spec, start = candidate.lora.spec, time.perf_counter()
        if spec.method != "lora":
            raise InvalidInput(f"this origin is no LoRA (its method is {spec.method}): use `afterturn train`")
        batches = yield from self._prepare([*step.examples, *step.anchors], spec, step.frozen_adapter)
        self._make_room(spec, batches)
        if step.jitter:
            random = np.random.default_rng(step.revision)
            batches = [batch.jittered(random) for batch in batches]
        prepared = time.perf_counter()
        dropout = self._config.lora.dropout
        kl_weight = self._config.learning.kl_weight if step.kl_weight is None else step.kl_weight
        captured = backward.capture(self._base.network, batches, candidate.lora, dropout, kl_weight)
        scores, limit = captured.scores[: len(step.examples)], step.good_enough
        learned = limit is not None and all(score.right and score.worst < limit for score in scores)
        paused = time.perf_counter()
        yield None  # a reply need not wait for the backward pass
        paused = time.perf_counter() - paused
        gradients = [] if learned else captured.output_gradients
        progress = Stepped(
            revision=step.revision,
            loss=captured.loss,
            scores=scores,
            tokens=sum(len(batch) * len(batch.targets) for batch in batches if batch.base_rows is None),
            seconds={"prepare": prepared - start, "inference": time.perf_counter() - prepared - paused},
        )
        if learned:
            yield reply(ticket, progress)
            return
        activations = Activations(
            attempt=step.attempt,
            revision=step.revision,
            spec=spec,
            slot=candidate.slot,
            inputs=captured.inputs,
            output_gradients=gradients,
            update=step.update,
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
        misrouted = yield from self._misrouted(verify, card)
        yield reply(ticket, Verdict(scores=scores, misrouted=misrouted, card=card))

    def sweep(self, sweep: Sweep, ticket: Ticket | None) -> Work[None]:
        [lora] = yield from self._library.loras(sweep.frozen_adapter.adapter, sweep.block)
        yield reply(
            ticket, Verdict(scores=(yield from self._scores(sweep.examples, lora, sweep.frozen_adapter)))
        )

    def _make_room(self, spec: LoraSpec, batches: Sequence[Batch]) -> None:
        """Under a memory limit the caches give way first, and then the lesson."""
        if self._gauge.lacks_room(spec, batches):
            self._base.prefixes.clear()
            self._base.batches.clear()
            give_back()
            if error := self._gauge.lacks_room(spec, batches):
                raise error

    def _prepare(
        self, examples: Sequence[Example], spec: LoraSpec, frozen_adapter: FrozenAdapter
    ) -> Work[list[Batch]]:
        frozen = yield from self._library.loras(frozen_adapter.adapter, frozen_adapter.origin)
        return (yield from self._base.batches.prepare(examples, spec, frozen))

    def _scores(
        self, examples: Sequence[Example], lora: Lora, frozen_adapter: FrozenAdapter
    ) -> Work[list[Score]]:
        scores: list[Score] = []
        for batch in (yield from self._prepare(examples, lora.spec, frozen_adapter)):
            scores += backward.score(self._base.network, [batch], lora)
            yield None
        return scores

    def _misrouted(self, verify: Verify, card: Card) -> Work[dict[int, int | None]]:
        """Tries the gate as it would be, on the new lessons and on the old ones nearest to them."""
        if not card.cues:
            return {}
        gate = (yield from self._library.served(verify.frozen_adapter.adapter, verify.version)).gate.copy()
        new = [cue.lesson for cue in card.cues]
        for lesson in (*verify.without, *new):
            gate.remove(lesson)
        at_risk = [lesson for lesson, _ in gate.nearest(card.cues[0].keys[0], verify.recheck)]
        for cue, vectors in card.each():
            gate.add(cue, vectors)
        misrouted = {}
        for lesson in (*new, *at_risk):
            asked = [[Turn(role="user", content=key)] for key in gate.cue(lesson).keys]
            if not any(gate.route(each) == lesson for each in asked):
                misrouted[lesson] = gate.route(asked[0])
            yield None
        return misrouted
