"""OpenAI's and ShareGPT's turns."""

from typing import Any

import orjson

from afterturn.pipeline.readers.json_records import parse
from afterturn.pipeline.readers.records import clean, field_name
from afterturn.schemas.errors import InvalidInput

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "bard", "bing", "bot", "ai", "model"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation"), "tool"),
}


def turns_of(value: Any, name: str) -> list[dict[str, str]]:
    if isinstance(value, str):  # in a table's cell
        try:
            value = parse(value)
        except orjson.JSONDecodeError:
            raise InvalidInput(f"{name!r} is text, not a JSON list of turns") from None
    if not isinstance(value, list) or not all(isinstance(turn, dict) for turn in value):
        raise InvalidInput(f"{name!r} is not a list of turns, each with a role and content")
    return [_turn(turn, number) for number, turn in enumerate(value, 1)]


def _turn(turn: dict[str, Any], number: int) -> dict[str, str]:
    turn = {field_name(key): value for key, value in turn.items()}
    role, content = turn.get("role", turn.get("from")), turn.get("content", turn.get("value"))
    if turn.get("tool_calls") or turn.get("function_call") or role == "function_call":
        raise InvalidInput(f"turn {number} calls a tool, and only text can be taught")
    if not isinstance(role, str) or field_name(role) not in _ROLES:
        found = "no role" if role is None else f"the role {str(role)[:40]!r}"
        raise InvalidInput(f"turn {number} has {found}: use system, user, assistant or tool")
    weight = turn.get("weight", turn.get("loss_weight"))
    if weight in ("0", "0.0") and _ROLES[field_name(role)] == "assistant":
        raise InvalidInput(
            f"turn {number} has weight 0, but every assistant turn would be trained: remove it"
        )
    if isinstance(content, list):
        content = "\n".join(_part(part, number) for part in content)
    if not isinstance(content, str):
        raise InvalidInput(f"turn {number} has no text")
    return {"role": _ROLES[field_name(role)], "content": clean(content)}


def _part(part: Any, number: int) -> str:
    if not isinstance(part, dict):
        part = {"text": part}
    kind = part.get("type", "text")
    keys = ("text", "value", "content") if kind in ("text", "input_text", "output_text") else ("text",)
    for key in keys:
        if isinstance(text := part.get(key), str):
            return text
    what = "with no text" if len(keys) > 1 else f"of the type {str(kind)[:40]!r}, which is not text"
    raise InvalidInput(f"turn {number} has a part {what}")
