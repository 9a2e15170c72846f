"""Conversations to tokens. Only the chat template makes control tokens; users' text stays text."""

import re
import secrets
from collections.abc import Sequence
from typing import Any

import orjson
from jinja2 import TemplateError

from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lessons import Turn
from afterturn.schemas.messages.serving import ChatTurn, ToolCall

_PLAIN_TEMPLATE = (
    "{% for m in messages %}{{ m.role | capitalize }}: {{ m.content }}\n\n{% endfor %}"
    "{% if add_generation_prompt %}Assistant:\n{% endif %}"
)


class Template:
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self._options = {} if tokenizer.has_chat_template else {"chat_template": _PLAIN_TEMPLATE}
        added = {token.content for token in tokenizer.added_tokens_decoder.values()}
        controls = sorted((text for text in added if len(text.strip()) > 1), key=len, reverse=True)
        self._controls = re.compile("|".join(map(re.escape, controls)) or r"(?!)")
        # Put inside a control token that a user typed. The text is encoded in pieces, cut there.
        self._cut = secrets.token_hex(12)
        self.end_token = self._find_end_token()
        self.stop_tokens = {self.end_token, *tokenizer.eos_token_ids}

    def prompt(self, turns: Sequence[Turn], tools: list[Any] | None = None) -> list[int]:
        messages = self._defuse_all([_message(turn) for turn in turns])
        extra = {"tools": self._defuse_all(tools)} if tools else {}
        return self._encode(self._render(messages, add_generation_prompt=True, **extra))

    def answer(self, text: str) -> list[int]:
        """Encoded apart from the prompt, as it is generated, and always with its end token."""
        return [*self._encode(self._defuse(text)), self.end_token]

    def _defuse(self, text: str) -> str:
        return self._controls.sub(lambda found: found[0][0] + self._cut + found[0][1:], text)

    def _defuse_all(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._defuse(key): self._defuse_all(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self._defuse_all(each) for each in value]
        return self._defuse(value) if isinstance(value, str) else value

    def _encode(self, text: str) -> list[int]:
        pieces = text.split(self._cut)
        return [token for piece in pieces for token in self.tokenizer.encode(piece, add_special_tokens=False)]

    def _render(self, messages: list[dict[str, Any]], add_generation_prompt: bool, **extra: Any) -> str:
        try:
            return str(
                self.tokenizer.apply_chat_template(
                    messages,
                    tokenize=False,
                    add_generation_prompt=add_generation_prompt,
                    enable_thinking=False,
                    **self._options,
                    **extra,
                )
            )
        except TemplateError as error:
            if len(messages) > 1 and messages[0]["role"] == "system":  # some templates have no such role
                first = {**messages[1], "content": f"{messages[0]['content']}\n\n{messages[1]['content']}"}
                return self._render([first, *messages[2:]], add_generation_prompt, **extra)
            raise InvalidInput(f"the model's chat template refuses this conversation: {error}") from error

    def _find_end_token(self) -> int:
        """The token with which the template closes a reply. It is not always the tokenizer's `eos`."""
        exchange = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": self._cut}]
        closing = self._encode(self._render(exchange, add_generation_prompt=False).rpartition(self._cut)[2])
        controls = self.tokenizer.added_tokens_decoder
        found = (token for token in closing if token in controls and controls[token].content.strip())
        return int(next(found, self.tokenizer.eos_token_id))


def _message(turn: Turn) -> dict[str, Any]:
    message: dict[str, Any] = {"role": turn.role, "content": turn.content}
    if isinstance(turn, ChatTurn) and turn.tool_calls:
        message["tool_calls"] = [_call(call) for call in turn.tool_calls]
    if isinstance(turn, ChatTurn) and turn.tool_call_id:
        message["tool_call_id"] = turn.tool_call_id
    return message


def _call(call: ToolCall) -> dict[str, Any]:
    """Templates want the arguments as an object, where OpenAI's API has text."""
    try:
        arguments = orjson.loads(call.arguments or "{}")
    except orjson.JSONDecodeError:
        raise InvalidInput(f"the arguments of tool call {call.id} are not JSON") from None
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}
