"""The gates and blocks that are in memory. What is missing is fetched, and what is idle is dropped."""

from dataclasses import dataclass, field

from afterturn.actors.inference.model.network import Lora
from afterturn.actors.inference.model.work import Ask, Work
from afterturn.actors.inference.recall import Encoder, Gate
from afterturn.actors.lru import Lru
from afterturn.schemas.messages.control import CHECKPOINT
from afterturn.schemas.messages.serving import FetchBlock, FetchGate, GateContents
from afterturn.schemas.versions import Card


@dataclass(frozen=True)
class Served:
    """One version of an adapter. It never changes, so a reply that holds it uses one version."""

    version: int
    gate: Gate
    block_of: dict[int, str] = field(default_factory=dict)
    cards: dict[str, Card] = field(default_factory=dict)
    always: str | None = None
    origin: str | None = None
    # The studied block of each lesson that has one, and each job's habit.
    studied: dict[int, str] = field(default_factory=dict)
    habits: dict[str, str] = field(default_factory=dict)


class Library:
    def __init__(self, name: str, encoder: Encoder, resident_adapters: int, block_budget: int) -> None:
        self.encoder = encoder
        self._name = name
        self._served: Lru[str, Served] = Lru(resident_adapters)
        self._blocks: Lru[tuple[str, str], Lora] = Lru(block_budget)
        # A fully tuned origin can be over the whole budget, and would take turns with each lesson's block.
        self._whole: Lru[tuple[str, str], Lora] = Lru(block_budget)

    def served(self, adapter: str, version: int) -> Work[Served]:
        empty = Served(0, Gate(self.encoder))
        held = self._served[adapter] if version and adapter in self._served else empty
        if held.version == version:
            return held
        fetch = FetchGate(adapter=adapter, version=version, known_blocks=list(held.cards))
        served = yield from self._next(held, (yield Ask(CHECKPOINT, fetch)))
        if adapter not in self._served or self._served[adapter].version < version:
            self._served.put(adapter, served)
            self._drop_idle_blocks()
        return served

    def loras(self, adapter: str, *blocks: str | None) -> Work[list[Lora]]:
        found = []
        for block in filter(None, blocks):
            found.append((yield from self._lora(adapter, block)))
        return found

    def clear(self) -> None:
        self._served.clear()
        self._blocks.clear()
        self._whole.clear()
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
        known = held.cards | contents.cards
        cards = {entry.block: known[entry.block] for entry in contents.entries}
        block_of = {lesson: entry.block for entry in contents.entries for lesson in entry.lessons}
        gate = held.gate.copy()
        for lesson, block in held.block_of.items():
            if block_of.get(lesson) != block:
                gate.remove(lesson)
        for block in {block for lesson, block in block_of.items() if held.block_of.get(lesson) != block}:
            for cue, vectors in cards[block].each():
                if block_of.get(cue.lesson) == block and held.block_of.get(cue.lesson) != block:
                    if cards[block].encoder != self.encoder.name:
                        vectors = self.encoder.encode(cue.keys)
                        yield None
                    gate.add(cue, vectors)
        always = next((entry.block for entry in contents.entries if entry.always), None)
        return Served(contents.version, gate, block_of, cards, always, contents.origin)

    def _drop_idle_blocks(self) -> None:
        for held in (self._blocks, self._whole):
            for (adapter, block), _ in held.items():
                if adapter not in self._served:
                    held.pop((adapter, block))
