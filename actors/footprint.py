"""Memory: what the actors hold now, and what a training pass adds to it. Needs no MLX."""

import ctypes
from collections.abc import Iterable
from contextlib import suppress

import psutil

from afterturn.schemas.lora import LoraSpec

MEGABYTE = 2**20
# The output head runs on this many rows at once, which bounds the memory of a long answer's logits.
HEAD_ROWS = 256


def resident(pids: Iterable[int]) -> int:
    total = 0
    for pid in pids:
        with suppress(psutil.Error):  # it is restarting
            total += psutil.Process(pid).memory_info().rss
    return total


def trim() -> None:
    """glibc keeps what was freed, and it would count against the next step's limit."""
    with suppress(AttributeError):  # other C libraries give it back unasked
        ctypes.CDLL(None).malloc_trim(0)


def layers_bytes(layers: float, tokens: int, length: int, token_bytes: float, pair_bytes: float) -> float:
    """What these layers keep for the backward pass, of `tokens` in rows of `length`."""
    return layers * tokens * (token_bytes + pair_bytes * length)


def taps_bytes(spec: LoraSpec, tokens: int) -> float:
    """The probes and sums at LoRA's sites, or a bottleneck's, while a pass is under way."""
    widths = sum(4 * site.outputs for site in spec.sites)
    widths += sum(5 * each.shape[0] for each in spec.extras if each.name.endswith(".up.weight"))
    return 4.0 * tokens * widths


def captured_bytes(spec: LoraSpec, tokens: int) -> float:
    """One copy of `x` and `g`."""
    return 4.0 * tokens * sum(site.inputs + site.outputs for site in spec.sites)


def logits_bytes(rows: int, vocabulary: int, copies: int = 4) -> float:
    return 4.0 * copies * min(rows, HEAD_ROWS) * vocabulary
