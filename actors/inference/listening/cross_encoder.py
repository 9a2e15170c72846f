"""Whether a new text replaces an old one, by a second LoRA on recall's cross-encoder. It reads English only.

The matcher compares words, so it cannot tell that "they've put me on X" ends "I take Y", nor that
"I'm staying in X" leaves "I live in Y" alone. benchmarks/listening_fit.py tunes this one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from afterturn.actors.inference.recall.bert import Bert
from afterturn.actors.inference.recall.tokenizer import Tokenizer
from afterturn.schemas.base import Array
from afterturn.schemas.messages.listening import Pair

Span = tuple[int, int]

MOST_TOKENS, _VALUE_TOKENS = 96, 16


class Joined(NamedTuple):
    """The old text's tokens, and then the new one's."""

    tokens: list[int]
    types: list[int]
    offsets: list[Span]
    # For each token: the other text has it too, it has a capital, which the vocabulary drops, and the
    # pair is adjacent.
    marks: Array


class Verdict(NamedTuple):
    logit: float
    new: Span | None
    old: Span | None


class CrossEncoder:
    def __init__(self, bert: Bert, tokenizer: Tokenizer, tuned: dict[str, Array]) -> None:
        self._bert, self._tokenizer = bert.with_lora(tuned), tokenizer

    def read(self, pairs: Sequence[Pair]) -> list[Verdict]:
        bert, rows = self._bert, [joined(self._tokenizer, each) for each in pairs]
        lengths = [len(each.tokens) for each in rows]
        outputs = np.split(bert.linear("outputs", bert.read_marked(rows)), np.cumsum(lengths)[:-1])
        return list(map(verdict, rows, outputs))


def joined(tokenizer: Tokenizer, pair: Pair) -> Joined:
    old, new = (tokenizer.encode(text) for text in (pair.old, pair.new))
    tokens, types, offsets, marks = [], [], [], []
    for kind, (text, own, other) in enumerate(((pair.old, old, set(new.ids)), (pair.new, new, set(old.ids)))):
        read = list(zip(own.ids, own.offsets, strict=True))
        for token, (start, end) in [*read[kind:-1][:MOST_TOKENS], read[-1]]:
            tokens.append(token)
            types.append(kind)
            offsets.append((start, end))
            marks.append((token in other, text[start:end][:1].isupper(), pair.adjacent))
    return Joined(tokens, types, offsets, np.array(marks, np.float32))


def verdict(row: Joined, outputs: Array) -> Verdict:
    """The first token's first output is the logit. The rest point at each value's start and end."""
    return Verdict(float(outputs[0, 0]), _value(row, outputs[:, 3:], 1), _value(row, outputs[:, 1:3], 0))


def _value(row: Joined, logits: Array, kind: int) -> Span | None:
    """As in extractive question answering, the first token stands for none."""
    own = [
        index for index, (start, end) in enumerate(row.offsets) if row.types[index] == kind and end > start
    ]
    scores = logits[own, :1] + logits[own, 1]
    lengths = np.arange(len(own)) - np.arange(len(own))[:, None]
    scores[(lengths < 0) | (lengths >= _VALUE_TOKENS)] = -np.inf
    if not own or scores.max() < logits[0].sum():
        return None
    first, last = divmod(int(scores.argmax()), len(own))
    return row.offsets[own[first]][0], row.offsets[own[last]][1]
