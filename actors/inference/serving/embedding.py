"""The job that embeds texts for a client."""

import numpy as np

from afterturn.actors.inference.model.work import Work
from afterturn.actors.inference.recall import Encoder
from afterturn.actors.runtime.service import reply
from afterturn.schemas.messages.serving import Embed, Embedded
from afterturn.schemas.wire import Ticket


def embed(encoder: Encoder, request: Embed, ticket: Ticket | None) -> Work[None]:
    """A long text, such as a document's chunk, is the mean of all its tokens, read a window at a time."""
    vectors, tokens = np.zeros((len(request.texts), encoder.width), np.float32), 0
    for vector, text in zip(vectors, request.texts, strict=True):
        rest: str | None = text
        while rest is not None:
            [window] = encoder.read([rest])
            vector += window.last.sum(axis=0)
            tokens += len(window.tokens)
            rest = rest[max(end for _, end in window.offsets) :] if window.truncated else None
            yield None
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    yield reply(ticket, Embedded(vectors=vectors, tokens=tokens))
