"""Tools' definitions as a prompt shows them, the same for a reply and for training."""

from typing import Any

import orjson

from afterturn.schemas.lessons import Tools

# The order in which models saw a schema's keys in training.
_FIRST_KEYS = ("type", "description", "properties", "required")


def definitions_of(tools: Tools) -> list[dict[str, Any]]:
    return [_as_trained(each) for each in orjson.loads(tools.definitions)]


def _as_trained(tool: dict[str, Any]) -> dict[str, Any]:
    """pydantic puts "type" last, which a small model has never seen. Some templates need a description."""
    function = {"name": tool["function"]["name"], "description": ""} | tool["function"]
    if isinstance(parameters := function.get("parameters"), dict):
        function["parameters"] = {
            key: parameters[key] for key in _FIRST_KEYS if key in parameters
        } | parameters
    return tool | {"function": function}
