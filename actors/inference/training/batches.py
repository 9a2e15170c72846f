"""Examples made ready for training: everything below and before the adapter is computed once."""

import copy
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import mlx.core as mx
import numpy as np
from mlx.utils import tree_flatten

from afterturn.actors.inference.model.loss import log_softmax
from afterturn.actors.inference.model.network import Cache, Lora, Network, Pass, can_merge, merge
from afterturn.actors.inference.model.prefixes import Prefixes
from afterturn.actors.inference.model.template import Template
from afterturn.actors.lru import Lru
from afterturn.schemas.base import Array
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lessons import Example
from afterturn.schemas.lora import LoraSpec

# A row of log-probabilities is as wide as the vocabulary, so only so many are kept for an anchor.
_KEPT_ROWS = 4
_MAX_ROWS = 512
# Jitter's size, in standard deviations: over a batch's positions, and between its prompts at one position.
_NOISE, _PROMPT_NOISE = 0.5, 1.5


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
    # For an anchor: the base model's `answer_rows`.
    base_rows: mx.array | None = None
    kept_log_probs: Array | None = None

    def __len__(self) -> int:
        return int(self.tokens.shape[0])

    def answer_rows(self, network: Network, run: Pass) -> mx.array:
        run.skip, run.skipped, run.frozen = self.skip, self.skipped, self.frozen
        # A pass appends to the caches of the layers that it runs, so those get copies.
        cache = self.cache and [*self.cache[: self.skip], *copy.deepcopy(self.cache[self.skip :])]
        hidden = network.hidden(self.tokens, cache, run)
        return hidden[:, -len(self.targets) :].reshape(-1, hidden.shape[-1])

    def base_log_probs(self, network: Network) -> Array:
        assert self.base_rows is not None
        if self.kept_log_probs is not None:
            return self.kept_log_probs
        return log_softmax(np.array(network.head(self.base_rows, self.frozen).astype(mx.float32)))

    @property
    def nbytes(self) -> int:
        parts = [*(self.cache or []), self.base_rows, self.kept_log_probs]
        parts += dict(tree_flatten([self.skipped])).values()
        return sum(getattr(part, "nbytes", 0) for part in parts)

    def jittered(self, random: np.random.Generator) -> "Batch":
        """Stands in for prompts that were never run, by noise in the directions in which these differ."""
        if self.base_rows is not None or not isinstance(self.skipped, mx.array):
            return self
        states, rows = np.array(self.skipped.astype(mx.float32)), len(self)
        states += _NOISE * states.std(axis=(0, 1)) * random.standard_normal(states.shape, np.float32)
        blend = random.standard_normal((rows, rows, states.shape[1]), np.float32) / rows**0.5
        states += _PROMPT_NOISE * np.einsum("ijt,jtw->itw", blend, states - states.mean(axis=0))
        return replace(self, skipped=mx.array(states, self.skipped.dtype))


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
                self._ready.put(key, made, sum(batch.nbytes for batch in made))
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
            else (yield from self._base_reply(prompts[0], group[0].base_tokens, frozen))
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
            batch.base_rows = rows
            mx.eval(rows)
            if len(rows) <= _KEPT_ROWS:
                batch.kept_log_probs = batch.base_log_probs(self._network)

    def _base_reply(
        self, prompt: list[int], length: int, frozen: Sequence[Lora]
    ) -> Generator[None, None, list[int]]:
        cache, _ = yield from self._prefixes.fill(prompt[:-1], frozen)
        tokens = [prompt[-1]]
        for _ in range(length):
            logits = self._network.logits(mx.array([tokens[-1:]]), cache, Pass(frozen=frozen))
            tokens.append(int(mx.argmax(logits[0, -1])))
            if tokens[-1] in self._template.stop_tokens:
                break
            yield
        return tokens[1:]
