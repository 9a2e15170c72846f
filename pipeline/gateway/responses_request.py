"""A request to OpenAI's Responses API, as the chat request that it amounts to."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from afterturn.pipeline.gateway.openai_request import ChatRequest, Loose
from afterturn.pipeline.gateway.request_limits import MAX_MESSAGES, MAX_TOOLS
from afterturn.schemas.api import DEFAULT_ADAPTER
from afterturn.schemas.errors import InvalidInput, explain

_UNSUPPORTED = ("background", "conversation", "prompt")
_TEXT_PARTS = ("input_text", "output_text", "reasoning_text", "summary_text", "text", "refusal")
_NEEDED = {
    "message": ("role",),
    "function_call": ("call_id", "name"),
    "function_call_output": ("call_id",),
    "item_reference": ("id",),
}


class Part(Loose):
    type: str
    text: str = ""

    @model_validator(mode="after")
    def _is_text(self) -> "Part":
        if self.type not in _TEXT_PARTS:
            raise ValueError(f"the model reads only text, not a content part of type {self.type!r}")
        return self


_Parts = Annotated[
    list[Part],
    BeforeValidator(lambda value: [{"type": "text", "text": value}] if isinstance(value, str) else value),
]


class Item(Loose):
    type: Literal["message", "function_call", "function_call_output", "reasoning", "item_reference"] = (
        "message"
    )
    id: str = ""
    role: Literal["system", "developer", "user", "assistant"] | None = None
    content: _Parts = []
    call_id: str = ""
    name: str = ""
    arguments: str = "{}"
    output: _Parts = []

    @model_validator(mode="after")
    def _is_whole(self) -> "Item":
        if missing := [field for field in _NEEDED.get(self.type, ()) if not getattr(self, field)]:
            raise ValueError(f"an item of type {self.type} needs {missing[0]}")
        return self

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.content or self.output)


class Tool(Loose):
    """A tool's definition, or the choice of it."""

    type: str
    name: str = ""

    @model_validator(mode="after")
    def _is_a_function(self) -> "Tool":
        if self.type != "function" or not self.name:
            raise ValueError(f"only functions with a name are supported, not this tool of type {self.type!r}")
        return self

    def for_chat(self) -> dict[str, Any]:
        return {"type": "function", "function": self.model_dump(exclude={"type", "strict"})}


class TextOptions(Loose):
    format: dict[str, Any] = {"type": "text"}


class Reasoning(Loose):
    effort: str | None = None


class ResponsesRequest(Loose):
    """Any other field, such as `temperature` or `learn`, is the chat route's."""

    input: Annotated[
        list[Item],
        Field(max_length=MAX_MESSAGES),
        BeforeValidator(
            lambda value: [{"role": "user", "content": value}] if isinstance(value, str) else value
        ),
    ] = []
    model: str = DEFAULT_ADAPTER
    instructions: str | None = None
    previous_response_id: str | None = None
    store: bool = True
    stream: bool = False
    max_output_tokens: Annotated[int, Field(gt=0, lt=2**31)] | None = None
    text: TextOptions = TextOptions()
    reasoning: Reasoning = Reasoning()
    tools: Annotated[list[Tool], Field(max_length=MAX_TOOLS)] = []
    tool_choice: Literal["auto", "none", "required"] | Tool = "auto"
    include: list[str] = []
    metadata: dict[str, Any] = {}

    def for_chat(self, items: list[Item]) -> ChatRequest:
        """`items` are the whole conversation. Instructions are no part of it: each request has its own."""
        others = self.model_extra or {}
        for name in filter(others.get, _UNSUPPORTED):
            raise InvalidInput(f"{name} is not supported")
        if not items:
            raise InvalidInput("input: there is nothing to answer")
        system = [{"role": "system", "content": self.instructions}] if self.instructions else []
        fields = {
            "model": self.model,
            "messages": [*system, *_messages(items)],
            "max_tokens": self.max_output_tokens,
            "response_format": {"type": self.text.format.get("type"), "json_schema": self.text.format},
            "tools": [tool.for_chat() for tool in self.tools],
            "tool_choice": self.tool_choice.for_chat()
            if isinstance(self.tool_choice, Tool)
            else self.tool_choice,
            "reasoning_effort": self.reasoning.effort,
            "logprobs": "message.output_text.logprobs" in self.include or bool(others.get("top_logprobs")),
        }
        try:
            return ChatRequest.model_validate(others | fields)
        except ValidationError as error:
            raise InvalidInput(explain(error)) from None


def _messages(items: list[Item]) -> list[dict[str, Any]]:
    """One turn of the model's can be several items: a thought, then words, then calls."""
    messages: list[dict[str, Any]] = []
    thought = ""
    for item in items:
        if item.type == "reasoning":
            thought = item.text
            continue
        if item.type == "function_call_output":
            messages.append({"role": "tool", "tool_call_id": item.call_id, "content": item.text})
        elif item.type == "message":
            messages.append({"role": item.role, "content": item.text, "reasoning_content": thought})
        else:
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "reasoning_content": thought})
            call = {"id": item.call_id, "function": {"name": item.name, "arguments": item.arguments}}
            messages[-1].setdefault("tool_calls", []).append(call)
        thought = ""
    return messages
