"""The gates and blocks that are in memory. What is missing is fetched, and what is idle is dropped."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from afterturn.actors.inference.model.network import Lora
from afterturn.actors.inference.model.work import Ask, Work
from afterturn.actors.inference.recall import Encoder, Gate, Reranker
from afterturn.actors.lru import Lru
from afterturn.schemas.errors import StorageError
from afterturn.schemas.lessons import Cue
from afterturn.schemas.messages.control import CHECKPOINT
from afterturn.schemas.messages.serving import FetchBlock, FetchGate, GateContents, StoredCard, StoreVectors
from afterturn.schemas.versions import Card

_CUES_AT_ONCE = 128


@dataclass(frozen=True)
class Served:
    """One version of an adapter. It never changes, so a reply that holds it uses one version."""

    version: int
    gate: Gate
    block_of: dict[int, str] = field(default_factory=dict)
    always: str | None = None
    origin: str | None = None
    # The studied block of each lesson that has one, and each job's habit.
    studied: dict[int, str] = field(default_factory=dict)
    habits: dict[str, str] = field(default_factory=dict)

    @cached_property
    def preferences(self) -> list[Cue]:
        return [cue for lesson in self.block_of if (cue := self.gate.cue(lesson)).preference]


class Library:
    def __init__(
        self,
        name: str,
        encoder: Encoder,
        reranker: Reranker | None,
        resident_adapters: int,
        block_budget: int,
    ) -> None:
        self.encoder = encoder
        self._empty = Served(0, Gate(encoder, reranker))
        self._name = name
        self._served: Lru[str, Served] = Lru(resident_adapters)
        self._blocks: Lru[tuple[str, str], Lora] = Lru(block_budget)
        # A fully tuned origin can be over the whole budget, and would take turns with each lesson's block.
        self._whole: Lru[tuple[str, str], Lora] = Lru(block_budget)

    def served(self, adapter: str, version: int) -> Work[Served]:
        held = self._served[adapter] if version and adapter in self._served else self._empty
        if held.version == version:
            return held
        fetch = FetchGate(adapter=adapter, version=version, since=held.version)
        contents: GateContents = yield Ask(CHECKPOINT, fetch)
        served = yield from self._next(held if contents.since else self._empty, contents)
        if adapter not in self._served or self._served[adapter].version < version:
            self._served.put(adapter, served)
            self._drop_idle_blocks()
        return served

    def loras(self, adapter: str, *blocks: str | None) -> Work[list[Lora]]:
        found = []
        for block in filter(None, blocks):
            found.append((yield from self._lora(adapter, block)))
        return found

    def erase(self, adapter: str) -> None:
        self._served.pop(adapter)
        self._drop_idle_blocks()
        self.encoder.clear()

    def report(self) -> dict[str, int]:
        return {
            "resident_adapters": len(self._served),
            "resident_blocks": len(self._blocks) + len(self._whole),
        }

    def _lora(self, adapter: str, block: str) -> Work[Lora]:
        for held in (self._blocks, self._whole):
            if (adapter, block) in held:
                return held[adapter, block]
        lora: Lora = yield Ask(CHECKPOINT, FetchBlock(reader=self._name, adapter=adapter, block=block))
        held = self._whole if lora.spec.method == "full" else self._blocks
        return held.put((adapter, block), lora, lora.nbytes)

    def _next(self, held: Served, contents: GateContents) -> Work[Served]:
        """The gate is changed, not rebuilt, so a new version costs little however many lessons it has."""
        gate, block_of, studied = held.gate.copy(), dict(held.block_of), dict(held.studied)
        for lesson in contents.changed:
            studied.pop(lesson, None)
            if block_of.pop(lesson, None) and lesson not in contents.exact:
                gate.remove(lesson)
        for stored in contents.cards:
            for card in (yield from self._embedded(stored)):
                for count, (cue, vectors) in enumerate(card.each(), 1):
                    gate.add(cue, vectors.astype(np.float32))
                    if count % _CUES_AT_ONCE == 0:
                        yield None
        return Served(
            contents.version,
            gate,
            block_of | contents.exact,
            contents.always,
            contents.origin,
            studied | contents.studied,
            contents.habits,
        )

    def _embedded(self, stored: StoredCard) -> Work[list[Card]]:
        """Another encoder's vectors are replaced in the home too, so that this happens only once."""
        if stored.card.encoder == self.encoder.name:
            return [stored.card]
        cards = []
        for start in range(0, len(stored.ids), _CUES_AT_ONCE):
            part, rows = slice(start, start + _CUES_AT_ONCE), []
            for cue in stored.card.cues[part]:
                rows.append(self.encoder.encode(cue.keys).astype(np.float16))
                yield None
            card = Card(cues=stored.card.cues[part], encoder=self.encoder.name, vectors=np.concatenate(rows))
            cards.append(card)
            with suppress(StorageError):  # a full disk must not cost the reply
                yield Ask(CHECKPOINT, StoreVectors(stored=StoredCard(ids=stored.ids[part], card=card)))
        return cards

    def _drop_idle_blocks(self) -> None:
        for held in (self._blocks, self._whole):
            for (adapter, block), _ in held.items():
                if adapter not in self._served:
                    held.pop((adapter, block))
