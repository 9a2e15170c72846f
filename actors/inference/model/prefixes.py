"""KV caches of prompts seen before, so that only the new end of a prompt is computed.

mlx-lm's `LRUPromptCache` does not count a hit as a use, so it would drop a shared system prompt while that
is in use, and it keeps nothing of a conversation that alone is over the budget.
"""

import copy
from collections.abc import Generator, Sequence
from typing import TypeVar

import mlx.core as mx
from mlx_lm.models.cache import KVCache, can_trim_prompt_cache, trim_prompt_cache

from afterturn.actors.inference.model.network import Cache, Lora, Network, on_prompt
from afterturn.actors.inference.model.playback import extend
from afterturn.actors.lru import Lru

_MAX_PROMPTS = 64
# Tokens that cost as much as a further pass over the weights.
_WORTH_WAITING = 4

T = TypeVar("T")
# The blocks that the keys and values were computed under ("" for the base model), and the tokens.
_Key = tuple[str, tuple[int, ...]]


class Prefixes:
    """`tail` is how many of a prompt's last tokens the next turn's prompt may lack."""

    def __init__(self, network: Network, budget: int, tail: int = 0) -> None:
        self._network = network
        # A cache that cannot be wound back is stored at the last point that the next turn will share.
        self._winds_back = all(type(layer) is KVCache for layer in network.new_cache())
        self._tail = max(tail - 1, 0)  # `fill` is not given the prompt's last token
        self._stored: Lru[_Key, Cache] = Lru(budget, max_items=_MAX_PROMPTS)

    def fill(
        self, tokens: Sequence[int], loras: Sequence[Lora] = (), plain: Sequence[int] | None = None
    ) -> Generator[None, None, tuple[Cache, int]]:
        """A private cache that holds `tokens`, and how many were reused. Yields between chunks.

        A block is named by its content, so a cache cannot outlive the weights under it. `plain` is the
        prompt without its notes, which is how the next turn will begin. LoRAs that reach only a reply
        are left out.
        """
        lasting, loras = len(tokens), on_prompt(loras)
        if not self._winds_back:
            lasting = max(min(lasting - self._tail, shared_length(plain or tokens, tokens)), 0)
        [(cache, reused)] = yield from self.fill_each([tokens[:lasting]], loras)
        if lasting < len(tokens):
            yield from extend(self._network, [cache], [tokens[lasting:]], loras)
        return cache, reused

    def fill_each(
        self, prompts: Sequence[Sequence[int]], loras: Sequence[Lora] = ()
    ) -> Generator[None, None, list[tuple[Cache, int]]]:
        """As `fill`, with the prompts' new ends in shared passes."""
        loras, found = on_prompt(loras), dict[int, tuple[Cache, int]]()
        while len(found) < len(prompts):
            wave = self._next_wave({at: each for at, each in enumerate(prompts) if at not in found}, loras)
            ends = [prompts[at][reused:] for at, (_, reused) in wave.items()]
            yield from extend(self._network, [cache for cache, _ in wave.values()], ends, loras)
            for at, (cache, reused) in wave.items():
                if reused < len(prompts[at]):
                    self.keep(prompts[at], loras, copy.deepcopy(cache))
            found |= wave
        return [found[at] for at in range(len(prompts))]

    def fill_all(
        self, prompts: Sequence[Sequence[int]], loras: Sequence[Lora] = ()
    ) -> Generator[None, None, list[Cache]]:
        """As `fill_each`, where caches can be wound back. Otherwise each needs `fill`'s care."""
        if self._winds_back:
            return [cache for cache, _ in (yield from self.fill_each(prompts, loras))]
        caches = []
        for tokens in prompts:
            caches.append((yield from self.fill(tokens, loras))[0])
        return caches

    def keep(self, tokens: Sequence[int], loras: Sequence[Lora], cache: Cache) -> None:
        """Takes over a cache that holds `tokens`."""
        block, held = _blocks(loras), tuple(tokens)
        if can_trim_prompt_cache(cache):
            for key, _ in self._stored.items():
                if key == (block, held[: len(key[1])]):  # the new entry holds all of it
                    self._stored.pop(key)
        mx.eval([layer.state for layer in cache])
        self._stored.put((block, held), cache, sum(layer.nbytes for layer in cache))

    def holds(self, tokens: Sequence[int], loras: Sequence[Lora] = ()) -> bool:
        block, wanted = _blocks(on_prompt(loras)), tuple(tokens)
        return any(key[0] == block and key[1][: len(wanted)] == wanted for key, _ in self._stored.items())

    def clear(self) -> None:
        self._stored.clear()

    def _next_wave(
        self, prompts: dict[int, Sequence[int]], loras: Sequence[Lora]
    ) -> dict[int, tuple[Cache, int]]:
        """A prompt waits for an earlier one that will leave much of it in the cache."""
        wave: dict[int, tuple[Cache, int]] = {}
        for at, tokens in prompts.items():
            cache, reused = self._closest(_blocks(loras), tuple(tokens))
            shared = max((shared_length(prompts[other], tokens) for other in wave), default=0)
            if not self._winds_back or shared < reused + _WORTH_WAITING:
                wave[at] = cache, reused
        return wave

    def _closest(self, block: str, wanted: tuple[int, ...]) -> tuple[Cache, int]:
        best, shared = None, 0
        for key, cache in self._stored.items():
            length = shared_length(key[1], wanted) if key[0] == block else 0
            # Recurrent state and full sliding windows cannot be wound back.
            if length > shared and (length == len(key[1]) or can_trim_prompt_cache(cache)):
                best, shared = key, length
        if best is None:
            return self._network.new_cache(), 0
        cache = copy.deepcopy(self._stored[best])
        if shared < len(best[1]):
            trim_prompt_cache(cache, len(best[1]) - shared)
        return cache, shared


def finish(work: Generator[None, None, T]) -> T:
    """Runs work that can be paused to its end."""
    while True:
        try:
            next(work)
        except StopIteration as done:
            result: T = done.value
            return result


def _blocks(loras: Sequence[Lora]) -> str:
    return "+".join(lora.block for lora in loras)


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))
