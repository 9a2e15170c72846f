"""A reply, whole or as it is written."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self, Unpack

from afterturn.pipeline.client.feedback import Judgement, send_feedback
from afterturn.pipeline.client.teaching import Teaching
from afterturn.pipeline.client.transport import Stream, Transport
from afterturn.schemas.errors import InvalidInput, Unavailable
from afterturn.schemas.lessons import Lesson
from afterturn.schemas.recall import Recalled


@dataclass(frozen=True)
class Reply:
    text: str
    # "stop", or "length" if a limit cut it short.
    finish_reason: str
    # The version that answered, and whether its weights were applied.
    version: int
    applied: bool
    # The first of `recalled`.
    lesson: int | None
    # What the turn taught. These are durable, and are learned in the background.
    lessons: list[Lesson]
    learning_error: str | None
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int
    # The lessons that it used, best first: {"lesson": its id, "from": "weights" or "note"}.
    recalled: list[Recalled] = field(default_factory=list)
    # The lessons that the turn asked to forget. `undo` brings them back.
    forgotten: list[Lesson] = field(default_factory=list)
    # "secret" or "private", if some of the message was kept out of memory.
    withheld: str | None = None
    # It says that no lesson answers this question about the user.
    untold: bool = False
    id: str = field(default="", compare=False)
    # What the model thought first, if it was asked to.
    reasoning: str = ""

    def feedback(self, **judgement: Unpack[Judgement]) -> Teaching:
        """Any of `better`, `comment`, `rating` (1 or -1) and `reward`. It is durable when this returns."""
        if "_transport" not in vars(self):
            raise InvalidInput("this reply did not come from a pipeline: use Adapter.feedback")
        return send_feedback(vars(self)["_transport"], {"reply": self.id, **judgement})

    def __str__(self) -> str:
        return self.text


def reply_from(
    transport: Transport, head: dict[str, Any], text: str, reason: str, usage: dict[str, Any], reasoning: str
) -> Reply:
    """`head` is a completion, or the first chunk of one."""
    about = head["afterturn"]
    reply = Reply(
        id=head["id"],
        text=text,
        finish_reason=reason,
        version=about["version"],
        applied=about["applied"],
        lesson=about["lesson"],
        lessons=[Lesson(**lesson) for lesson in about["lessons"]],
        learning_error=about["learning_error"],
        prompt_tokens=usage["prompt_tokens"],
        completion_tokens=usage["completion_tokens"],
        cached_tokens=usage["prompt_tokens_details"]["cached_tokens"],
        recalled=about.get("recalled", []),
        untold=about.get("untold", False),
        reasoning=reasoning,
        forgotten=[Lesson(**lesson) for lesson in about.get("forgotten", [])],
        withheld=about.get("withheld"),
    )
    vars(reply)["_transport"] = transport  # no field, so that a reply stays plain data
    return reply


class ReplyStream:
    """Iterate for the pieces of text. Closing it stops the reply."""

    def __init__(self, chunks: Stream, transport: Transport) -> None:
        self._transport = transport
        self._chunks = chunks
        self._head = next(chunks)
        self._pieces: list[str] = []
        self._reason = self._reasoning = ""
        self._usage: dict[str, Any] | None = None

    def __iter__(self) -> Iterator[str]:
        for chunk in self._chunks:
            self._usage = chunk.get("usage")
            for choice in chunk["choices"]:
                self._reason = choice["finish_reason"] or self._reason
                self._reasoning += choice["delta"].get("reasoning_content", "")
                if piece := choice["delta"].get("content"):
                    self._pieces.append(piece)
                    yield piece

    def result(self) -> Reply:
        """Reads what is left, and returns the whole reply."""
        for _ in self:
            pass
        if self._usage is None:
            raise Unavailable("the reply was stopped before its end")
        return reply_from(
            self._transport, self._head, "".join(self._pieces), self._reason, self._usage, self._reasoning
        )

    def close(self) -> None:
        self._chunks.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
