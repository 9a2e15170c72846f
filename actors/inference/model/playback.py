"""On a CPU, a model that can be recorded is played from a tape. Any other is run by MLX."""

import logging
from collections.abc import Generator, Sequence
from weakref import WeakKeyDictionary

import mlx.core as mx
import numpy as np
from mlx_lm.models.cache import KVCache

from afterturn.actors.inference.model.cpu.past import Past
from afterturn.actors.inference.model.cpu.program import Segment
from afterturn.actors.inference.model.cpu.recorder import record
from afterturn.actors.inference.model.cpu.tape import Tape
from afterturn.actors.inference.model.cpu.weights import matrix_of
from afterturn.actors.inference.model.network import Cache, Lora, Network, Pass
from afterturn.schemas.base import Array

log = logging.getLogger(__name__)

# Tokens in one pass. Other work waits for a pass of MLX, whereas a tape pauses by itself.
_CHUNK, _TAPE_CHUNK = 128, 192
_PROBE = list(range(10, 18))
# By which a tape may differ from MLX on the probe, as a share of the largest logit.
_ERROR, _ROUNDING_ERROR = 1e-3, 0.1

_tapes: WeakKeyDictionary[Network, Tape | None] = WeakKeyDictionary()


def tape_for(network: Network, loras: Sequence[Lora] = ()) -> Tape | None:
    if network not in _tapes:
        _tapes[network] = _recorded(network)
    return _tapes[network] if all(lora.spec.method == "lora" for lora in loras) else None


def extend(
    network: Network, caches: Sequence[Cache], tokens: Sequence[Sequence[int]], loras: Sequence[Lora] = ()
) -> Generator[None, None, None]:
    """Adds to each cache its own tokens. Yields between passes."""
    pending = [(cache, own) for cache, own in zip(caches, tokens, strict=True) if own]
    if (tape := tape_for(network, loras)) is None:
        for cache, own in pending:
            for start in range(0, len(own), _CHUNK):
                network.logits(mx.array([own[start : start + _CHUNK]]), cache, Pass(frozen=loras))
                mx.eval([layer.state for layer in cache])
                yield
        return
    whole = [Segment(own, Past(cache, tape.heads, len(own)), loras) for cache, own in pending]
    for segments in _in_chunks(whole):
        yield from tape.fill(segments)
        yield
    for (cache, _), segment in zip(pending, whole, strict=True):
        segment.past.into(cache)


def _in_chunks(whole: Sequence[Segment]) -> list[list[Segment]]:
    """Short sequences share a pass, so that the weights are read once for them all."""
    chunks: list[list[Segment]] = []
    left, room = sum(len(each.tokens) for each in whole), 0
    for each in whole:
        tokens = each.tokens
        while tokens:
            if not room:  # a few tokens more cost less than a pass of their own
                room = left if left <= _TAPE_CHUNK + 48 else _TAPE_CHUNK
                chunks.append([])
            chunks[-1].append(Segment(taken := tokens[:room], each.past, each.loras))
            tokens, left, room = tokens[room:], left - len(taken), room - len(taken)
    return chunks


def _recorded(network: Network) -> Tape | None:
    modules = dict(network.model.named_modules())
    sites = {site.name: matrix for site in network.sites if (matrix := matrix_of(modules[site.name]))}
    layers = network.new_cache()
    plain = network.splits_head and [type(layer) for layer in layers] == [KVCache] * network.depth
    if not (plain and 0 < len(sites) == len(network.sites)):
        return None
    run = Pass()
    try:
        logits, heads = record(lambda tokens, cache: network.logits(tokens, cache, run), len(layers))
        outputs = [run.outputs[layer].in_rows().op for layer in range(network.depth)]
        tape = Tape(logits.ops, heads, [*outputs, logits.op], sites)
    except Exception as error:  # a model's code may ask anything of a placeholder
        log.info("this model is run by MLX alone: %r", error)
        return None
    expected = np.asarray(network.logits(mx.array([_PROBE]), None, Pass()))[0]
    if not _agrees(network, tape, expected, _ERROR):
        return None
    if network.may_round and all(matrix.is_faster_rounded for matrix in sites.values()):
        rounded = tape.with_rounding(True)
        if _agrees(network, rounded, expected, _ROUNDING_ERROR):
            return rounded
    return tape


def _agrees(network: Network, tape: Tape, expected: Array, tolerance: float) -> bool:
    past = Past(network.new_cache(), tape.heads, 0)
    found = np.concatenate([tape.logits([Segment(part, past)]) for part in (_PROBE[:-1], _PROBE[-1:])])
    return bool(np.abs(found - expected).max() <= tolerance * np.abs(expected).max())
