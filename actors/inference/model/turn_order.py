"""Rewrites a conversation that a chat template would refuse, or show only in part, as one that it takes.

What a template takes is found by trying it, since some drop a message without a word. A conversation that
it takes as it is stays as it is.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import orjson

from afterturn.schemas.errors import InvalidInput

# In the form that transformers gives a template.
Messages = list[dict[str, Any]]
Render = Callable[[Messages, list[Any] | None], str]

_TOOLS_IN_WORDS = 'Call one of these functions. Reply with JSON that has its "name" and "arguments".'


@dataclass(frozen=True)
class Abilities:
    system: bool
    later_system: bool
    greeting: bool
    repeated_role: bool
    tools: bool
    calls: bool
    parallel_calls: bool
    any_call_id: bool

    @classmethod
    def of(cls, render: Render) -> "Abilities":
        def shows(messages: Messages, tools: list[Any] | None = None) -> bool:
            try:
                text = render(messages, tools)
            except InvalidInput:
                return False
            wanted = [message["content"] for message in messages]
            wanted += [call["function"]["arguments"]["x"] for each in messages for call in _calls_of(each)]
            wanted += [tool["function"]["description"] for tool in tools or []]
            return all(each in text for each in wanted)

        def takes(*roles: str) -> bool:
            return shows([{"role": role, "content": f"probe{at}"} for at, role in enumerate(roles)])

        def takes_calls(*ids: str) -> bool:
            functions = [{"name": "f", "arguments": {"x": f"in{each}"}} for each in ids]
            calls = [
                {"id": each, "type": "function", "function": function}
                for each, function in zip(ids, functions, strict=True)
            ]
            results = [
                {"role": "tool", "tool_call_id": each, "name": "f", "content": f"out{each}"} for each in ids
            ]
            return shows([asked, {"role": "assistant", "content": "", "tool_calls": calls}, *results], [tool])

        asked = {"role": "user", "content": "probe"}
        parameters = {"type": "object", "properties": {"x": {"type": "string", "description": "x"}}}
        about = {"name": "f", "description": "described", "parameters": parameters | {"required": ["x"]}}
        tool = {"type": "function", "function": about}
        return cls(
            system=takes("system", "user"),
            later_system=takes("user", "assistant", "system", "user") and takes("system", "system", "user"),
            greeting=takes("assistant", "user"),
            repeated_role=takes("user", "user") and takes("user", "assistant", "assistant", "user"),
            tools=shows([asked], [tool]),
            calls=takes_calls("a00000001"),
            parallel_calls=takes_calls("a00000001", "b00000002"),
            any_call_id=takes_calls("call_of_any_length"),
        )


def arranged(messages: Messages, tools: list[Any] | None, can: Abilities) -> Messages:
    if not can.calls:
        messages = _calls_in_words(messages)
    elif not can.parallel_calls:
        messages = _one_call_a_turn(messages)
    if not can.any_call_id:
        messages = [_with_short_ids(message) for message in messages]
    if tools and not can.tools:
        described = "\n".join([_TOOLS_IN_WORDS, *(_json(tool["function"]) for tool in tools)])
        opening = 1 if messages[0]["role"] == "system" else 0
        messages = [
            _joined([*messages[:opening], {"role": "system", "content": described}]),
            *messages[opening:],
        ]
    if not (can.system and can.later_system):
        system = [message for message in messages if message["role"] == "system"]
        rest = [message for message in messages if message["role"] != "system"]
        messages = [_joined(system), *rest] if system else rest
    first = next((at for at, message in enumerate(messages) if message["role"] != "system"), len(messages))
    opens_with_user = first < len(messages) and messages[first]["role"] == "user"
    if not opens_with_user and (not can.greeting or (first and not can.system)):
        messages = [*messages[:first], {"role": "user", "content": ""}, *messages[first:]]
    if first and not can.system:
        messages = [_joined(messages[:2]), *messages[2:]]
    return messages if can.repeated_role else _alternating(messages)


def _alternating(messages: Messages) -> Messages:
    merged: Messages = []
    for role, run in groupby(messages, lambda message: message["role"]):
        alike = list(run)
        merged += alike if role == "tool" else [_joined(alike)]
    return merged


def _joined(messages: Messages) -> dict[str, Any]:
    """One message, in the role of the last."""
    joined = messages[-1] | {"content": "\n\n".join(each["content"] for each in messages if each["content"])}
    calls = [call for each in messages for call in _calls_of(each)]
    return joined | {"tool_calls": calls} if calls else joined


def _calls_in_words(messages: Messages) -> Messages:
    plain = []
    for message in messages:
        if message["role"] == "tool":
            result = f"{message.get('name', 'The function')} returned: {message['content']}"
            message = {"role": "user", "content": result}
        elif calls := _calls_of(message):
            lines = [message["content"], *(_json(call["function"]) for call in calls)]
            message = {"role": "assistant", "content": "\n".join(filter(None, lines))}
        plain.append(message)
    return plain


def _one_call_a_turn(messages: Messages) -> Messages:
    """Each call but the first moves to just before its own result."""
    single: Messages = []
    waiting: dict[str, Any] = {}
    for message in messages:
        if calls := _calls_of(message):
            waiting = {call["id"]: call for call in calls}
            message = message | {"tool_calls": calls[:1]}
        elif call := waiting.pop(message.get("tool_call_id", ""), None):
            if _calls_of(single[-1]):  # results may come in another order than their calls
                single[-1] = single[-1] | {"tool_calls": [call]}
            else:
                single.append({"role": "assistant", "content": "", "tool_calls": [call]})
        single.append(message)
    return single


def _with_short_ids(message: dict[str, Any]) -> dict[str, Any]:
    """Mistral's template takes only nine letters or digits."""

    def short(call_id: str) -> str:
        return call_id if len(call_id) == 9 and call_id.isalnum() else _digest(call_id)

    if calls := _calls_of(message):
        return message | {"tool_calls": [call | {"id": short(call["id"])} for call in calls]}
    return (
        message | {"tool_call_id": short(message["tool_call_id"])} if "tool_call_id" in message else message
    )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:9]


def _calls_of(message: dict[str, Any]) -> list[Any]:
    return message.get("tool_calls", [])


def _json(value: Any) -> str:
    return orjson.dumps(value).decode()
