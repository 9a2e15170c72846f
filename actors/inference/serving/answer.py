"""One try at a reply, once it has been chosen what it uses."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from afterturn.actors.inference.model.base_model import BaseModel
from afterturn.actors.inference.model.decoder import Decoding
from afterturn.actors.inference.model.network import Lora, on_prompt
from afterturn.actors.inference.model.work import Work
from afterturn.actors.inference.serving.choice import Choice
from afterturn.actors.inference.serving.fading import Fading
from afterturn.actors.inference.serving.holding import Holding
from afterturn.actors.inference.serving.letter_case import CaseStream
from afterturn.actors.inference.serving.writer import Writer
from afterturn.actors.runtime.service import Send, reply
from afterturn.schemas.base import Array
from afterturn.schemas.config import LimitsConfig
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.messages.serving import Generate, Started, Text
from afterturn.schemas.recall import ACKNOWLEDGEMENT, asked, with_notes
from afterturn.schemas.wire import Message, Ticket

# Notes leave at least this many tokens of the context to the reply.
_ROOM_TO_REPLY = 64
_DRAFTED_AT_ONCE = 32
_ECHO_PENALTY = 1000


class Answer:
    def __init__(self, base: BaseModel, request: Generate, ticket: Ticket | None) -> None:
        """Raises if the request cannot be answered at all."""
        self._base, self._request, self._ticket = base, request, ticket
        self._writer = Writer(request, base)
        self._prompt = self._plain = self._writer.prompt(request.messages)
        self._unsent: list[Message | None] = []
        self.cased: CaseStream | None = None

    def write(
        self, choice: Choice, turns: Sequence[list[Lora]], version: int, limits: LimitsConfig
    ) -> Work[bool]:
        """False if it went wrong while it was held back. Nothing has been sent then.

        `turns` are the LoRAs that write it. An exact block knows only how to open a reply, so several take
        turns, and each starts from the prompt.
        """
        writer, cached = self._writer, 0
        if not choice.closed:  # else the model is not asked
            self._add_notes(choice)
        self.cased = CaseStream(choice.case) if choice.case else None
        started = Started(
            version=version,
            applied=any(turns),
            recalled=choice.recalled,
            prompt_tokens=len(self._prompt),
            exact=choice.exact and len(turns) == 1,
            untold=choice.untold,
        )
        # A taught answer is never cut by the default limit.
        default = max(limits.reply_tokens, limits.lesson_tokens if choice.exact else 0)
        limit = min(self._request.sampling.max_tokens or default, self._base.context - len(self._prompt))
        self._unsent.append(started)
        self._unsent += (writer.dictate(each) for each in self._opening(choice)[:limit] if not writer.ended)
        holding = Holding(self._base.template, choice, self._request.messages)
        given = [*self._prompt, *writer.tokens]
        for number, own in enumerate(turns, 1):
            if writer.ended or len(writer.tokens) == limit:
                break
            if not holding.holds:
                yield from self._sent()
            loras = self._base.primed(own, choice.primed)
            cache, cached = yield from self._base.prefixes.fill(given[:-1], loras, self._plain)
            row = Decoding(given[-1], cache, loras)
            is_last = number == len(turns)
            if choice.sentences:
                sound = yield from self._recite(row, choice.sentences[number - 1], limit, is_last)
            else:
                sound = yield from self._decode(row, choice, holding, limit, is_last)
            if not sound:
                return False
            # Otherwise the reply's keys and values are not those of the next prompt.
            if len(turns) == 1 and not choice.sentences and loras == on_prompt(loras):
                held = [*self._prompt, *writer.tokens[:-1]]
                self._base.prefixes.keep(held, loras, self._base.decoder.final_cache(row))
        self._unsent += writer.finish(min(cached, len(self._prompt)))
        yield from self._sent()
        return True

    def _decode(
        self, row: Decoding, choice: Choice, holding: Holding, limit: int, is_last: bool
    ) -> Work[bool]:
        writer, template = self._writer, self._base.template
        fading = Fading(self._base, row.loras, asked(self._request.messages))
        while len(writer.tokens) < limit and not writer.ended:
            logits = fading.with_fewer_blanks((yield row))
            if not is_last and int(logits.argmax()) in template.stop_tokens:
                self._hand_over()
                break
            first = choice.notes and not writer.tokens
            self._unsent.append(writer.write(self._without_echo(logits) if first else logits))
            row.token, row.loras = writer.tokens[-1], fading.acting(writer.tokens)
            if holding.fails(writer.tokens, writer.ended, holding.holds and fading.has_said_all):
                return False
            if not holding.holds:
                yield from self._sent()
        return True

    def _recite(self, row: Decoding, sentence: str, limit: int, is_last: bool) -> Work[bool]:
        """Speculative decoding, with the sentence as the draft. False at the first token that differs."""
        writer, template = self._writer, self._base.template
        draft = template.answer(sentence)[: limit - len(writer.tokens)]
        given, ends = [row.token, *draft[:-1]], template.stop_tokens
        for start in range(0, len(draft), _DRAFTED_AT_ONCE):
            yield None
            part = slice(start, start + _DRAFTED_AT_ONCE)
            for wanted, logits in zip(draft[part], self._base.decoder.along(row, given[part]), strict=True):
                if wanted in ends and not is_last:
                    self._hand_over()
                    return True
                self._unsent.append(writer.write(logits))
                if writer.tokens[-1] not in (ends if wanted in ends else [wanted]):
                    return False
                if writer.ended:
                    return True
        return True

    def _hand_over(self) -> None:
        """Ends one block's turn with a new line, where it would have ended the reply."""
        self._unsent.append(self._writer.dictate(self._base.template.answer("\n")[0]))

    def _sent(self) -> Iterator[Send]:
        for message in (each for each in self._unsent if each is not None):
            if self.cased and isinstance(message, Text):
                message = message.model_copy(update={"text": self.cased.add(message.text)})
            yield reply(self._ticket, message)
        self._unsent.clear()

    def _opening(self, choice: Choice) -> list[int]:
        """A model that thinks first is left to find its own first words."""
        if not choice.closed and not (choice.opening and self._writer.answers_at_once):
            return []
        return self._base.template.answer(choice.opening)[: None if choice.closed else -1]

    def _without_echo(self, logits: Array) -> Array:
        """A small model is apt to answer the request as it seems to have answered the notes."""
        logits = logits.copy()
        logits[self._base.template.answer(ACKNOWLEDGEMENT)[0]] -= _ECHO_PENALTY
        return logits

    def _add_notes(self, choice: Choice) -> None:
        """As many as fit. The others are taken out of `choice`, worst first."""
        request = self._request
        room = self._base.context - min(request.sampling.max_tokens or _ROOM_TO_REPLY, _ROOM_TO_REPLY)
        while choice.notes:
            with suppress(InvalidInput):  # too long: the same prompt without notes has been accepted
                prompt = self._writer.prompt(with_notes(request.messages, list(choice.notes.values())))
                if len(prompt) <= room:
                    self._prompt = prompt
                    return
            choice.notes.popitem()
