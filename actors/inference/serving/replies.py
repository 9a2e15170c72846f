"""The jobs that answer: Generate and Route."""

from collections.abc import Sequence

from afterturn.actors.inference.model.base_model import BaseModel
from afterturn.actors.inference.model.decoder import Decoding
from afterturn.actors.inference.model.network import Lora
from afterturn.actors.inference.model.work import Work
from afterturn.actors.inference.recall.library import Library, Served
from afterturn.actors.inference.serving.writer import Writer
from afterturn.actors.runtime.service import reply
from afterturn.schemas.config import LimitsConfig
from afterturn.schemas.lessons import Turn
from afterturn.schemas.messages.serving import Generate, Route, Routed, Started
from afterturn.schemas.wire import Ticket


class Replies:
    def __init__(self, base: BaseModel, library: Library, limits: LimitsConfig) -> None:
        self._base = base
        self._library = library
        self._limits = limits

    def generate(self, request: Generate, ticket: Ticket | None, candidate: Lora | None = None) -> Work[None]:
        base = self._base
        writer = Writer(request, base)
        prompt = writer.prompt(request.messages)
        served = yield from self._library.served(request.adapter, request.version)
        lesson = _lesson(served, request)
        block = served.always if lesson is None else served.block_of[lesson]
        loras = yield from self._library.loras(request.adapter, served.origin, block)
        loras = [candidate] if candidate else loras
        started = Started(
            version=served.version, applied=bool(loras), lesson=lesson, prompt_tokens=len(prompt)
        )
        yield reply(ticket, started)

        on_prompt = [lora for lora in loras if lora.spec.reach == "all"]
        cache, cached = yield from base.prefixes.fill(prompt[:-1], on_prompt)
        # A taught answer is never cut by the default limit.
        default = max(self._limits.reply_tokens, self._limits.lesson_tokens if lesson else 0)
        limit = min(request.sampling.max_tokens or default, base.context - len(prompt))
        row = Decoding(prompt[-1], cache, loras)
        while len(writer.tokens) < limit and not writer.ended:
            text = writer.write((yield row))
            row.token = writer.tokens[-1]
            if text is not None:
                yield reply(ticket, text)
        for message in writer.finish(cached):
            yield reply(ticket, message)
        if loras == on_prompt:  # else the reply's keys and values are not those of the next prompt
            base.prefixes.keep([*prompt, *writer.tokens[:-1]], loras, base.decoder.final_cache(row))

    def route(self, request: Route, ticket: Ticket | None) -> Work[None]:
        gate = (yield from self._library.served(request.adapter, request.version)).gate
        nearest = gate.nearest(_asked(request.messages), request.neighbours) if request.neighbours else []
        yield reply(ticket, Routed(lesson=gate.route(request.messages), nearest=nearest))


def _lesson(served: Served, request: Generate) -> int | None:
    # After a tool's result nobody has asked anything new.
    if request.raw or request.messages[-1].role == "tool":
        return None
    lesson = served.gate.route(request.messages)
    if lesson is None and request.gate == "always":
        return next((each for each, _ in served.gate.nearest(_asked(request.messages), 1)), None)
    return lesson


def _asked(messages: Sequence[Turn]) -> str:
    return next((turn.content for turn in reversed(messages) if turn.role == "user"), "")
