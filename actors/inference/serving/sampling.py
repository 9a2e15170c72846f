"""Choosing the next token."""

from collections import Counter

import numpy as np

from afterturn.actors.inference.model.loss import log_softmax
from afterturn.schemas.base import Array
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.messages.serving import Sampling

# A share of the likeliest token's probability.
_NEGLIGIBLE = 1e-13


class Sampler:
    """Has its own generator, so a seeded reply does not depend on what else is being served."""

    def __init__(self, settings: Sampling) -> None:
        self._settings = settings
        self._random = np.random.default_rng(None if settings.seed is None else settings.seed % 2**64)
        self._used: Counter[int] = Counter()
        self._tokens: list[int] = []

    def choose(self, logits: Array) -> int:
        logits = self._without_repeats(self._adjusted(logits))
        token = self._draw(logits) if self._settings.temperature > 1e-6 else int(logits.argmax())
        self._used[token] += 1
        self._tokens.append(token)
        return token

    def _without_repeats(self, logits: Array) -> Array:
        penalty, size, tokens = (
            self._settings.repetition_penalty,
            self._settings.no_repeat_ngram,
            self._tokens,
        )
        if penalty == 1 and not size:
            return logits
        logits, used = logits.copy(), list(self._used)
        logits[used] *= np.where(logits[used] > 0, 1 / penalty, penalty)
        if size:
            opening, ends = tokens[len(tokens) - size + 1 :], range(size - 1, len(tokens))
            logits[[tokens[end] for end in ends if tokens[end - size + 1 : end] == opening]] = -np.inf
        return logits

    def _adjusted(self, logits: Array) -> Array:
        settings = self._settings
        if not (settings.logit_bias or settings.presence_penalty or settings.frequency_penalty):
            return logits
        logits = logits.copy()
        for token, bias in settings.logit_bias.items():
            if not 0 <= token < len(logits):
                raise InvalidInput(f"logit_bias: the model has no token {token}")
            logits[token] += bias
        for token, count in self._used.items():
            logits[token] -= settings.presence_penalty + count * settings.frequency_penalty
        return logits

    def _draw(self, logits: Array) -> int:
        scaled = (logits.astype(np.float64) - logits.max()) / self._settings.temperature
        tokens = np.flatnonzero(scaled >= np.log(max(self._settings.min_p, _NEGLIGIBLE)))
        if 0 < (count := self._settings.top_k) < len(tokens):
            tokens = np.sort(tokens[np.argpartition(-scaled[tokens], count)[:count]])
        shares = np.exp(log_softmax(scaled[tokens]))
        if self._settings.top_p < 1:
            order = np.argsort(-shares, kind="stable")
            kept = order[: np.searchsorted(np.cumsum(shares[order]), self._settings.top_p) + 1]
            tokens, shares = tokens[kept], shares[kept]
        return int(self._random.choice(tokens, p=shares / shares.sum()))
