"""Which of a reply's LoRAs act on its next token.

A studied block acts only until its details are there, and the primer only on the reply's start. The model
then reads on for itself. While one block is in the middle of a detail the others wait, or they garble it.
"""

from collections.abc import Sequence

from afterturn.actors.inference.model.base_model import BaseModel
from afterturn.actors.inference.model.network import Lora
from afterturn.schemas.base import Array
from afterturn.schemas.details import has_said, has_served, is_under_way

# The primer was fitted on short replies and on the starts of long ones.
_PRIMED_TOKENS = 40
# It also leaves blanks where any plain word would do.
_BLANK_PENALTY = 3.0


class Fading:
    def __init__(self, base: BaseModel, loras: Sequence[Lora], asked: str) -> None:
        self._base, self._asked = base, asked
        self._left = list(loras)
        self._details = [detail for lora in loras for detail in lora.spec.details]
        self._text = ""

    def acting(self, tokens: Sequence[int]) -> list[Lora]:
        """`tokens` are the reply so far."""
        if len(tokens) >= _PRIMED_TOKENS:
            self._left = [lora for lora in self._left if lora is not self._base.primer]
        if not self._details:
            return self._left
        self._text = text = self._base.template.tokenizer.decode(tokens)
        self._left = [lora for lora in self._left if not has_served(lora.spec.details, self._asked, text)]
        speaking = [lora for lora in self._left if is_under_way(lora.spec.details, text)]
        return [lora for lora in self._left if lora in speaking or not (speaking and lora.spec.details)]

    @property
    def has_said_all(self) -> bool:
        """As of the last call of `acting`."""
        return has_said(self._details, self._asked, self._text)

    def with_fewer_blanks(self, logits: Array) -> Array:
        if self._base.primer in self._left:
            logits = logits.copy()
            logits[self._base.blanks] -= _BLANK_PENALTY
        return logits
