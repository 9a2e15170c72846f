"""Whether a preference is a rule of spelling, which a small model cannot obey: it reads tokens, not letters.

`xp` is numpy here, and PyTorch where benchmarks/spelling_fit.py trains the same code.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from afterturn.actors.inference.listening.networks import states
from afterturn.actors.inference.model.loss import log_softmax
from afterturn.actors.inference.recall.encoder import Encoder
from afterturn.actors.inference.recall.weights import linear, weights_in
from afterturn.schemas.messages.listening import Spelling

RULES = {
    "none": Spelling(),
    "lower": Spelling(case="lower"),
    "upper": Spelling(case="upper"),
    "commas": Spelling(avoided=","),
    "exclamation marks": Spelling(avoided="!"),
    "semicolons": Spelling(avoided=";"),
    "dashes": Spelling(avoided="\N{EM DASH}\N{EN DASH}"),
    "asterisks": Spelling(avoided="*"),
}
# A rule that is missed stays a note, but one that was not meant spoils every reply.
_SURE = 0.8


class Spellings:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._weights = weights_in(__package__, "spelling.safetensors")

    def of(self, preference: str) -> Spelling:
        [encoding] = self._encoder.read([preference.lower()])
        [found] = logits(np, self._weights, states(encoding)[None], np.ones((1, len(encoding.tokens), 1)))
        shares = np.exp(log_softmax(found[:-1]))
        if shares[1:].max() < _SURE:
            return Spelling()
        return [*RULES.values()][shares.argmax()].model_copy(update={"and_more": bool(found[-1] > 0)})


def logits(xp: Any, weights: Mapping[str, Any], tokens: Any, mask: Any) -> Any:
    """One for each rule, and a last one for whether the preference asks for something else as well."""
    hidden = linear(weights, "token", tokens).clip(min=0) * mask
    pooled = xp.concatenate([hidden.sum(1) / mask.sum(1), xp.amax(hidden, 1)], -1)
    return linear(weights, "rule", linear(weights, "sentence", pooled).clip(min=0))
