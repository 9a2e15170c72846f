"""The jobs of Sort and Compare."""

from collections.abc import Sequence
from importlib import resources
from typing import get_args

import numpy as np
from safetensors.numpy import load

from afterturn.actors.inference.listening import networks
from afterturn.actors.inference.model.work import Work
from afterturn.actors.inference.recall.encoder import Encoder, Encoding
from afterturn.actors.runtime.service import reply
from afterturn.schemas.base import Array
from afterturn.schemas.messages.listening import FACTS, Clash, Compare, Compared, SentenceKind, Sort, Sorted
from afterturn.schemas.wire import Ticket

KINDS: tuple[SentenceKind, ...] = get_args(SentenceKind)
# Texts that are encoded before the replies under way get their turn.
_AT_ONCE = 4
_SECRET_WEIGHT = 2.0


class Heads:
    def __init__(self, encoder: Encoder) -> None:
        # The weights fit one encoder, whichever the config gives to recall.
        self.encoder = encoder if encoder.name == networks.ENCODER else Encoder(networks.ENCODER)
        self._kinds, self._clashes = _weights("kinds"), _weights("clashes")

    def answer(self, request: Sort | Compare, ticket: Ticket | None) -> Work[None]:
        if isinstance(request, Sort):
            kinds = []
            for sentences in request.messages:
                kinds.append(self.sort(sentences, (yield from self._read(sentences))))
            yield reply(ticket, Sorted(messages=kinds))
        else:
            clashes = []
            for pair in request.pairs:
                new, old = yield from self._read([pair.new, pair.old])
                clashes.append(self.compare(new, old, pair.adjacent))
            yield reply(ticket, Compared(clashes=clashes))

    def sort(self, sentences: Sequence[str], encodings: Sequence[Encoding]) -> list[SentenceKind]:
        if not sentences:
            return []
        tokens, mask = networks.padded([networks.states(each) for each in encodings])
        vectors = networks.sentence_vectors(np, self._kinds, tokens, mask)
        logits = networks.kind_logits(np, self._kinds, vectors[None], networks.layout(sentences)[None])
        return [kind_of(row) for row in logits[0]]

    def compare(self, new: Encoding, old: Encoding, adjacent: bool) -> Clash:
        sides = [(*networks.padded([networks.states(each)]), np.array([each.tokens])) for each in (new, old)]
        logit, comes, goes = networks.clash_logits(
            np, self._clashes, sides[0], sides[1], np.array([adjacent], np.float32)
        )
        score = 0.5 + 0.5 * float(np.tanh(logit[0] / 2))
        return Clash(score=score, new=value_of(comes[0], new.offsets), old=value_of(goes[0], old.offsets))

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


def _weights(name: str) -> dict[str, Array]:
    stored = load(resources.files(__package__).joinpath(f"{name}.safetensors").read_bytes())
    return {key: value.astype(np.float32) for key, value in stored.items()}
