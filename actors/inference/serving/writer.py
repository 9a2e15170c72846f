"""From logits to a reply's messages: constraints, sampling, text, log-probabilities and tool calls."""

from collections.abc import Iterator, Sequence

import numpy as np

from afterturn.actors.inference.model.base_model import BaseModel
from afterturn.actors.inference.model.loss import log_softmax
from afterturn.actors.inference.serving.sampling import Sampler
from afterturn.actors.inference.serving.text import TextStream
from afterturn.actors.inference.serving.tool_calls import ToolCalls
from afterturn.schemas.base import Array
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lessons import Turn
from afterturn.schemas.messages.serving import Finished, FinishReason, Generate, Logprob, Text


class Writer:
    def __init__(self, request: Generate, base: BaseModel) -> None:
        template, vocabulary = base.template, base.vocabulary
        self._base = base
        self.tokens: list[int] = []
        self.ended = False
        self._stop_tokens = template.stop_tokens
        self._vocabulary = vocabulary
        self._alternatives = request.logprobs
        self._sampler = Sampler(request.sampling)
        self._text = TextStream(template.tokenizer, request.sampling.stop)
        self._calls = request.tools and ToolCalls(request.tools, template.tokenizer)
        if request.json_schema and request.tools and not request.tools.required:
            raise InvalidInput("response_format cannot be combined with tools that the model may choose")
        schema = (self._calls and self._calls.schema()) or request.json_schema
        self._constraint = vocabulary.constraint(schema) if schema else None
        self._logprobs: list[Logprob] = []

    def prompt(self, messages: Sequence[Turn]) -> list[int]:
        """The tokens that the reply will follow, given the request's messages and any notes among them."""
        context, tools = self._base.context, self._calls.definitions if self._calls else None
        # No token is this long, so a huge message is refused without the wait for the tokenizer.
        hopeless = sum(len(turn.content) for turn in messages) > 64 * context
        prompt = [] if hopeless else self._base.template.prompt(messages, tools)
        if hopeless or len(prompt) >= context:
            size = f"{len(prompt)} tokens" if prompt else "far too"
            raise InvalidInput(
                f"the conversation is {size} long: the model's context length is {context} tokens"
            )
        return prompt

    def write(self, logits: Array) -> Text | None:
        """Chooses the next token, and returns any text that is now certain."""
        token = self._sampler.choose(self._constraint.restrict(logits) if self._constraint else logits)
        self.tokens.append(token)
        if token in self._stop_tokens:
            self.ended = True
            return None
        if self._constraint:
            self._constraint.advance(token)
        if self._alternatives is not None:
            self._logprobs.append(self._logprob(log_softmax(logits), token, self._alternatives))
        piece = self._visible(self._text.add(token))
        self.ended = self._text.stopped
        return self._message(piece) if piece else None

    def finish(self, cached_tokens: int) -> Iterator[Text | Finished]:
        piece = self._visible(self._text.flush())
        rest, calls = self._calls.finish() if self._calls else ("", [])
        if piece or rest or self._logprobs:
            yield self._message(piece + rest)
        reason: FinishReason = "length" if not self.ended else "tool_calls" if calls else "stop"
        yield Finished(reason=reason, tokens=len(self.tokens), cached_tokens=cached_tokens, tool_calls=calls)

    def _visible(self, piece: str) -> str:
        return self._calls.visible(piece) if self._calls else piece

    def _message(self, text: str) -> Text:
        logprobs, self._logprobs = self._logprobs, []
        return Text(text=text, logprobs=logprobs)

    def _logprob(self, log_probs: Array, token: int, count: int) -> Logprob:
        best = np.argpartition(-log_probs, count)[:count]
        ranked = sorted(map(int, best), key=lambda each: -log_probs[each])
        others = [Logprob(data=self._vocabulary.data(each), logprob=log_probs[each]) for each in ranked]
        return Logprob(data=self._vocabulary.data(token), logprob=log_probs[token], alternatives=others)
