"""The teacher of a habit: the model with the user's remark or preference in its prompt."""

from collections.abc import Sequence

from afterturn.pipeline.training.attempt import Attempt
from afterturn.schemas.lessons import Example, Turn


def told(prompt: Sequence[Turn], words: str) -> list[Turn]:
    """At the end of the last user message, where a small model heeds an instruction best."""
    users = [index for index, turn in enumerate(prompt) if turn.role == "user"]
    if not users:
        return [*prompt, Turn(role="user", content=words)]
    asked = prompt[users[-1]]
    with_words = asked.model_copy(update={"content": f"{asked.content}\n\n{words}"})
    return [*prompt[: users[-1]], with_words, *prompt[users[-1] + 1 :]]


async def losses(attempt: Attempt, rows: Sequence[Example], words: str | None = None) -> list[float]:
    """Each row's mean loss a token, with the words in its prompt if there are any."""
    if words is not None:
        rows = [row.model_copy(update={"prompt": told(row.prompt, words)}) for row in rows]
    return [score.loss for score in (await attempt.verify(examples=rows)).scores]
