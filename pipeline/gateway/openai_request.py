"""OpenAI's chat request, as clients really send it. What cannot be honoured is refused by name."""

from typing import Annotated, Any, Literal, Self

import orjson
from pydantic import BaseModel, ConfigDict, Field, model_validator

from afterturn.schemas.api import DEFAULT_ADAPTER
from afterturn.schemas.config import GateMode
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.messages.serving import ChatTurn, Generate, Sampling, ToolCall, Tools

_Limit = Annotated[int, Field(gt=0, lt=2**31)]
_Penalty = Annotated[float, Field(ge=-2, le=2)]
# Fields that would change the reply if they were honoured, and the values at which they do not.
_UNSUPPORTED: dict[str, tuple[Any, ...]] = {
    "n": (1,),
    "audio": (),
    "modalities": (["text"],),
    "functions": ([],),
    "function_call": ("none",),
    "web_search_options": (),
}


class _Loose(BaseModel):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, values: Any) -> Any:
        return (
            {key: value for key, value in values.items() if value is not None}
            if isinstance(values, dict)
            else values
        )


class Part(_Loose):
    type: str
    text: str = ""


class Function(_Loose):
    name: str
    arguments: str = "{}"


class Tool(_Loose):
    """A tool's definition, a call of it, or the choice of it."""

    type: Literal["function"] = "function"
    function: Function
    id: str = ""


class Schema(_Loose):
    body: Annotated[dict[str, Any], Field(alias="schema")] = {}


class ResponseFormat(_Loose):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: Schema | None = None

    def as_schema(self) -> str | None:
        if self.type != "json_schema":
            return '{"type": "object"}' if self.type == "json_object" else None
        if self.json_schema is None:
            raise InvalidInput("response_format of type json_schema needs a json_schema")
        return orjson.dumps(self.json_schema.body).decode()


class ChatMessage(_Loose):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Part] | None = None
    tool_calls: list[Tool] = []
    tool_call_id: str | None = None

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
        )


class StreamOptions(_Loose):
    include_usage: bool = False


class ChatRequest(_Loose):
    messages: Annotated[list[ChatMessage], Field(min_length=1)]
    model: str = DEFAULT_ADAPTER
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    max_tokens: _Limit | None = None
    max_completion_tokens: _Limit | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] = 0.0
    top_p: Annotated[float, Field(ge=0, le=1)] = 1.0
    seed: Annotated[int, Field(ge=-(2**63), lt=2**64)] | None = None
    stop: str | Annotated[list[str], Field(max_length=16)] = []
    presence_penalty: _Penalty = 0.0
    frequency_penalty: _Penalty = 0.0
    logit_bias: dict[Annotated[int, Field(ge=0, lt=2**31)], Annotated[float, Field(ge=-100, le=100)]] = {}
    logprobs: bool = False
    top_logprobs: Annotated[int, Field(ge=0, le=20)] = 0
    response_format: ResponseFormat = ResponseFormat(type="text")
    tools: list[Tool] = []
    tool_choice: Literal["auto", "none", "required"] | Tool = "auto"
    parallel_tool_calls: bool = True
    learn: bool | None = None
    gate: GateMode = "auto"

    def generate(self, adapter: str) -> Generate:
        for name, value in (self.model_extra or {}).items():
            if name in _UNSUPPORTED and value not in _UNSUPPORTED[name]:
                raise InvalidInput(f"{name} is not supported")
        sampling = Sampling(
            max_tokens=self.max_completion_tokens or self.max_tokens,
            stop=[self.stop] if isinstance(self.stop, str) else self.stop,
            **self.model_dump(
                include={
                    "temperature",
                    "top_p",
                    "seed",
                    "presence_penalty",
                    "frequency_penalty",
                    "logit_bias",
                }
            ),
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
            logprobs=self.top_logprobs if self.logprobs else None,
            gate=self.gate,
        )

    def _tools(self) -> Tools | None:
        choice, names = self.tool_choice, [tool.function.name for tool in self.tools]
        required = (
            [choice.function.name] if isinstance(choice, Tool) else names if choice == "required" else None
        )
        if required is not None and not (required and set(required) <= set(names)):
            raise InvalidInput("tool_choice asks for a tool that is not among the tools")
        if not names or choice == "none":
            return None
        definitions = orjson.dumps([tool.model_dump(exclude_unset=True) for tool in self.tools]).decode()
        return Tools(definitions=definitions, required=required, parallel=self.parallel_tool_calls)
