"""OpenAI's chat request, as clients really send it. What cannot be honoured is refused by name."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from afterturn.schemas.api import DEFAULT_ADAPTER
from afterturn.schemas.config import GateMode
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lessons import Turn
from afterturn.schemas.messages.serving import Generate, Sampling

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
    "tools": ([],),
    "logprobs": (False,),
    "response_format": ({"type": "text"},),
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


class ChatMessage(_Loose):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Part] | None = None

    @model_validator(mode="after")
    def _is_text(self) -> Self:
        if self.content is None and self.role != "assistant":
            raise ValueError(f"a {self.role} message needs content")
        for part in self.content if isinstance(self.content, list) else []:
            if part.type != "text":
                raise ValueError(f"the model reads only text, not a content part of type {part.type!r}")
        return self

    def turn(self) -> Turn:
        content = (
            "\n".join(part.text for part in self.content) if isinstance(self.content, list) else self.content
        )
        return Turn(role="system" if self.role == "developer" else self.role, content=content or "")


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
        turns = [message.turn() for message in self.messages]
        return Generate(adapter=adapter, version=0, messages=turns, sampling=sampling, gate=self.gate)
