"""The jobs that answer: Generate, Explain and Route."""

from collections.abc import Iterator
from contextlib import suppress

from afterturn.actors.inference.model.base_model import BaseModel
from afterturn.actors.inference.model.decoder import Decoding
from afterturn.actors.inference.model.network import Lora, on_prompt
from afterturn.actors.inference.model.work import Work
from afterturn.actors.inference.recall.library import Library, Served
from afterturn.actors.inference.serving.choice import Choice, choose
from afterturn.actors.inference.serving.fading import Fading
from afterturn.actors.inference.serving.writer import Writer, for_model
from afterturn.actors.runtime.service import Send, reply
from afterturn.schemas.base import Array
from afterturn.schemas.config import LimitsConfig
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.messages.serving import Explain, Explained, Generate, Route, Routed, Started
from afterturn.schemas.recall import ACKNOWLEDGEMENT, asked, with_notes
from afterturn.schemas.wire import Message, Ticket

# Notes leave at least this many tokens of the context to the reply.
_ROOM_TO_REPLY = 64
# A studied block that has not said its fact by then gives way to the note.
_TRIAL_TOKENS = 28
_ECHO_PENALTY = 1000


class Replies:
    def __init__(self, base: BaseModel, library: Library, limits: LimitsConfig) -> None:
        self._base = base
        self._library = library
        self._limits = limits

    def generate(self, request: Generate, ticket: Ticket | None, candidate: Lora | None = None) -> Work[None]:
        request = for_model(request, self._base.template)
        writer = Writer(request, self._base)
        plain = writer.prompt(request.messages)
        served = yield from self._library.served(request.adapter, request.version)
        choice = yield from choose(served, request, self._library.encoder)
        while not (yield from self._answer(request, writer, plain, served, choice, candidate, ticket)):
            writer, choice = Writer(request, self._base), choice.from_notes()
            writer.prompt(request.messages)

    def _answer(
        self,
        request: Generate,
        writer: Writer,
        plain: list[int],
        served: Served,
        choice: Choice,
        candidate: Lora | None,
        ticket: Ticket | None,
    ) -> Work[bool]:
        """False if a block on trial did not say its fact. Nothing has been sent then."""
        base, prompt = self._base, self._with_notes(writer, request, choice, plain)
        blocks = dict.fromkeys(choice.blocks.values()) or [served.always]
        loras = yield from self._library.loras(request.adapter, served.origin, *blocks, choice.habit)
        loras = [candidate] if candidate else loras
        started = Started(
            version=served.version,
            applied=bool(loras),
            recalled=choice.recalled,
            prompt_tokens=len(prompt),
            exact=choice.exact,
            untold=choice.untold,
        )
        unsent: list[Message | None] = [started]

        def sent() -> Iterator[Send]:
            yield from (reply(ticket, message) for message in unsent if message is not None)
            unsent.clear()

        # A taught answer is never cut by the default limit.
        default = max(self._limits.reply_tokens, self._limits.lesson_tokens if choice.exact else 0)
        limit = min(request.sampling.max_tokens or default, base.context - len(prompt))
        unsent += (writer.dictate(each) for each in self._opening(choice, writer)[:limit] if not writer.ended)
        if writer.ended or len(writer.tokens) == limit:
            unsent += writer.finish(0)
            yield from sent()
            return True
        if not (on_trial := bool(choice.on_trial)):
            yield from sent()

        loras, given = base.primed(loras, choice.primed and not candidate), [*prompt, *writer.tokens]
        cache, cached = yield from base.prefixes.fill(given[:-1], loras, plain)
        row, fading = Decoding(given[-1], cache, loras), Fading(base, loras, asked(request.messages))
        while len(writer.tokens) < limit and not writer.ended:
            logits = fading.with_fewer_blanks((yield row))
            first = choice.notes and not writer.tokens
            unsent.append(writer.write(self._without_echo(logits) if first else logits))
            row.token, row.loras = writer.tokens[-1], fading.acting(writer.tokens)
            on_trial = on_trial and not fading.has_said_all(writer.tokens)
            if not on_trial:
                yield from sent()
            elif writer.ended or len(writer.tokens) == _TRIAL_TOKENS:
                return False
        unsent += writer.finish(min(cached, len(prompt)))
        yield from sent()
        if loras == on_prompt(loras):  # else the reply's keys and values are not those of the next prompt
            base.prefixes.keep([*prompt, *writer.tokens[:-1]], loras, base.decoder.final_cache(row))
        return True

    def explain(self, explain: Explain, ticket: Ticket | None) -> Work[None]:
        request = for_model(explain.request, self._base.template)
        served = yield from self._library.served(request.adapter, request.version)
        choice = yield from choose(served, request, self._library.encoder)
        yield reply(ticket, Explained(recall=choice.recall, recalled=choice.recalled, untold=choice.untold))

    def route(self, request: Route, ticket: Ticket | None) -> Work[None]:
        gate = (yield from self._library.served(request.adapter, request.version)).gate
        if request.neighbours:
            yield reply(
                ticket, Routed(lesson=None, nearest=gate.nearest(asked(request.messages), request.neighbours))
            )
        else:
            yield reply(ticket, Routed(lesson=(yield from gate.recall(request.messages)).best, nearest=[]))

    def _opening(self, choice: Choice, writer: Writer) -> list[int]:
        """A model that thinks first is left to find its own first words."""
        if not choice.closed and not (choice.opening and writer.answers_at_once):
            return []
        return self._base.template.answer(choice.opening)[: None if choice.closed else -1]

    def _without_echo(self, logits: Array) -> Array:
        """A small model is apt to answer the request as it seems to have answered the notes."""
        logits = logits.copy()
        logits[self._base.template.answer(ACKNOWLEDGEMENT)[0]] -= _ECHO_PENALTY
        return logits

    def _with_notes(self, writer: Writer, request: Generate, choice: Choice, plain: list[int]) -> list[int]:
        """The prompt with as many of the notes as fit. The others are taken out of `choice`, worst first."""
        room = self._base.context - min(request.sampling.max_tokens or _ROOM_TO_REPLY, _ROOM_TO_REPLY)
        while choice.notes:
            with suppress(InvalidInput):  # too long: the same prompt without notes has been accepted
                prompt = writer.prompt(with_notes(request.messages, list(choice.notes.values())))
                if len(prompt) <= room:
                    return prompt
            choice.notes.popitem()
        return plain
