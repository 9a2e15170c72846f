"""Tokens to text, a piece at a time, and text up to a marker."""

from collections.abc import Sequence
from typing import Any

_UNFINISHED_CHARACTER = "\ufffd"


class TextStream:
    """mlx-lm's detokenizers drop a first space, which a completion needs, and fail on a padding token."""

    def __init__(self, tokenizer: Any, continues_text: bool = False) -> None:
        self._tokenizer = tokenizer
        # SentencePiece writes a word's space only after another token.
        self._tokens: list[int] = tokenizer.encode("a", add_special_tokens=False) if continues_text else []
        self._text = self._decode()
        self._sent = len(self._text)

    def add(self, token: int) -> str:
        self._tokens.append(token)
        self._text = self._decode()
        return self._take(len(self._text.rstrip(_UNFINISHED_CHARACTER)))

    def flush(self) -> str:
        return self._take(len(self._text))

    def _decode(self) -> str:
        """Whole, because how a token is spelled can depend on those before it."""
        return str(self._tokenizer.decode(self._tokens, clean_up_tokenization_spaces=False))

    def _take(self, end: int) -> str:
        piece, self._sent = self._text[self._sent : end], max(end, self._sent)
        return piece


class Until:
    """Passes text on up to the first marker. What could still become one is held back."""

    def __init__(self, markers: Sequence[str]) -> None:
        self.found = False
        # Once one is found, the marker and all that followed it.
        self.held = ""
        self._markers = [marker for marker in markers if marker]

    def add(self, piece: str) -> str:
        text = self.held = self.held + piece
        if self.found:
            return ""
        places = [at for marker in self._markers if (at := text.find(marker)) >= 0]
        begun = (at for at in range(len(text)) if any(each.startswith(text[at:]) for each in self._markers))
        end = min(places) if places else next(begun, len(text))
        self.found, self.held = bool(places), text[end:]
        return text[:end]

    def flush(self) -> str:
        return "" if self.found else self.held
