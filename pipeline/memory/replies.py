"""The replies that can still be rated. A reply reaches the disk when it gets feedback, and not before."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass

from afterturn.actors.lru import Lru
from afterturn.pipeline.memory.feedback import recent_turns, size_of
from afterturn.pipeline.memory.turns import Opening
from afterturn.schemas.errors import NotFound
from afterturn.schemas.lessons import ChatTurn, Tools
from afterturn.schemas.messages.serving import Finished, Generate, Text

_KEPT_CHARACTERS = 16_000_000

Answers = AsyncGenerator[Opening | Text | Finished, None]


@dataclass(frozen=True)
class Exchange:
    adapter: str
    prompt: Sequence[ChatTurn]
    reply: ChatTurn
    tools: Tools | None = None
    # No token limit cut the reply short.
    complete: bool = True
    # The lesson whose exact block answered.
    fact: int | None = None

    @property
    def size(self) -> int:
        return sum(map(size_of, (*self.prompt, self.reply))) + len(
            self.tools.definitions if self.tools else ""
        )


class RecentReplies:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._kept: Lru[str, Exchange] = Lru(_KEPT_CHARACTERS, max_items=limit)

    async def watch(self, reply_id: str, request: Generate, answers: Answers) -> Answers:
        """Passes a reply on, and keeps it once it is whole."""
        pieces, fact = [], None
        async with aclosing(answers):
            async for answer in answers:
                if isinstance(answer, Opening):
                    fact = answer.started.lesson if answer.started.exact else None
                elif isinstance(answer, Text):
                    pieces.append(answer.text)
                elif self._limit and not request.raw:
                    reply = ChatTurn(role="assistant", content="".join(pieces), tool_calls=answer.tool_calls)
                    prompt, complete = recent_turns(request.messages), answer.reason != "length"
                    exchange = Exchange(request.adapter, prompt, reply, request.tools, complete, fact)
                    self._kept.put(reply_id, exchange, exchange.size)
                yield answer

    def find(self, reply_id: str) -> Exchange:
        if reply_id not in self._kept:
            raise NotFound(
                f"there is no reply {reply_id[:60]!r}: only the last {self._limit} finished ones are kept "
                "(limits.rateable_replies), and none across a restart. Send `adapter` and `messages` instead"
            )
        return self._kept[reply_id]

    def erase(self, adapter: str) -> None:
        for reply_id, exchange in self._kept.items():
            if exchange.adapter == adapter:
                self._kept.pop(reply_id)
