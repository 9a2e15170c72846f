"""Telling a model's thinking from its answer, as the reply is written."""

import re

from afterturn.actors.inference.model.template import Template
from afterturn.actors.inference.serving.text import Until
from afterturn.actors.inference.serving.tool_calls import CALL_END, CALL_START

_RECIPIENT = re.compile(r"to=functions\.([\w.-]+)")


class Splitter:
    """For a model that does not think. Each method returns a piece of thinking and a piece of the answer."""

    @property
    def answering(self) -> bool:
        return True

    def add(self, piece: str) -> tuple[str, str]:
        return "", piece

    def flush(self) -> tuple[str, str]:
        return "", ""


class Tags(Splitter):
    """A thought between two markers, which only the start of a reply can be."""

    def __init__(self, start: str, end: str, opened: bool) -> None:
        self._start, self._end = start, end
        self._thought = Until([end]) if opened else None
        # The reply so far, for as long as it could still open a thought.
        self._opening: str | None = None if opened else ""
        self._began_answer = False

    @property
    def answering(self) -> bool:
        return self._thought is None or self._thought.found

    def add(self, piece: str) -> tuple[str, str]:
        if self._opening is not None:
            piece = self._opening + piece
            if piece.lstrip().startswith(self._start):
                self._thought, piece = Until([self._end]), piece.lstrip().removeprefix(self._start)
            elif self._start.startswith(piece.lstrip()):
                self._opening = piece
                return "", ""
            self._opening = None
        if self._thought is None or self._began_answer:
            return "", piece
        thinking = self._thought.add(piece)
        answer = self._thought.held.removeprefix(self._end).lstrip() if self._thought.found else ""
        self._began_answer = bool(answer)
        return thinking, answer

    def flush(self) -> tuple[str, str]:
        return self._thought.flush() if self._thought else "", self._opening or ""


class Channels(Splitter):
    """gpt-oss's messages, each a header and a body. A call is rewritten as other models write one."""

    _BODY, _END = "<|message|>", "<|end|>"

    def __init__(self, in_final: bool) -> None:
        # That of the body that is being written, or None while a header is.
        self._header = "final" if in_final else None
        self._until = Until([self._END if in_final else self._BODY])
        self._read = ""

    @property
    def answering(self) -> bool:
        return self._header is not None and not self._thinking and not self._recipient

    def add(self, piece: str) -> tuple[str, str]:
        text, thinking, answer = self._until.add(piece), "", ""
        if self._header is None:
            self._read += text
        else:
            thinking, answer = self._routed(text)
        if not self._until.found:
            return thinking, answer
        if self._header is None:
            rest = self._until.held.removeprefix(self._BODY)
            self._header, self._read, self._until = self._read, "", Until([self._END])
            answer += f'{CALL_START}{{"name": "{self._recipient}", "arguments": ' if self._recipient else ""
        else:
            rest = self._until.held.removeprefix(self._END)
            answer += self._closing
            self._header, self._until = None, Until([self._BODY])
        more_thinking, more_answer = self.add(rest)
        return thinking + more_thinking, answer + more_answer

    def flush(self) -> tuple[str, str]:
        return ("", "") if self._header is None else self._routed(self._until.flush() + self._closing)

    def _routed(self, text: str) -> tuple[str, str]:
        return (text, "") if self._thinking else ("", text)

    @property
    def _recipient(self) -> str | None:
        found = _RECIPIENT.search(self._header or "")
        return found[1] if found else None

    @property
    def _thinking(self) -> bool:
        return "analysis" in (self._header or "") and not self._recipient

    @property
    def _closing(self) -> str:
        return "}" + CALL_END if self._recipient else ""


def splitter(template: Template, prompt: list[int]) -> Splitter:
    tokenizer = template.tokenizer
    ending = tokenizer.decode(prompt[-8:])
    if template.has_channels:
        return Channels(in_final=ending.endswith(Channels._BODY))
    if tokenizer.has_thinking:
        return Tags(tokenizer.think_start, tokenizer.think_end, opened=template.opens_thinking(ending))
    return Splitter()
