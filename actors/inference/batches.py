"""Examples made ready for training: everything below and before the adapter is computed once."""

import copy
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import mlx.core as mx
import numpy as np
from mlx.utils import tree_flatten

from afterturn.actors.inference.loss import log_softmax
from afterturn.actors.inference.network import Cache, Lora, Network, Pass, can_merge, merge
from afterturn.actors.inference.prefixes import Prefixes
from afterturn.actors.inference.template import Template
from afterturn.actors.lru import Lru
from afterturn.schemas.base import Array
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lessons import Example
from afterturn.schemas.lora import LoraSpec

# How much of the base model's reply to an ordinary prompt the KL term covers.
_ANCHOR_TOKENS = 4
_MAX_ROWS = 512


@dataclass
class Batch:
    """Examples with one answer and one length, so there is no padding in what is trained."""

    tokens: mx.array
    # The base model's keys and values for the prompts, where the LoRA reaches only the reply.
    cache: Cache | None
    targets: Array
    frozen: Sequence[Lora] = ()
    skip: int = 0
    skipped: Any = None
    base_log_probs: Array | None = None

    def __len__(self) -> int:
        return int(self.tokens.shape[0])

    def answer_rows(self, network: Network, run: Pass) -> mx.array:
        run.skip, run.skipped, run.frozen = self.skip, self.skipped, self.frozen
        # A pass appends to the caches of the layers that it runs, so those get copies.
        cache = self.cache and [*self.cache[: self.skip], *copy.deepcopy(self.cache[self.skip :])]
        hidden = network.hidden(self.tokens, cache, run)
        return hidden[:, -len(self.targets) :].reshape(-1, hidden.shape[-1])


class Batches:
    def __init__(
        self, network: Network, template: Template, prefixes: Prefixes, budget: int, max_tokens: int
    ) -> None:
        self._network = network
        self._template = template
        self._prefixes = prefixes
        self._max_tokens = max_tokens
        self._ready: Lru[tuple[object, ...], list[Batch]] = Lru(budget)
        self._skippable: dict[int, bool] = {}

    def cached_layers(self, spec: LoraSpec) -> int:
        lowest = spec.lowest_layer
        if lowest not in self._skippable:
            self._skippable[lowest] = self._network.can_skip(lowest)
        return lowest if self._skippable[lowest] else 0

    def prepare(
        self, examples: Sequence[Example], spec: LoraSpec, frozen: Sequence[Lora] = ()
    ) -> Generator[None, None, list[Batch]]:
        """Batches that hold the examples in order. Yields between the passes that it needs."""
        skip, batches = self.cached_layers(spec), []
        for _, alike in groupby(examples, lambda example: example.answer or id(example)):
            group = list(alike)
            key = (
                spec.reach,
                skip,
                *(lora.block for lora in frozen),
                *(example.model_dump_json() for example in group),
            )
            if key not in self._ready:
                made = yield from self._make(group, spec, skip, frozen)
                self._ready.put(key, made, sum(map(_nbytes, made)))
            batches += self._ready[key]
        return batches

    def clear(self) -> None:
        self._ready.clear()

    def _make(
        self, group: list[Example], spec: LoraSpec, skip: int, frozen: Sequence[Lora]
    ) -> Generator[None, None, list[Batch]]:
        prompts = [self._template.prompt(example.prompt) for example in group]
        text = group[0].answer
        answer = (
            self._template.answer(text)
            if text is not None
            else (yield from self._base_reply(prompts[0], frozen))
        )
        length = min(map(len, prompts)) + len(answer)
        if length > self._max_tokens:
            raise InvalidInput(
                f"the lesson is {length} tokens long and the limit is {self._max_tokens}: "
                "split it, or raise limits.lesson_tokens"
            )
        batches = []
        if spec.reach == "all":
            for prompt in prompts:
                batches.append(Batch(mx.array([prompt + answer[:-1]]), None, np.array(answer)))
        else:
            caches = []
            for prompt in prompts:
                caches.append((yield from self._prefixes.fill(prompt[:-1], frozen))[0])
            size = max(1, _MAX_ROWS // len(answer)) if can_merge(caches[0]) else 1
            for start in range(0, len(prompts), size):
                tokens = [[prompt[-1], *answer[:-1]] for prompt in prompts[start : start + size]]
                batches.append(Batch(mx.array(tokens), merge(caches[start : start + size]), np.array(answer)))
        for batch in batches:
            batch.frozen = frozen
            self._run_frozen_part(batch, skip, is_anchor=text is None)
            yield
        return batches

    def _run_frozen_part(self, batch: Batch, skip: int, is_anchor: bool) -> None:
        run = Pass()
        rows = batch.answer_rows(self._network, run)
        if skip:
            batch.skip, batch.skipped = skip, run.outputs[skip - 1]
            mx.eval(batch.skipped)
        if batch.cache:
            mx.eval([layer.state for layer in batch.cache])
        if is_anchor:
            logits = self._network.head(rows, batch.frozen)
            batch.base_log_probs = log_softmax(np.array(logits.astype(mx.float32)))

    def _base_reply(self, prompt: list[int], frozen: Sequence[Lora]) -> Generator[None, None, list[int]]:
        cache, _ = yield from self._prefixes.fill(prompt[:-1], frozen)
        tokens = [prompt[-1]]
        for _ in range(_ANCHOR_TOKENS):
            logits = self._network.logits(mx.array([tokens[-1:]]), cache, Pass(frozen=frozen))
            tokens.append(int(mx.argmax(logits[0, -1])))
            if tokens[-1] in self._template.stop_tokens:
                break
            yield
        return tokens[1:]


def _nbytes(batch: Batch) -> int:
    parts = [*(batch.cache or []), batch.base_log_probs, *dict(tree_flatten([batch.skipped])).values()]
    return sum(getattr(part, "nbytes", 0) for part in parts)
