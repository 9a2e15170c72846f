"""The parts of a message that are compared with lessons, each with the context that it leans on."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass

import numpy as np

from afterturn.actors.inference.recall.encoder import Encoder
from afterturn.actors.inference.recall.reading import MOST_WORDS, Reading, reading
from afterturn.actors.inference.recall.text import WORD, has_question_mark, sentences
from afterturn.schemas.base import Array
from afterturn.schemas.lessons import Turn

# Characters. A longer message is read by its sentences only, and a longer sentence by its two ends.
_WHOLE, _SENTENCE, _END = 280, 240, 130
_READ_FROM_EACH_END = 20_000
_MOST_SENTENCES = 4


@dataclass(frozen=True, eq=False)
class Part:
    text: str
    reading: Reading
    # The words just before it: of the sentence before, or else of the last exchange.
    before: list[str]
    # The last exchange.
    exchange: list[str]
    # Vectors of the user's last earlier message, and of the conversation's subject. Zero at its start.
    previous: Array
    subject: Array
    # A row of `Encoding.features` for each of the earlier messages that were read.
    earlier: Array
    # Whether it is the whole message, and whether it ends the message.
    whole: bool
    final: bool
    message_length: int

    @property
    def vector(self) -> Array:
        return self.reading.encoding.vector


def parts_of(messages: Sequence[Turn], text: str, encoder: Encoder) -> Generator[None, None, list[Part]]:
    """`messages` came before `text`. Yields after each call of the encoder."""
    said = [turn.content[:_WHOLE] for turn in messages if turn.role == "user"]
    # The first message often names the subject. All were encoded when they were new.
    said = [*said[:1], *said[1:][-2:]]
    vectors, earlier = encoder.encode(said), encoder.features(said)
    previous, subject = (vectors[-1], vectors.mean(axis=0)) if said else np.zeros((2, encoder.width), "f4")
    exchange = [turn.content[:_WHOLE] for turn in messages[-2:] if turn.role in ("user", "assistant")]
    recent = [word for each in exchange for word in WORD.findall(each)[: MOST_WORDS // 2]]
    found = []
    for piece, before in pieces(text):
        yield None
        part = Part(
            text=piece,
            reading=reading(piece, *encoder.read([piece])),
            before=WORD.findall(before)[-MOST_WORDS:] or recent,
            exchange=exchange,
            previous=previous,
            subject=subject,
            earlier=earlier,
            whole=piece == text,
            final=text.endswith(piece),
            message_length=len(text),
        )
        found.append(part)
    return found


def pieces(text: str) -> list[tuple[str, str]]:
    """The texts worth reading, each with the one before it. A request opens a message, ends it, or asks."""
    if len(text) > 2 * _READ_FROM_EACH_END:
        text = f"{text[:_READ_FROM_EACH_END]}\n{text[-_READ_FROM_EACH_END:]}"
    cut = [end for sentence in sentences(text) for end in _ends(sentence)]
    asking = [index for index in reversed(range(len(cut))) if has_question_mark(cut[index])]
    chosen = list(dict.fromkeys([len(cut) - 1, 0, *asking]))[:_MOST_SENTENCES] if cut else []
    found = {text: ""} if len(text) <= _WHOLE else {}
    for index in sorted(chosen):
        found.setdefault(cut[index], cut[index - 1] if index else "")
    return [(piece, before) for piece, before in found.items() if WORD.search(piece)]


def _ends(sentence: str) -> list[str]:
    return [sentence] if len(sentence) <= _SENTENCE else [sentence[:_END], sentence[-_END:]]
