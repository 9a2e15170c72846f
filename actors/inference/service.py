"""Takes Generate, Route, Cancel, Erase, Step, Verify, Sweep, End, runs' jobs, and weights from the optimizer.

Answers whoever asked, sends Activations to the kernel, and fetches gates and blocks from checkpoint.
"""

import logging
import math
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mlx.core as mx

from afterturn.actors import hub
from afterturn.actors.inference.export.jobs import ExportJobs
from afterturn.actors.inference.listening.heads import Heads
from afterturn.actors.inference.listening.spelling import Spellings
from afterturn.actors.inference.model import cpu
from afterturn.actors.inference.model.base_model import BaseModel
from afterturn.actors.inference.model.network import Lora
from afterturn.actors.inference.recall import Encoder, Reranker
from afterturn.actors.inference.recall.library import Library
from afterturn.actors.inference.scheduler import Scheduler
from afterturn.actors.inference.serving.background import Background
from afterturn.actors.inference.serving.embedding import embed
from afterturn.actors.inference.serving.replies import Replies
from afterturn.actors.inference.training.gauge import Gauge, give_back, on_gpu
from afterturn.actors.inference.training.jobs import Training
from afterturn.actors.inference.training.run_jobs import RunJobs
from afterturn.actors.runtime import memory
from afterturn.actors.runtime.service import Send, Service, reply
from afterturn.schemas.briefing import Briefing
from afterturn.schemas.errors import Conflict, Unavailable, error_from_code
from afterturn.schemas.messages import runs
from afterturn.schemas.messages.control import CHECKPOINT, LAUNCHER, OPTIMIZER, Done, Failure, Peer
from afterturn.schemas.messages.listening import Compare, ReadSpelling, Sort
from afterturn.schemas.messages.serving import (
    BlockPublished,
    Cancel,
    Describe,
    Description,
    Embed,
    Erase,
    Explain,
    GateContents,
    Generate,
    Route,
    Write,
)
from afterturn.schemas.messages.training import AdapterUpdated, End, Release, Step, Sweep, Verify
from afterturn.schemas.messages.weights import Probe, ReadCandidate
from afterturn.schemas.versions import ModelIdentity
from afterturn.schemas.wire import Message, Ticket

log = logging.getLogger(__name__)

# Freed buffers that MLX may keep. Unbounded, they grow with every new sequence length.
_MLX_CACHE_BYTES = 128 * 2**20
# After this long without work on a CPU, freed memory goes back to the system.
_IDLE_SECONDS = 1.0


