"""Conversations to tokens. Only the chat template makes control tokens; users' text stays text."""

import inspect
import re
import secrets
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import orjson
from jinja2 import TemplateError

from afterturn.actors.inference.model.prefixes import shared_length
from afterturn.actors.inference.model.turn_order import Abilities, Messages, arranged
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lessons import Turn
from afterturn.schemas.messages.serving import ChatTurn, ToolCall

_PLAIN_TEMPLATE = (
    "{% for m in messages %}{{ m.role | capitalize }}: {{ m.content }}\n\n{% endfor %}"
    "{% if add_generation_prompt %}Assistant:\n{% endif %}"
)
# gpt-oss writes a reply as messages on channels, and its template leaves the choice of channel to it.
_FINAL_CHANNEL = "<|channel|>final<|message|>"
_END_OF_CALL = "<|call|>"


class Template:
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self._options = {} if tokenizer.has_chat_template else {"chat_template": _PLAIN_TEMPLATE}
        added = {token.content: index for index, token in tokenizer.added_tokens_decoder.items()}
        controls = sorted((text for text in added if len(text.strip()) > 1), key=len, reverse=True)
        self._controls = re.compile("|".join(map(re.escape, controls)) or r"(?!)")
        # Put inside a control token that a user typed. The text is encoded in pieces, cut there.
        self._cut = secrets.token_hex(12)
        exchange = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": self._cut}]
        opening, _, closing = self._render(exchange, add_generation_prompt=False).rpartition(self._cut)
        self.has_channels = opening.endswith(_FINAL_CHANNEL)
        self.end_token = self._end_token(closing)
        self.stop_tokens = {self.end_token, *tokenizer.eos_token_ids}
        if self.has_channels and _END_OF_CALL in added:
            self.stop_tokens.add(added[_END_OF_CALL])
        self.abilities = Abilities.of(lambda messages, tools: self._render(messages, tools))

    def prompt(
        self,
        turns: Sequence[Turn],
        tools: list[Any] | None = None,
        options: Mapping[str, Any] | None = None,
        must_call: bool = False,
    ) -> list[int]:
        """Ends where the answer begins, unless `options`, the template's variables, has `enable_thinking`."""
        options = self._checked(options or {})
        messages = self._defuse_all(arranged(self._messages(turns), tools, self.abilities))
        shown = self._defuse_all(tools) if self.abilities.tools else None
        text = self._render(messages, shown, **self._defuse_all(options))
        chooses_channel = self.has_channels and tools and not must_call
        if not (options.get("enable_thinking") or chooses_channel):
            text += self._way_to_answer(text)
        return self._encode(text)

    def answer(self, text: str) -> list[int]:
        """Encoded apart from the prompt, as it is generated, and always with its end token."""
        return [*self._encode(self._defuse(text)), self.end_token]

    def opens_thinking(self, text: str) -> bool:
        return self.tokenizer.has_thinking and text.rstrip().endswith(self.tokenizer.think_start)

    @cached_property
    def tail(self) -> int:
        """How many of a prompt's last tokens the next turn's prompt may lack, such as an empty thought."""
        asked, tails = Turn(role="user", content="Hi"), []
        for options in ({}, {"enable_thinking": True}):
            first = self.prompt([asked], options=options)
            second = self.prompt([asked, Turn(role="assistant", content="Hi"), asked], options=options)
            tails.append(len(first) - shared_length(first, second))
        return max(tails)

    def _way_to_answer(self, text: str) -> str:
        """Some templates cannot switch thinking off, and a lesson must not be taught as a thought."""
        if self.has_channels:
            return _FINAL_CHANNEL
        return f"\n{self.tokenizer.think_end}\n\n" if self.opens_thinking(text) else ""

    def _messages(self, turns: Sequence[Turn]) -> Messages:
        messages, names = [], dict[str, str]()
        for turn in turns:
            message: dict[str, Any] = {"role": turn.role, "content": turn.content}
            if turn.role == "assistant":
                message |= self._thought(turn)
            if isinstance(turn, ChatTurn) and turn.tool_calls:
                message["tool_calls"] = [_call(call) for call in turn.tool_calls]
                names |= {call.id: call.name for call in turn.tool_calls}
            if isinstance(turn, ChatTurn) and turn.tool_call_id:
                message["tool_call_id"] = turn.tool_call_id
                message |= {"name": names[turn.tool_call_id]} if turn.tool_call_id in names else {}
            messages.append(message)
        return messages

    def _thought(self, turn: Turn) -> dict[str, str]:
        """Apart from the answer, so that the template can drop it. Some clients send both as one text."""
        content, thought = turn.content, turn.reasoning if isinstance(turn, ChatTurn) else ""
        start, end = self.tokenizer.think_start, self.tokenizer.think_end
        if start and content.lstrip().startswith(start) and end in content:
            thought, content = (part.strip() for part in content.lstrip().removeprefix(start).split(end, 1))
        # gpt-oss's template has its own key, and refuses a call that has both a thought and words.
        if not thought or (self.has_channels and content):
            return {"content": content}
        return {"content": content, "thinking" if self.has_channels else "reasoning_content": thought}

    def _checked(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """They reach transformers as arguments, where `chat_template` would replace the template."""
        for name in options.keys() & self._reserved:
            raise InvalidInput(f"chat_template_kwargs cannot set {name}")
        return dict(options)

    @cached_property
    def _reserved(self) -> set[str]:
        from transformers.utils.chat_template_utils import render_jinja_template

        own = (self.tokenizer._tokenizer.apply_chat_template, render_jinja_template)
        names = {name for function in own for name in inspect.signature(function).parameters}
        return names - {"documents", "thinking", "enable_thinking"} | {"self", "messages"}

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

    def _render(self, messages: Messages, tools: list[Any] | None = None, /, **options: Any) -> str:
        defaults = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": False}
        options = defaults | self._options | ({"tools": tools} if tools else {}) | options
        try:
            return str(self.tokenizer.apply_chat_template(messages, **options))
        # A template is a program, and fails as one on what it does not expect.
        except (TemplateError, TypeError, ValueError, LookupError, AssertionError) as error:
            raise InvalidInput(f"the model's chat template refuses this conversation: {error}") from error

    def _end_token(self, closing: str) -> int:
        """The token with which the template closes a reply. It is not always the tokenizer's `eos`."""
        controls = self.tokenizer.added_tokens_decoder
        found = (
            each for each in self._encode(closing) if each in controls and controls[each].content.strip()
        )
        return int(next(found, self.tokenizer.eos_token_id))


def _call(call: ToolCall) -> dict[str, Any]:
    """Templates want the arguments as an object, where OpenAI's API has text."""
    try:
        arguments = orjson.loads(call.arguments or "{}")
    except orjson.JSONDecodeError:
        raise InvalidInput(f"the arguments of tool call {call.id} are not JSON") from None
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}
