"""From logits to a reply's messages: constraints, sampling, text, thinking, log-probabilities and calls."""

from collections.abc import Iterator, Sequence

import numpy as np
import orjson

from afterturn.actors.inference.model.base_model import BaseModel
from afterturn.actors.inference.model.loss import log_softmax
from afterturn.actors.inference.model.template import Template
from afterturn.actors.inference.serving.reasoning import Splitter, splitter
from afterturn.actors.inference.serving.sampling import Sampler
from afterturn.actors.inference.serving.text import TextStream, Until
from afterturn.actors.inference.serving.tool_calls import ToolCalls
from afterturn.schemas.base import Array
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lessons import Turn
from afterturn.schemas.messages.serving import Finished, FinishReason, Generate, Logprob, Text

# Few tokens are longer, so a huge request is refused without the wait for the tokenizer.
_CHARACTERS_A_TOKEN = 16


def for_model(request: Generate, template: Template) -> Generate:
    """Front ends offer tools to every model. One that cannot choose to call them answers in text."""
    optional = request.tools and request.tools.required is None
    return (
        request.model_copy(update={"tools": None}) if optional and not template.abilities.tools else request
    )


class Writer:
    def __init__(self, request: Generate, base: BaseModel) -> None:
        self.tokens: list[int] = []
        self.ended = False
        self._request, self._base = request, base
        self._sampler = Sampler(request.sampling)
        self._text = TextStream(base.template.tokenizer, continues_text=request.raw)
        self._splitter = Splitter()
        self._before_stop = Until(request.sampling.stop)
        self._calls = ToolCalls(request.tools, base.template) if request.tools else None
        self._must_call = bool(request.tools and request.tools.required)
        schema = self._calls.schema(request.json_schema) if self._calls else request.json_schema
        self._constraint = base.vocabulary.constraint(schema) if schema else None
        self._is_held = False
        self._reasoning_tokens = 0
        self._logprobs: list[Logprob] = []

    @property
    def answers_at_once(self) -> bool:
        return self._splitter.answering and not self._request.thinks

    def prompt(self, messages: Sequence[Turn]) -> list[int]:
        """The tokens that the reply will follow, given the request's messages and any notes among them."""
        request, context = self._request, self._base.context
        size = sum(len(turn.content) + _CHARACTERS_A_TOKEN for turn in messages)
        size += len(request.tools.definitions) if request.tools else 0
        hopeless = size + len(request.template_options or "") > _CHARACTERS_A_TOKEN * context
        prompt = [] if hopeless else self._encoded(messages)
        if hopeless or len(prompt) >= context:
            length = f"{len(prompt)} tokens" if prompt else "far too"
            raise InvalidInput(
                f"the conversation is {length} long: the model's context length is {context} tokens"
            )
        if not request.raw:
            self._splitter = splitter(self._base.template, prompt)
        return prompt

    def write(self, logits: Array) -> Text | None:
        """Chooses the next token, and returns any text that is now certain."""
        answering = self._splitter.answering
        token = self._choose(logits) if answering else self._sampler.choose(logits)
        self.tokens.append(token)
        if token in self._base.template.stop_tokens:
            self.ended = True
            return None
        thinking, answer = self._splitter.add(self._text.add(token))
        if not (answering and self._splitter.answering):
            self._reasoning_tokens += 1
        elif self._request.logprobs is not None:
            self._logprobs.append(self._logprob(log_softmax(logits), token, self._request.logprobs))
        piece = self._visible(self._before_stop.add(answer))
        self.ended = self._before_stop.found
        return self._message(piece, thinking) if piece or thinking else None

    def dictate(self, token: int) -> Text | None:
        """Takes a token that the model did not choose. Only for the start of a reply in plain text."""
        self.tokens.append(token)
        if token in self._base.template.stop_tokens:
            self.ended = True
            return None
        if self._request.logprobs is not None:
            self._logprobs.append(Logprob(data=self._base.vocabulary.data(token), logprob=0.0))
        if not self._splitter.answering:
            self._splitter = Splitter()
        piece = self._before_stop.add(self._splitter.add(self._text.add(token))[1])
        self.ended = self._before_stop.found
        return self._message(piece, "") if piece else None

    def finish(self, cached_tokens: int) -> Iterator[Text | Finished]:
        thinking, answer = map(
            "".join, zip(self._splitter.add(self._text.flush()), self._splitter.flush(), strict=True)
        )
        piece = self._visible(self._before_stop.add(answer) + self._before_stop.flush())
        rest, calls = self._calls.finish() if self._calls else ("", [])
        if piece or rest or thinking or self._logprobs:
            yield self._message(piece + rest, thinking)
        reason: FinishReason = "length" if not self.ended else "tool_calls" if calls else "stop"
        yield Finished(
            reason=reason,
            tokens=len(self.tokens),
            cached_tokens=cached_tokens,
            reasoning_tokens=self._reasoning_tokens,
            tool_calls=calls,
        )

    def _encoded(self, messages: Sequence[Turn]) -> list[int]:
        request, template = self._request, self._base.template
        if request.raw:  # with its control tokens, which is how an editor asks to fill in a middle
            return template.tokenizer.encode(messages[-1].content) or [template.end_token]
        options = orjson.loads(request.template_options or "{}")
        if self._must_call:  # a thought would end in the model's own form of call, which is not held
            options["enable_thinking"] = False
        return template.prompt(
            messages, self._calls.definitions if self._calls else None, options, self._must_call
        )

    def _choose(self, logits: Array) -> int:
        if self._constraint and not self._is_held and not self._must_call:
            if self._comes_before_json(best := int(logits.argmax())):
                return best
            if self._calls and best == self._calls.first_token:  # the schema is for the answer that follows
                self._constraint = None
                return best
        if not self._constraint:
            return self._sampler.choose(logits)
        self._is_held = True
        token = self._sampler.choose(self._constraint.restrict(logits))
        if token not in self._base.template.stop_tokens:
            self._constraint.advance(token)
        return token

    def _comes_before_json(self, token: int) -> bool:
        """The start of a thought that was asked for, or the blank line after one."""
        tokenizer = self._base.template.tokenizer
        if not (self._request.thinks and tokenizer.has_thinking):
            return False
        if self._reasoning_tokens:
            return tokenizer.decode([token]).isspace()
        return (*self.tokens, token) == tokenizer.think_start_tokens[: len(self.tokens) + 1]

    def _visible(self, piece: str) -> str:
        return self._calls.visible(piece) if self._calls else piece

    def _message(self, text: str, thinking: str) -> Text:
        logprobs, self._logprobs = self._logprobs, []
        return Text(text=text, reasoning=thinking, logprobs=logprobs)

    def _logprob(self, log_probs: Array, token: int, count: int) -> Logprob:
        data = self._base.vocabulary.data
        best = np.argpartition(-log_probs, count)[:count]
        ranked = sorted(map(int, best), key=lambda each: -log_probs[each])
        others = [Logprob(data=data(each), logprob=log_probs[each]) for each in ranked]
        return Logprob(data=data(token), logprob=log_probs[token], alternatives=others)
