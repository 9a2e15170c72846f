"""A teacher that is held to a way of spelling: each token's probability goes to its respelled token."""

import string
from typing import Any

import numpy as np

from afterturn.schemas.base import Array

_NEVER = 1e-30
_CASES = {
    "lower": str.maketrans(string.ascii_uppercase, string.ascii_lowercase),
    "upper": str.maketrans(string.ascii_lowercase, string.ascii_uppercase),
}


def respelling(tokenizer: Any, case: str | None, banned: str) -> Array:
    """For each token, the one that starts its text in that case, or -1 if it has a banned character.

    To ban the other case would not do: with "Paris" banned, the likeliest word is "the" and not "paris".
    """
    ids: dict[str, int] = tokenizer.get_vocab()
    found, special = np.arange(max(ids.values()) + 1), set(tokenizer.added_tokens_decoder)
    for piece, token in ids.items() if case else ():
        if token not in special and not piece.startswith("<0x"):
            cased = piece.translate(_CASES[case or ""])
            # A name with no token in lower case stays: a model that is pressed for it gives another word.
            while case == "upper" and cased and cased not in ids:
                cased = cased[:-1]
            found[token] = ids.get(cased, token)
    if banned:
        texts = tokenizer.batch_decode([[token] for token in range(len(found))], skip_special_tokens=True)
        found[[not set(banned).isdisjoint(text) for text in texts]] = -1
    return found


def respelled(shares: Array, tokens: Array, becomes: Array) -> Array:
    """Logits, from probabilities over `tokens`, which ascend. What leaves those tokens is dropped."""
    # A model's head can be wider than its vocabulary.
    wanted = np.where(tokens < len(becomes), becomes.take(tokens, mode="clip"), -1)
    places = np.searchsorted(tokens, wanted).clip(max=len(tokens) - 1)
    kept = tokens[places] == wanted
    moved = [np.bincount(places[kept], row[kept], len(tokens)) for row in shares]
    return np.asarray(np.log(np.array(moved) + _NEVER), np.float32)
