"""Tokens to text, a piece at a time, up to a stop string."""

from collections.abc import Sequence
from typing import Any

_UNFINISHED_CHARACTER = "\ufffd"


class TextStream:
    def __init__(self, tokenizer: Any, stops: Sequence[str]) -> None:
        self.tokens: list[int] = []
        self.stopped = False
        self._tokenizer = tokenizer
        self._stops = [stop for stop in stops if stop]
        self._text = ""
        self._sent = 0

    def add(self, token: int) -> str:
        """The text that is now certain. What could still become a stop string is held back."""
        self.tokens.append(token)
        # Decoded whole, because how a token is spelled can depend on those before it.
        self._text = self._tokenizer.decode(self.tokens, clean_up_tokenization_spaces=False)
        found = [index for stop in self._stops if (index := self._text.find(stop, self._sent)) >= 0]
        if found:
            self._text, self.stopped = self._text[: min(found)], True
            return self.flush()
        certain = self._text.rstrip(_UNFINISHED_CHARACTER)
        starts = range(self._sent, len(certain))
        open_at = (at for at in starts if any(stop.startswith(certain[at:]) for stop in self._stops))
        return self._take(next(open_at, len(certain)))

    def flush(self) -> str:
        return self._take(len(self._text))

    def _take(self, end: int) -> str:
        piece, self._sent = self._text[self._sent : end], max(end, self._sent)
        return piece
