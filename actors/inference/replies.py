"""The jobs that answer: Generate and Route."""

from collections.abc import Sequence

from afterturn.actors.inference.base_model import BaseModel
from afterturn.actors.inference.decoder import Row
from afterturn.actors.inference.library import Library
from afterturn.actors.inference.sampling import Sampler
from afterturn.actors.inference.scheduler import Work
from afterturn.actors.inference.text import TextStream
from afterturn.actors.runtime.service import reply
from afterturn.schemas.config import LimitsConfig
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lessons import Turn
from afterturn.schemas.messages.serving import Finished, FinishReason, Generate, Route, Routed, Started, Text
from afterturn.schemas.wire import Ticket


class Replies:
    def __init__(self, base: BaseModel, library: Library, limits: LimitsConfig) -> None:
        self._base = base
        self._library = library
        self._limits = limits

    def generate(self, request: Generate, ticket: Ticket | None) -> Work[None]:
        base = self._base
        prompt = self._prompt(request.messages)
        served = yield from self._library.served(request.adapter, request.version)
        lesson = served.gate.route(request.messages)
        if lesson is None and request.gate == "always":
            lesson = next((each for each, _ in served.gate.nearest(_asked(request.messages), 1)), None)
        block = served.always if lesson is None else served.block_of[lesson]
        lora = (yield from self._library.lora(request.adapter, block)) if block else None
        applied = lora is not None
        yield reply(
            ticket, Started(version=served.version, applied=applied, lesson=lesson, prompt_tokens=len(prompt))
        )

        prompt_block, prompt_lora = (
            (block, lora) if block and lora and lora.spec.reach == "all" else ("", None)
        )
        cache, cached = yield from base.prefixes.fill(prompt[:-1], prompt_block, prompt_lora)
        row = Row(prompt[-1], cache, lora)
        text = TextStream(base.template.tokenizer, request.sampling.stop)
        reason, count = yield from self._decode(request, ticket, row, text, base.context - len(prompt))
        yield reply(ticket, Finished(reason=reason, tokens=count, cached_tokens=cached))
        if lora is prompt_lora:  # else the reply's keys and values are not those of the next prompt
            seen = [*prompt, *text.tokens][: len(prompt) + count - 1]
            base.prefixes.keep(seen, prompt_block, base.decoder.final_cache(row))

    def route(self, request: Route, ticket: Ticket | None) -> Work[None]:
        gate = (yield from self._library.served(request.adapter, request.version)).gate
        nearest = gate.nearest(_asked(request.messages), request.neighbours) if request.neighbours else []
        yield reply(ticket, Routed(lesson=gate.route(request.messages), nearest=nearest))

    def _decode(
        self, request: Generate, ticket: Ticket | None, row: Row, text: TextStream, room: int
    ) -> Work[tuple[FinishReason, int]]:
        # A taught answer is never cut by the default limit.
        default = max(self._limits.reply_tokens, self._limits.lesson_tokens if row.lora else 0)
        limit, sampler = min(request.sampling.max_tokens or default, room), Sampler(request.sampling)
        reason: FinishReason = "length"
        count = 0
        while count < limit and reason == "length":
            row.token = sampler.choose((yield row))
            count += 1
            ended = row.token in self._base.template.stop_tokens
            if not ended and (piece := text.add(row.token)):
                yield reply(ticket, Text(text=piece))
            if ended or text.stopped:
                reason = "stop"
        if piece := text.flush():
            yield reply(ticket, Text(text=piece))
        return reason, count

    def _prompt(self, messages: Sequence[Turn]) -> list[int]:
        context = self._base.context
        # No token is this long, so a huge message is refused without the wait for the tokenizer.
        hopeless = sum(len(turn.content) for turn in messages) > 64 * context
        prompt = [] if hopeless else self._base.template.prompt(messages)
        if hopeless or len(prompt) >= context:
            size = f"{len(prompt)} tokens" if prompt else "far too"
            raise InvalidInput(
                f"the conversation is {size} long: the model's context length is {context} tokens"
            )
        return prompt


def _asked(messages: Sequence[Turn]) -> str:
    return next((turn.content for turn in reversed(messages) if turn.role == "user"), "")
