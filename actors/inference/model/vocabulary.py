"""Tokens as bytes, and which of them a JSON schema allows next. Both come from llguidance."""

from typing import Any

import numpy as np

from afterturn.actors.inference.model.template import Template
from afterturn.schemas.base import Array
from afterturn.schemas.errors import InvalidInput

# With free white space, a small model can go on writing it for ever.
_LAYOUT: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
# llguidance's words for two dead ends, which name its own workings.
_CAUSES = {
    "NoExtensionBias": "no value fits it, as when a $ref leads only back to itself",
    "Too many items": "no value of it has an end, as when a required property is a $ref to its own object",
    "Current row has": "an object has too many optional properties",
}


class Constraint:
    def __init__(self, matcher: Any) -> None:
        self._matcher = matcher

    def restrict(self, logits: Array) -> Array:
        bits = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        self._check()
        allowed = np.unpackbits(bits, count=len(logits), bitorder="little")
        return np.where(allowed, logits, np.float32(-np.inf))

    def advance(self, token: int) -> None:
        self._matcher.consume_token(token)
        self._check()

    def _check(self) -> None:
        if self._matcher.is_error():
            raise InvalidInput(f"the JSON schema cannot be followed: {_cause(self._matcher.get_error())}")


class Vocabulary:
    def __init__(self, template: Template) -> None:
        self._template = template
        self._tokens: Any = None

    def data(self, token: int) -> bytes:
        tokens = self._loaded()
        # A special token's bytes begin with a marker.
        return bytes(tokens.decode_bytes([token])).removeprefix(b"\xff" * tokens.is_special_token(token))

    def constraint(self, schema: str) -> Constraint:
        from llguidance import LLMatcher

        try:
            grammar = LLMatcher.grammar_from_json_schema(schema, overrides=_LAYOUT)
        except ValueError as error:
            raise InvalidInput(f"the JSON schema is not valid: {error}") from None
        matcher = LLMatcher(self._loaded(), grammar, log_level=0)
        if matcher.is_error():
            raise InvalidInput(f"the JSON schema is not supported: {_cause(matcher.get_error())}")
        return Constraint(matcher)

    def _loaded(self) -> Any:
        """On first use: it takes a second, and most pipelines never need it."""
        if self._tokens is None:
            from llguidance import LLTokenizer

            backend = getattr(self._template.tokenizer, "backend_tokenizer", None)
            if backend is None:
                raise InvalidInput(
                    "response_format, tool_choice and logprobs need a model with a tokenizer.json"
                )
            self._tokens = LLTokenizer(backend.to_str(), eos_token=self._template.end_token)
        return self._tokens


def _cause(problem: str) -> str:
    lines = problem.partition("<state>")[0].strip().splitlines()
    if lines[0].startswith("regex parse error") and len(lines) > 2:
        return f"the pattern {lines[1].strip()}: {lines[-1].removeprefix('error: ')}"
    return next((cause for words, cause in _CAUSES.items() if words in lines[0]), lines[0])
