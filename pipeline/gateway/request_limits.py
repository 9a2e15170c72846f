"""What one request may hold. It is refused here, before its size can hold up other replies."""

from typing import Any

import orjson

from afterturn.schemas.errors import InvalidInput

MAX_MESSAGES = 4096
MAX_TOOLS = 512
MAX_STOPS = 16
MAX_TEXTS = 2048
MAX_EMBEDDED_CHARACTERS = 32_000
MAX_SCHEMA_PROPERTIES = 1000
MAX_SCHEMA_BYTES = 200_000


def check_schema(schema: Any, field: str) -> None:
    """For a schema that is enforced, since its grammar is compiled on the thread that serves all replies."""
    if (size := len(orjson.dumps(schema))) > MAX_SCHEMA_BYTES:
        raise InvalidInput(f"{field}: the schema has {size} bytes, and the limit is {MAX_SCHEMA_BYTES}")
    if (count := _properties(schema)) > MAX_SCHEMA_PROPERTIES:
        raise InvalidInput(
            f"{field}: the schema has {count} properties, and the limit is {MAX_SCHEMA_PROPERTIES}"
        )


def _properties(value: Any) -> int:
    if isinstance(value, dict):
        own = value.get("properties")
        return (len(own) if isinstance(own, dict) else 0) + _properties(list(value.values()))
    return sum(map(_properties, value)) if isinstance(value, list) else 0
