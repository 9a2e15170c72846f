"""Routes for feedback on a reply, and for how each job's habit fares."""

from dataclasses import replace
from typing import Annotated, Literal, Self

from fastapi import APIRouter, Request, Response
from pydantic import Field, model_validator

from afterturn.pipeline.gateway.adapters import recorded
from afterturn.pipeline.gateway.http import core_of, json_response, read
from afterturn.pipeline.gateway.openai_request import ChatMessage, ChatRequest, Tool
from afterturn.pipeline.memory.drafts import drafts_of
from afterturn.pipeline.memory.feedback import feedback_draft, recent_turns
from afterturn.pipeline.memory.replies import Exchange
from afterturn.schemas.api import DEFAULT_ADAPTER, Body, LessonBody, Reward, Words, adapter_name
from afterturn.schemas.lessons import ChatTurn, Draft, Feedback

router = APIRouter(prefix="/v1")


class BetterMessage(ChatMessage):
    role: Literal["assistant"] = "assistant"


class FeedbackBody(Body):
    reply: str | None = None
    adapter: str | None = None
    messages: Annotated[list[ChatMessage], Field(min_length=2)] | None = None
    tools: list[Tool] = []
    tool_choice: Literal["auto", "required"] | Tool = "auto"
    rating: Literal[1, -1] | None = None
    reward: Reward | None = None
    better: Words | BetterMessage | None = None
    comment: Words | None = None
    wait: bool = False

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.reply is None) == (self.messages is None):
            raise ValueError("give either `reply`, a completion's id, or `adapter` and `messages`")
        if self.reply is not None and (self.adapter or self.tools):
            raise ValueError("`adapter` and `tools` go with `messages`: a reply's id says what they were")
        if self.messages and self.messages[-1].role != "assistant":
            raise ValueError("messages must end with the assistant's reply")
        if all(each is None for each in (self.rating, self.reward, self.better, self.comment)):
            raise ValueError("give at least one of rating, reward, better and comment")
        if (better := self.better_turn()) and not (better.content.strip() or better.tool_calls):
            raise ValueError("better needs content or tool_calls")
        return self

    def better_turn(self) -> ChatTurn | None:
        if isinstance(self.better, str):
            return ChatTurn(role="assistant", content=self.better)
        return self.better.turn() if self.better else None

    def exchange(self) -> Exchange:
        assert self.messages is not None
        adapter = self.adapter or DEFAULT_ADAPTER
        asked = ChatRequest(messages=self.messages, tools=self.tools, tool_choice=self.tool_choice)
        request = asked.generate(adapter)
        return Exchange(adapter, request.messages[:-1], request.messages[-1], request.tools)


@router.post("/feedback")
async def feedback(request: Request) -> Response:
    core, body = core_of(request), await read(request, FeedbackBody)
    exchange = body.exchange() if body.reply is None else core.replies.find(body.reply)
    exchange = replace(
        exchange, prompt=await core.turns.listener.after_withheld(recent_turns(exchange.prompt))
    )
    drafts = _drafts(body, exchange, core.briefing.config.limits.lesson_characters)
    name = adapter_name(exchange.adapter)
    return await recorded(request, name, await core.curator.record(name, drafts), body.wait)


@router.get("/adapters/{name}/habits")
async def habits(request: Request, name: str) -> Response:
    return json_response({"habits": await core_of(request).progress.of(adapter_name(name))})


def _drafts(body: FeedbackBody, exchange: Exchange, max_characters: int) -> list[Draft]:
    better = body.better_turn()
    if exchange.fact and better and not better.tool_calls:
        # The fact's own block would go on answering, whatever a habit learned.
        answer = LessonBody(question=exchange.prompt[-1].content, answer=better.content)
        drafts = drafts_of([answer], max_characters)
        return [draft.model_copy(update={"corrects": exchange.fact}) for draft in drafts]
    given = Feedback(
        reply_id=body.reply,
        reply=exchange.reply,
        complete=exchange.complete,
        tools=exchange.tools,
        better=better,
        **body.model_dump(include={"rating", "reward", "comment"}),
    )
    return [feedback_draft(exchange.prompt, given, max_characters)]
