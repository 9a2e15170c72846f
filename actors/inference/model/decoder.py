"""One decoding step for all the replies under way, each with its own LoRAs, in one pass of the model."""

from collections.abc import Collection, Generator, Sequence
from dataclasses import dataclass

import mlx.core as mx
import numpy as np

from afterturn.actors.inference.model.cpu.past import Past
from afterturn.actors.inference.model.cpu.program import Segment
from afterturn.actors.inference.model.network import Cache, Lora, Network, Pass, can_merge, merge
from afterturn.actors.inference.model.playback import tape_for
from afterturn.schemas.base import Array

# Tokens of a reply that its keys and values have room for at first.
_ROOM = 64


@dataclass(eq=False)
class Decoding:
    """One reply: its next input token, and its keys and values. `cache` is stale until `final_cache`."""

    token: int
    cache: Cache
    loras: Sequence[Lora]
    # Its keys and values while a tape decodes it.
    past: Past | None = None


class Decoder:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._tape = tape_for(network)
        self._rows: list[Decoding] = []
        self._merged: Cache = []

    def step(self, rows: Sequence[Decoding]) -> list[Array]:
        """The logits that follow each row's token."""
        taped = [row for row in rows if tape_for(self._network, row.loras)]
        others = [row for row in rows if row not in taped]
        found = dict(zip([*taped, *others], [*self._played(taped), *self._built(others)], strict=True))
        return [found[row] for row in rows]

    def along(self, row: Decoding, tokens: Sequence[int]) -> list[Array]:
        """The logits that follow each of these tokens, from one pass. The row takes no single steps."""
        if tape := tape_for(self._network, row.loras):
            row.past = row.past or Past(row.cache, tape.heads, len(tokens))
            return list(tape.logits([Segment(tokens, row.past, row.loras)]))
        logits = self._network.logits(mx.array([tokens]), row.cache, Pass(frozen=row.loras))
        return list(np.asarray(logits[0].astype(mx.float32)))

    def final_cache(self, row: Decoding) -> Cache:
        self._update_cache(row)
        return row.past.into(row.cache) if row.past else row.cache

    def _played(self, rows: Sequence[Decoding]) -> list[Array]:
        if not (rows and self._tape):
            return []
        segments = []
        for row in rows:
            if row.past is None:
                row.past, row.cache = Past(row.cache, self._tape.heads, _ROOM), self._network.new_cache()
            segments.append(Segment([row.token], row.past, row.loras))
        return list(self._tape.logits(segments))

    def _built(self, rows: Sequence[Decoding]) -> list[Array]:
        if list(rows) != self._rows:
            for row in rows:
                self._update_cache(row)
            self._rows, self._merged = [], []
            if len(rows) <= 1 or not can_merge(rows[0].cache) or not _share_weights(rows):
                return [self._logits([row], row.cache)[0] for row in rows]
            self._rows, self._merged = list(rows), merge([row.cache for row in rows])
        return self._logits(rows, self._merged) if rows else []

    def _update_cache(self, row: Decoding) -> None:
        if row in self._rows:
            row.cache = [layer.extract(self._rows.index(row)) for layer in self._merged]

    def _logits(self, rows: Sequence[Decoding], cache: Cache) -> list[Array]:
        shared = [lora for lora in rows[0].loras if all(lora in row.loras for row in rows)]
        own = [[lora for lora in row.loras if lora not in shared] for row in rows]
        run = Pass(frozen=shared, row_loras=own if any(own) else ())
        logits = self._network.logits(mx.array([[row.token] for row in rows]), cache, run)[:, -1]
        logits = logits.astype(mx.float32)
        mx.eval(logits, [layer.state for layer in cache])
        return list(np.asarray(logits))


def greedy(
    network: Network, rows: Sequence[Decoding], limits: Sequence[int], stop_tokens: Collection[int]
) -> Generator[None, None, list[list[int]]]:
    """Each row's likeliest tokens, up to its limit or a stop token, which is kept."""
    decoder, room = Decoder(network), dict(zip(rows, limits, strict=True))
    written: dict[Decoding, list[int]] = {row: [] for row in rows}
    while going := [row for row in rows if room[row] > 0]:
        for row, logits in zip(going, decoder.step(going), strict=True):
            row.token = int(logits.argmax())
            written[row].append(row.token)
            room[row] = 0 if row.token in stop_tokens else room[row] - 1
        yield
    return list(written.values())


def _share_weights(rows: Sequence[Decoding]) -> bool:
    """Fully tuned weights stand in for the model's in a whole pass, so their replies need their own."""
    return len({tuple(lora for lora in row.loras if lora.spec.method == "full") for row in rows}) == 1
