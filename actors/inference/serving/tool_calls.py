"""Taking tool calls out of a reply. mlx-lm knows how each chat template writes them."""

import secrets
from typing import Any

import orjson

from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.messages.serving import ToolCall, Tools


class ToolCalls:
    def __init__(self, tools: Tools, tokenizer: Any) -> None:
        if not tokenizer.has_tool_calling:
            raise InvalidInput("tools are not supported: this model's chat template has no tool calls")
        self.definitions: list[Any] = orjson.loads(tools.definitions)
        self._tools = tools
        self._tokenizer = tokenizer
        self._held = ""

    def schema(self) -> str | None:
        """A call that is required is written as plain JSON, which any template can be held to."""
        if self._tools.required is None:
            return None
        shared: dict[str, Any] = {}
        calls = []
        for function in (each["function"] for each in self.definitions):
            if function["name"] in self._tools.required:
                arguments = {"type": "object"} | function.get("parameters", {"additionalProperties": False})
                shared |= arguments.pop("$defs", {})  # references start at the root
                fields = {"name": {"const": function["name"]}, "arguments": arguments}
                calls.append(
                    {
                        "type": "object",
                        "properties": fields,
                        "required": [*fields],
                        "additionalProperties": False,
                    }
                )
        return orjson.dumps({"anyOf": calls, "$defs": shared}).decode()

    def visible(self, piece: str) -> str:
        """The part of the text that is certainly no call."""
        self._held += piece
        marker = self._tokenizer.tool_call_start
        starts = (at for at in range(len(self._held)) if marker.startswith(self._held[at : at + len(marker)]))
        end = 0 if self._tools.required else next(starts, len(self._held))
        text, self._held = self._held[:end], self._held[end:]
        return text

    def finish(self) -> tuple[str, list[ToolCall]]:
        """The calls, or the held text if it does not parse."""
        try:
            parsed = [orjson.loads(self._held)] if self._tools.required else self._parse()
            calls = [
                ToolCall(
                    id=f"call_{secrets.token_hex(12)}",
                    name=call["name"],
                    arguments=orjson.dumps(call.get("arguments", {})).decode(),
                )
                for call in parsed
            ]
        except (ValueError, KeyError, TypeError, AttributeError, IndexError, SyntaxError):
            calls = []
        return ("" if calls else self._held), calls[: None if self._tools.parallel else 1]

    def _parse(self) -> list[Any]:
        tokenizer, calls = self._tokenizer, []
        for text in self._held.split(tokenizer.tool_call_start)[1:]:
            inside = text.partition(tokenizer.tool_call_end)[0] if tokenizer.tool_call_end else text
            parsed = tokenizer.tool_parser(inside, self.definitions)
            calls += parsed if isinstance(parsed, list) else [parsed]
        return calls