class InferenceService(Service):
    def __init__(self, briefing: Briefing) -> None:
        config, runtime = briefing.config, briefing.config.runtime
        cpu.tune()
        mx.set_cache_limit(_MLX_CACHE_BYTES)
        self._name = briefing.name
        # Weights that were under way when their attempt ended must not bring it back.
        self._ended: deque[int] = deque(maxlen=1024)
        self._base = BaseModel.load(_folder(briefing.model), config, briefing.model.fingerprint)
        block_budget = runtime.cache_megabytes * 2**20 // 8
        readers = Encoder(config.encoder), Reranker(config.reranker) if config.reranker else None
        self._library = Library(self._name, *readers, runtime.resident_adapters, block_budget)
        self._heads = Heads(*readers)
        self._spellings = Spellings(self._heads.encoder)
        self._replies = Replies(self._base, self._library, self._spellings, config.limits)
        self._background = Background(self._base, self._library, runtime.cache_megabytes * 2**20 // 4)
        self._gauge = Gauge(self._base.network, config.limits.memory_megabytes)
        self._training = Training(self._base, self._library, self._gauge, config)
        self._runs = RunJobs(self._base, self._library, self._training, self._gauge, runtime.dtype)
        self._exports = ExportJobs(self._base, self._training)
        share = config.learning.training_share
        self._scheduler = Scheduler(self._name, self._base.decoder, share, runtime.request_seconds)
        self._about = self._describe()
        self._last_work = time.monotonic()

    def handle(self, message: Message, ticket: Ticket | None) -> Iterator[Send]:
        scheduler = self._scheduler
        match message:
            case Generate(attempt=int(attempt)):
                sample = self._replies.generate(message, ticket, self._training.candidate(attempt).lora)
                scheduler.add(sample, ticket, is_reply=True)
            case Generate():
                scheduler.add(self._replies.generate(message, ticket), ticket, is_reply=True)
            case Explain():
                scheduler.add(self._replies.explain(message, ticket), ticket, is_reply=True)
            case Write(attempt=attempt):
                candidate = None if attempt is None else self._training.candidate(attempt).lora
                work = self._background.write(message, ticket, candidate)
                scheduler.add(work, ticket, is_reply=False, is_idle=message.idle)
            case Embed():
                scheduler.add(embed(self._library.encoder, message, ticket), ticket, is_reply=True)
            case Route():
                scheduler.add(self._replies.route(message, ticket), ticket, is_reply=True)
            case Sort() | Compare():
                scheduler.add(self._heads.answer(message, ticket), ticket, is_reply=True)
            case ReadSpelling():
                yield reply(ticket, self._spellings.of(message.preference))
            case Describe():
                base = self._base
                yield reply(
                    ticket,
                    Description(spec=base.spec, sites=base.network.sites, has_primer=bool(base.primer)),
                )
            case Cancel():
                scheduler.cancel(message.request)
            case ReadCandidate() | Probe():
                scheduler.add(self._exports.job(message, ticket), ticket, is_reply=False)
            case Step():
                scheduler.add(
                    self._training.step(message, ticket), ticket, is_reply=False, is_idle=message.idle
                )
            case Verify():
                scheduler.add(self._training.verify(message, ticket), ticket, is_reply=False)
            case Sweep():
                scheduler.add(self._training.sweep(message, ticket), ticket, is_reply=False)
            case runs.Classify():
                scheduler.add(self._runs.classify(message, ticket), ticket, is_reply=True)
            case runs.Survey() | runs.Measure() | runs.OpenRun() | runs.Initialize() | runs.Assess():
                scheduler.add(self._runs.work(message, ticket), ticket, is_reply=False)
            case AdapterUpdated():
                if message.attempt not in self._ended:
                    self._training.take(message)
                if not message.same_weights:
                    yield self._release(message)
                yield reply(ticket, message.progress)
            case End():
                self._ended.append(message.attempt)
                self._training.candidates.pop(message.attempt, None)
                self._runs.close(message.attempt)
            case BlockPublished():
                try:
                    scheduler.answer(ticket, Lora(message.spec, memory.read(message.slot), message.block))
                except Unavailable as error:
                    scheduler.answer(ticket, error)
                yield self._release(message)
            case GateContents() | Done():
                scheduler.answer(ticket, message)
            case Failure():
                scheduler.answer(ticket, error_from_code(message.code, message.message))
            case Erase():
                self._library.erase(message.adapter)
                for cache in (
                    self._heads.encoder,
                    self._replies.originals,
                    self._base.prefixes,
                    self._background.prefixes,
                    self._training.trainer.batches,
                ):
                    cache.clear()
            case _:
                yield from super().handle(message, ticket)

    def meet(self, peers: dict[str, Peer], reborn: set[str]) -> list[Send]:
        here = peers[self._name].node
        self._gauge.pids = [
            peer.pid for peer in peers.values() if peer.node == here and peer.name != LAUNCHER
        ]
        for name in reborn & {CHECKPOINT, OPTIMIZER}:
            self._scheduler.fail_asks(f"the {name} actor restarted")
        return []

    def has_work(self) -> bool:
        busy = self._scheduler.has_work()
        if busy:
            self._last_work = time.monotonic()
        elif time.monotonic() - self._last_work > _IDLE_SECONDS and not on_gpu():
            self._last_work = math.inf
            self._training.rest()
            give_back()
        return busy

    def work(self) -> Iterator[Send]:
        return self._scheduler.run_unit()

    def report(self) -> dict[str, Any]:
        return self._about | self._library.report() | {"queued": self._scheduler.depth()}

    def _release(self, message: AdapterUpdated | BlockPublished) -> Send:
        """MLX copies on read, so a slot is given back at once."""
        return Send(
            OPTIMIZER, Release(slot=message.slot.model_copy(update={"values": None}), reader=self._name)
        )

    def _describe(self) -> dict[str, Any]:
        spec, path = self._base.spec, cpu.prepare()
        on_cpu = mx.default_device() == mx.cpu
        cached = self._training.trainer.batches.cached_layers(spec)
        warnings = [path.warning] if path.warning and on_cpu else []
        if cached < min(site.layer for site in spec.sites):
            warnings.append("This model's layers share more than their outputs, so it is trained uncached.")
        for warning in warnings:
            log.warning("%s", warning)
        return {
            "device": "cpu" if on_cpu else "gpu",
            "blas": path.blas,
            "context_tokens": self._base.context,
            "cached_layers": cached,
            "warnings": warnings,
        }


def _folder(model: ModelIdentity) -> Path:
    """A replica on another machine finds its own copy, which must be the same weights."""
    folder = hub.locate(model.name)
    if hub.identify(model.name, folder).fingerprint != model.fingerprint:
        raise Conflict(f"the copy of {model.name} in {folder} differs from the launcher's")
    return folder
