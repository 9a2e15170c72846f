"""The jobs of Sort and Compare."""

import math
from collections.abc import Sequence
from typing import get_args

import numpy as np

from afterturn.actors.inference.listening import networks
from afterturn.actors.inference.listening.cross_encoder import CrossEncoder, Verdict
from afterturn.actors.inference.model.work import Work
from afterturn.actors.inference.recall.encoder import Encoder, Encoding
from afterturn.actors.inference.recall.reranker import Reranker
from afterturn.actors.inference.recall.weights import weights_in
from afterturn.actors.runtime.service import reply
from afterturn.schemas.base import Array
from afterturn.schemas.messages.listening import (
    FACTS,
    Clash,
    Compare,
    Compared,
    Pair,
    SentenceKind,
    Sort,
    Sorted,
)
from afterturn.schemas.wire import Ticket

KINDS: tuple[SentenceKind, ...] = get_args(SentenceKind)
# Texts that are encoded before the replies under way get their turn.
_AT_ONCE = 4
_SECRET_WEIGHT = 2.0
# The cross-encoder's share of an English pair's logit. Below the second, the matcher decides alone.
_SHARE, _HOPELESS = 0.7, -4.0


class Heads:
    def __init__(self, encoder: Encoder, reranker: Reranker | None) -> None:
        # The weights fit one encoder, whichever the config gives to recall.
        self.encoder = encoder if encoder.name == networks.ENCODER else Encoder(networks.ENCODER)
        self._kinds = weights_in(__package__, "kinds.safetensors")
        self._clashes = weights_in(__package__, "clashes.safetensors")
        self._cross_encoder = reranker and CrossEncoder(
            reranker.bert, reranker.pairs.tokenizer, weights_in(__package__, "cross_encoder.safetensors")
        )

    def answer(self, request: Sort | Compare, ticket: Ticket | None) -> Work[None]:
        if isinstance(request, Sort):
            kinds = []
            for sentences in request.messages:
                kinds.append(self.sort(sentences, (yield from self._read(sentences))))
            yield reply(ticket, Sorted(messages=kinds))
        else:
            clashes = []
            for start in range(0, len(request.pairs), _AT_ONCE):
                clashes += yield from self._compare(request.pairs[start : start + _AT_ONCE])
            yield reply(ticket, Compared(clashes=clashes))

    def sort(self, sentences: Sequence[str], encodings: Sequence[Encoding]) -> list[SentenceKind]:
        if not sentences:
            return []
        tokens, mask = networks.padded([networks.states(each) for each in encodings])
        vectors = networks.sentence_vectors(np, self._kinds, tokens, mask)
        logits = networks.kind_logits(np, self._kinds, vectors[None], networks.layout(sentences)[None])
        return [kind_of(row) for row in logits[0]]

    def _compare(self, pairs: Sequence[Pair]) -> Work[list[Clash]]:
        verdicts = {}
        for pair in pairs:
            new, old = yield from self._read([pair.new, pair.old])
            verdicts[pair] = self._match(new, old, pair.adjacent)
        english = [pair for pair, found in verdicts.items() if pair.english and found.logit > _HOPELESS]
        if self._cross_encoder and english:
            for pair, read in zip(english, self._cross_encoder.read(english), strict=True):
                verdicts[pair] = read._replace(
                    logit=_SHARE * read.logit + (1 - _SHARE) * verdicts[pair].logit
                )
        found = (verdicts[pair] for pair in pairs)
        return [Clash(score=0.5 + 0.5 * math.tanh(logit / 2), new=new, old=old) for logit, new, old in found]

    def _match(self, new: Encoding, old: Encoding, adjacent: bool) -> Verdict:
        sides = [(*networks.padded([networks.states(each)]), np.array([each.tokens])) for each in (new, old)]
        logit, comes, goes = networks.clash_logits(
            np, self._clashes, sides[0], sides[1], np.array([adjacent], np.float32)
        )
        return Verdict(float(logit[0]), value_of(comes[0], new.offsets), value_of(goes[0], old.offsets))

    def _read(self, texts: Sequence[str]) -> Work[list[Encoding]]:
        encodings: list[Encoding] = []
        for start in range(0, len(texts), _AT_ONCE):
            encodings += self.encoder.read([text.rstrip("\n") for text in texts[start : start + _AT_ONCE]])
            yield None
        return encodings


def kind_of(logits: Array) -> SentenceKind:
    """The kinds of fact count together against each other kind, or doubt among them would lose the fact."""
    shares = dict(zip(KINDS, np.exp(logits - logits.max()), strict=True))
    fact = max(FACTS, key=shares.__getitem__)
    shares[fact] = sum(shares[each] for each in FACTS)
    # To store a secret is worse than to miss a fact, which the reply says and the user can teach.
    shares["secret"] *= _SECRET_WEIGHT
    shares["other"] += shares["question"] * (shares["other"] > shares["question"])
    return max(shares, key=shares.__getitem__)


def value_of(logits: Array, offsets: Sequence[tuple[int, int]]) -> tuple[int, int] | None:
    """The run of tokens around the likeliest, without the two special ones."""
    inner = logits[1 : len(offsets) - 1]
    if not len(inner) or inner.max() < -2:
        return None
    first = last = int(inner.argmax())
    bar = min(0.0, inner.max() - 1)
    while first and inner[first - 1] > bar:
        first -= 1
    while last + 1 < len(inner) and inner[last + 1] > bar:
        last += 1
    return offsets[first + 1][0], offsets[last + 1][1]
