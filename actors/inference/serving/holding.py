"""A reply's start is held back where it may go wrong, so that it can be thrown away unseen."""

from collections.abc import Sequence

from afterturn.actors.inference.model.template import Template
from afterturn.actors.inference.serving.choice import Choice
from afterturn.schemas.details import before_invention
from afterturn.schemas.lessons import Turn

_MOST_TOKENS = 28


class Holding:
    def __init__(self, template: Template, choice: Choice, messages: Sequence[Turn]) -> None:
        self.holds = choice.fallback is not None
        self._template, self._choice, self._messages = template, choice, messages

    def fails(self, tokens: list[int], ended: bool, has_said_all: bool) -> bool:
        """After each token. `holds` ends once the reply is sound."""
        if not self.holds:
            return False
        is_last = ended or len(tokens) == _MOST_TOKENS
        if self._choice.fallback and self._choice.fallback.untold:
            self.holds = not is_last
            return is_last and self._invents(tokens, ended)
        self.holds = not has_said_all
        return self.holds and is_last

    def _invents(self, tokens: list[int], ended: bool) -> bool:
        text = self._template.tokenizer.decode(tokens, skip_special_tokens=True)
        text = (text if ended else text.rpartition(" ")[0]).strip()
        given = [*(turn.content for turn in self._messages), *self._choice.notes.values()]
        return before_invention(text, " ".join(given)) != text
