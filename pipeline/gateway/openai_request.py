"""OpenAI's chat request, as clients really send it. What cannot be honoured is refused by name."""

from typing import Annotated, Any, Literal, Self

import orjson
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from afterturn.pipeline.gateway.request_limits import (
    MAX_MESSAGES,
    MAX_STOPS,
    MAX_TEXTS,
    MAX_TOOLS,
    check_schema,
)
from afterturn.schemas.api import DEFAULT_ADAPTER
from afterturn.schemas.config import GateMode
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.messages.serving import ChatTurn, Generate, Sampling, ToolCall, Tools

_Limit = Annotated[int, Field(gt=0, lt=2**31)]
_Penalty = Annotated[float, Field(ge=-2, le=2)]
_SAMPLING = {
    "temperature",
    "top_p",
    "min_p",
    "seed",
    "stop",
    "presence_penalty",
    "frequency_penalty",
    "logit_bias",
}
# Fields that would change the reply if they were honoured, and the values at which they do not.
_UNSUPPORTED: dict[str, tuple[Any, ...]] = {
    "n": (1,),
    "audio": (),
    "modalities": (["text"],),
    "functions": ([],),
    "function_call": ("none",),
    "web_search_options": (),
}


def _as_list(texts: Any) -> Any:
    """For a field that takes one string or several. An error about a union would blame its first member."""
    if isinstance(texts, list) and texts and isinstance(texts[0], int | list):
        raise ValueError("send text, not token ids (in LangChain, check_embedding_ctx_length=False)")
    return [texts] if isinstance(texts, str) else texts


Texts = Annotated[list[str], Field(min_length=1, max_length=MAX_TEXTS), BeforeValidator(_as_list)]


class Loose(BaseModel):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, values: Any) -> Any:
        return (
            {key: value for key, value in values.items() if value is not None}
            if isinstance(values, dict)
            else values
        )


class Part(Loose):
    type: str
    text: str = ""


class Function(Loose):
    name: str
    arguments: str = "{}"


class Tool(Loose):
    """A tool's definition, a call of it, or the choice of it."""

    type: Literal["function"] = "function"
    function: Function
    id: str = ""


class Schema(Loose):
    body: Annotated[dict[str, Any], Field(alias="schema")] = {}


class ResponseFormat(Loose):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: Schema | None = None

    def as_schema(self) -> str | None:
        if self.type != "json_schema":
            return '{"type": "object"}' if self.type == "json_object" else None
        if self.json_schema is None:
            raise InvalidInput("response_format of type json_schema needs a json_schema")
        check_schema(self.json_schema.body, "response_format")
        return orjson.dumps(self.json_schema.body).decode()


class ChatMessage(Loose):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Part] | None = None
    tool_calls: list[Tool] = []
    tool_call_id: str | None = None
    reasoning_content: str = ""
    name: Annotated[str, Field(max_length=256)] | None = None

    @model_validator(mode="after")
    def _is_text(self) -> Self:
        if self.content is None and self.role != "assistant":
            raise ValueError(f"a {self.role} message needs content")
        for part in self.content if isinstance(self.content, list) else []:
            if part.type != "text":
                raise ValueError(f"the model reads only text, not a content part of type {part.type!r}")
        return self

    def turn(self) -> ChatTurn:
        content = (
            "\n".join(part.text for part in self.content) if isinstance(self.content, list) else self.content
        )
        return ChatTurn(
            role="system" if self.role == "developer" else self.role,
            content=content or "",
            tool_calls=[
                ToolCall(id=call.id, name=call.function.name, arguments=call.function.arguments)
                for call in self.tool_calls
            ],
            tool_call_id=self.tool_call_id,
            reasoning=self.reasoning_content,
            name=self.name or None,
        )


class StreamOptions(Loose):
    include_usage: bool = False


class ChatRequest(Loose):
    messages: Annotated[list[ChatMessage], Field(min_length=1, max_length=MAX_MESSAGES)]
    model: str = DEFAULT_ADAPTER
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    max_tokens: _Limit | None = None
    max_completion_tokens: _Limit | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] = 0.0
    top_p: Annotated[float, Field(ge=0, le=1)] = 1.0
    # vLLM's clients send -1 for no limit.
    top_k: Annotated[int, Field(ge=-1, lt=2**31)] = 0
    min_p: Annotated[float, Field(ge=0, le=1)] = 0.0
    seed: Annotated[int, Field(ge=-(2**63), lt=2**64)] | None = None
    stop: Annotated[list[str], Field(max_length=MAX_STOPS), BeforeValidator(_as_list)] = []
    presence_penalty: _Penalty = 0.0
    frequency_penalty: _Penalty = 0.0
    logit_bias: dict[Annotated[int, Field(ge=0, lt=2**31)], Annotated[float, Field(ge=-100, le=100)]] = {}
    logprobs: bool = False
    top_logprobs: Annotated[int, Field(ge=0, le=20)] = 0
    response_format: ResponseFormat = ResponseFormat(type="text")
    tools: Annotated[list[Tool], Field(max_length=MAX_TOOLS)] = []
    tool_choice: Literal["auto", "none", "required"] | Tool = "auto"
    parallel_tool_calls: bool = True
    chat_template_kwargs: dict[str, Any] = {}
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh"] | None = None
    learn: bool | None = None
    gate: GateMode = "auto"
    notes: bool | None = None

    def generate(self, adapter: str) -> Generate:
        for name, value in (self.model_extra or {}).items():
            if name in _UNSUPPORTED and value not in _UNSUPPORTED[name]:
                raise InvalidInput(f"{name} is not supported")
        sampling = Sampling(
            max_tokens=self.max_completion_tokens or self.max_tokens,
            top_k=max(self.top_k, 0),
            **self.model_dump(include=_SAMPLING),
        )
        if self.top_logprobs and not self.logprobs:
            raise InvalidInput("top_logprobs needs logprobs: true")
        return Generate(
            adapter=adapter,
            version=0,
            messages=[message.turn() for message in self.messages],
            sampling=sampling,
            json_schema=self.response_format.as_schema(),
            tools=self._tools(),
            template_options=self._template_options(),
            logprobs=self.top_logprobs if self.logprobs else None,
            gate=self.gate,
            notes=self.notes,
        )

    def _template_options(self) -> str | None:
        options: dict[str, Any] = {}
        if self.reasoning_effort not in (None, "none", "minimal"):
            options = {"enable_thinking": True, "reasoning_effort": self.reasoning_effort}
        options |= self.chat_template_kwargs
        return orjson.dumps(options).decode() if options else None

    def _tools(self) -> Tools | None:
        choice, names = self.tool_choice, [tool.function.name for tool in self.tools]
        required = (
            [choice.function.name] if isinstance(choice, Tool) else names if choice == "required" else None
        )
        if required is not None and not (required and set(required) <= set(names)):
            raise InvalidInput("tool_choice asks for a tool that is not among the tools")
        if not names or choice == "none":
            return None
        offered: list[Any] = [
            {"type": "function"} | tool.model_dump(exclude_unset=True) for tool in self.tools
        ]
        if required:
            check_schema([each for each in offered if each["function"]["name"] in required], "tools")
        definitions = orjson.dumps(offered).decode()
        return Tools(definitions=definitions, required=required, parallel=self.parallel_tool_calls)
