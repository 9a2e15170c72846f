"""Taking tool calls out of a reply. mlx-lm knows how most chat templates write them."""

import json
import secrets
import string
from typing import Any

import orjson

from afterturn.actors.inference.model.template import Template
from afterturn.actors.inference.model.tools import definitions_of
from afterturn.actors.inference.serving.text import Until
from afterturn.schemas.messages.serving import ToolCall, Tools

# Where mlx-lm has no parser, a call is JSON: between these, or as the whole reply, as Llama 3.2's is.
CALL_START, CALL_END = "<tool_call>", "</tool_call>"
_BARE_STARTS = ("{", "<|python_tag|>")
# Mistral's template takes no other ids.
_ID_CHARACTERS, _ID_LENGTH = string.ascii_letters + string.digits, 9


class ToolCalls:
    def __init__(self, tools: Tools, template: Template) -> None:
        self.definitions = definitions_of(tools)
        self.required = tools.required
        self._parallel = tools.parallel
        tokenizer = template.tokenizer
        known = tokenizer.has_tool_calling and not template.has_channels
        self._start = tokenizer.tool_call_start if known else CALL_START
        self._end = tokenizer.tool_call_end if known else CALL_END
        self._parser = tokenizer.tool_parser if known else lambda text, _: orjson.loads(text)
        self.first_token: int = tokenizer.encode(self._start, add_special_tokens=False)[0]
        self._before_calls = Until([self._start])
        self._may_be_bare = not (known or template.has_channels)
        # The whole reply, for as long as it may be a call with no marker.
        self._bare: str | None = "" if self.required or self._may_be_bare else None

    def schema(self, answer: str | None) -> str | None:
        """What the reply is held to, given the `answer`'s schema if it has one.

        A call that is required is written as plain JSON, which any model can be held to.
        """
        if self.required is None and not (answer and self._may_be_bare):
            return answer
        functions = [each["function"] for each in self.definitions]
        choices, parts = list[Any](), dict[str, Any]()
        for function in functions:
            if self.required is None or function["name"] in self.required:
                arguments = {"type": "object"} | function.get("parameters", {"additionalProperties": False})
                key = "parameters" if self.required is None else "arguments"
                fields = {"name": {"const": function["name"]}, key: _embedded(arguments, parts)}
                shape = {"properties": fields, "required": [*fields], "additionalProperties": False}
                choices.append({"type": "object"} | shape)
        if self.required is None and answer:
            choices.append(_embedded(orjson.loads(answer), parts))
        return orjson.dumps({"anyOf": choices, "$defs": parts}).decode()

    def visible(self, piece: str) -> str:
        """The part of the text that is certainly no call."""
        if self._bare is not None:
            self._bare += piece
            text = self._bare.lstrip()
            if self.required or any(each.startswith(text[: len(each)]) for each in _BARE_STARTS):
                return ""
            piece, self._bare = self._bare, None
        return self._before_calls.add(piece)

    def finish(self) -> tuple[str, list[ToolCall]]:
        """The calls, or the held text if it does not parse."""
        held = self._before_calls.held if self._bare is None else self._bare
        try:
            calls = [
                _call(each) for each in (self._marked(held) if self._bare is None else self._unmarked(held))
            ]
        except (ValueError, KeyError, TypeError, AttributeError, IndexError, SyntaxError):
            calls = []
        return ("" if calls else held), calls[: None if self._parallel else 1]

    def _marked(self, text: str) -> list[Any]:
        calls = []
        for part in text.split(self._start)[1:]:
            parsed = self._parser(part.partition(self._end)[0] if self._end else part, self.definitions)
            calls += parsed if isinstance(parsed, list) else [parsed]
        return calls

    def _unmarked(self, text: str) -> list[Any]:
        """JSON that names no tool is an answer."""
        calls, text = list[Any](), text.strip().removeprefix(_BARE_STARTS[1])
        while text := text.lstrip("; \n"):
            call, end = json.JSONDecoder().raw_decode(text)  # orjson cannot stop after one value
            calls, text = [*calls, call], text[end:]
        names = {each["function"]["name"] for each in self.definitions}
        return calls if all(call["name"] in names for call in calls) else []


def _call(parsed: dict[str, Any]) -> ToolCall:
    arguments = parsed.get("arguments", parsed.get("parameters")) or {}
    if isinstance(arguments, str):  # granite writes them as JSON text at times
        arguments = orjson.loads(arguments)
    if not isinstance(arguments, dict):
        raise TypeError("a call's arguments are an object")
    call_id = "".join(secrets.choice(_ID_CHARACTERS) for _ in range(_ID_LENGTH))
    return ToolCall(id=call_id, name=parsed["name"], arguments=orjson.dumps(arguments).decode())


def _embedded(schema: dict[str, Any], parts: dict[str, Any]) -> dict[str, str]:
    """Adds a schema to `parts`, and refers to it. Its own references began at its root, so they move too."""
    root = f"#/$defs/{len(parts)}"

    def moved(value: Any) -> Any:
        if isinstance(value, list):
            return [moved(each) for each in value]
        if not isinstance(value, dict):
            return value
        inner = {key: moved(each) for key, each in value.items()}
        is_local = isinstance(target := value.get("$ref"), str) and target.startswith("#")
        return inner | {"$ref": root + value["$ref"][1:]} if is_local else inner

    parts[str(len(parts))] = moved(
        {key: each for key, each in schema.items() if key not in ("$id", "$schema")}
    )
    return {"$ref": root}
