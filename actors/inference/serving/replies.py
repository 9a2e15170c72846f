"""The jobs that answer: Generate, Explain and Route."""

from dataclasses import replace

from afterturn.actors.inference.listening.spelling import Spellings
from afterturn.actors.inference.model.base_model import BaseModel
from afterturn.actors.inference.model.network import Lora
from afterturn.actors.inference.model.work import Work
from afterturn.actors.inference.recall.library import Library, Served
from afterturn.actors.inference.serving.answer import Answer
from afterturn.actors.inference.serving.choice import Choice, choose
from afterturn.actors.inference.serving.letter_case import Originals
from afterturn.actors.inference.serving.writer import for_model
from afterturn.actors.runtime.service import reply
from afterturn.schemas.config import LimitsConfig
from afterturn.schemas.messages.serving import Explain, Explained, Generate, Route, Routed
from afterturn.schemas.recall import asked
from afterturn.schemas.wire import Ticket


class Replies:
    def __init__(self, base: BaseModel, library: Library, spellings: Spellings, limits: LimitsConfig) -> None:
        self.originals = Originals()
        self._base = base
        self._library = library
        self._spellings = spellings
        self._limits = limits

    def generate(self, request: Generate, ticket: Ticket | None, candidate: Lora | None = None) -> Work[None]:
        request = for_model(request, self._base.template)
        request = request.model_copy(update={"messages": self.originals.restored(request.messages)})
        answer = Answer(self._base, request, ticket)
        served = yield from self._library.served(request.adapter, request.version)
        choice = yield from choose(served, request, self._library.encoder, self._spellings)
        if candidate:
            choice = replace(choice, primed=False, sentences=[], fallback=None)
        while True:
            turns = [[candidate]] if candidate else (yield from self._turns(request.adapter, served, choice))
            if (yield from answer.write(choice, turns, served.version, self._limits)):
                break
            assert choice.fallback is not None
            answer, choice = Answer(self._base, request, ticket), choice.fallback
        if answer.cased:
            self.originals.keep(answer.cased)

    def explain(self, explain: Explain, ticket: Ticket | None) -> Work[None]:
        request = for_model(explain.request, self._base.template)
        served = yield from self._library.served(request.adapter, request.version)
        choice = yield from choose(served, request, self._library.encoder, self._spellings)
        yield reply(ticket, Explained(recall=choice.recall, recalled=choice.recalled, untold=choice.untold))

    def route(self, request: Route, ticket: Ticket | None) -> Work[None]:
        gate = (yield from self._library.served(request.adapter, request.version)).gate
        if request.neighbours:
            yield reply(
                ticket, Routed(lesson=None, nearest=gate.nearest(asked(request.messages), request.neighbours))
            )
        else:
            yield reply(ticket, Routed(lesson=(yield from gate.recall(request.messages)).best, nearest=[]))

    def _turns(self, adapter: str, served: Served, choice: Choice) -> Work[list[list[Lora]]]:
        blocks, turns = list[str | None](dict.fromkeys(choice.blocks.values())) or [served.always], []
        for some in [[each] for each in blocks] if choice.exact else [blocks]:
            turns.append((yield from self._library.loras(adapter, served.origin, *some, choice.habit)))
        return turns
