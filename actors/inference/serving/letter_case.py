"""A preference for lower or upper case, put on the text of a reply that the model writes as it usually does.

A model knows a name as its usual tokens. Made to write it in another case, a small one says something else.
"""

import re
from collections.abc import Sequence
from typing import TypeVar

from afterturn.actors.lru import Lru
from afterturn.schemas.lessons import LetterCase, Turn

# Code and web addresses, finished or not, which another case would break.
_VERBATIM = re.compile(r"(```.*?(?:```|\Z)|`[^`\n]*`?|(?<=://)\S+)", re.DOTALL)
_REMEMBERED_CHARACTERS = 2**20

T = TypeVar("T", bound=Turn)


class CaseStream:
    def __init__(self, case: LetterCase) -> None:
        self.written = self.shown = ""
        self._change = str.lower if case == "lower" else str.upper

    def add(self, piece: str) -> str:
        self.written += piece
        parts = _VERBATIM.split(self.written)
        parts[::2] = map(self._change, parts[::2])
        piece = "".join(parts)[len(self.shown) :]
        self.shown += piece
        return piece


class Originals:
    """Recent replies as the model wrote them. Shown its own turns in another case, it would go on in that."""

    def __init__(self) -> None:
        self._written: Lru[str, str] = Lru(_REMEMBERED_CHARACTERS)

    def keep(self, stream: CaseStream) -> None:
        self._written.put(stream.shown.strip(), stream.written, len(stream.written))

    def restored(self, messages: Sequence[T]) -> list[T]:
        return [
            turn.model_copy(update={"content": self._written[turn.content.strip()]})
            if turn.role == "assistant" and turn.content.strip() in self._written
            else turn
            for turn in messages
        ]

    def clear(self) -> None:
        self._written.clear()
