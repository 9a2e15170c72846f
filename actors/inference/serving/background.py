"""The job of Write: replies that no user waits for, decoded apart from theirs."""

from collections.abc import Sequence
from dataclasses import dataclass

from afterturn.actors.inference.model.base_model import BaseModel
from afterturn.actors.inference.model.decoder import Decoder, Decoding
from afterturn.actors.inference.model.network import Lora, on_prompt
from afterturn.actors.inference.model.playback import extend
from afterturn.actors.inference.model.prefixes import Prefixes
from afterturn.actors.inference.model.work import Work
from afterturn.actors.inference.recall.library import Library
from afterturn.actors.inference.serving.fading import Fading
from afterturn.actors.inference.serving.sampling import Sampler
from afterturn.actors.runtime.service import reply
from afterturn.schemas.details import has_served
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.messages.serving import Passage, Write, Written
from afterturn.schemas.recall import asked
from afterturn.schemas.wire import Ticket

_AT_ONCE = 16
_DEFAULT_TOKENS = 64


@dataclass
class _Draft:
    sampler: Sampler
    tokens: list[int]
    limit: int
    fading: Fading
    passage: Passage | None = None


class Background:
    def __init__(self, base: BaseModel, library: Library, budget: int) -> None:
        self._base = base
        self._library = library
        # Its own, so that it pushes no conversation out of the replies' cache.
        self.prefixes = Prefixes(base.network, budget)

    def write(self, request: Write, ticket: Ticket | None, candidate: Lora | None) -> Work[None]:
        loras = yield from self._library.loras(request.adapter, *request.blocks)
        loras = self._base.primed([*loras, candidate] if candidate else loras, request.primed)
        indices, passages = range(len(request.prompts)), []
        for start in indices[::_AT_ONCE]:
            passages += yield from self._batch(request, indices[start : start + _AT_ONCE], loras)
        yield reply(ticket, Written(passages=passages))

    def _batch(self, request: Write, indices: range, loras: Sequence[Lora]) -> Work[list[Passage]]:
        base, sampling, drafts = self._base, request.sampling, dict[Decoding, _Draft]()
        prompts = [base.template.prompt(request.prompts[index]) for index in indices]
        openings = [
            base.template.answer(request.openings[at])[:-1] if request.openings else [] for at in indices
        ]
        givens = [prompt + opening for prompt, opening in zip(prompts, openings, strict=True)]
        room = sampling.max_tokens or _DEFAULT_TOKENS
        if max(map(len, givens)) + room > base.context:
            raise InvalidInput(f"a text is too long for the model's context of {base.context} tokens")
        # A block that acts only on the reply must see the opening.
        shared = [each[:-1] for each in (givens if list(loras) == on_prompt(loras) else prompts)]
        caches = yield from self.prefixes.fill_all(shared, loras)
        ends = [given[len(start) : -1] for given, start in zip(givens, shared, strict=True)]
        yield from extend(base.network, caches, ends, loras)
        for index, given, opening, cache in zip(indices, givens, openings, caches, strict=True):
            row = Decoding(given[-1], cache, loras)
            seed = None if sampling.seed is None else sampling.seed + index
            drafts[row] = _Draft(
                Sampler(sampling.model_copy(update={"seed": seed})),
                opening,
                len(opening) + room,
                Fading(base, loras, asked(request.prompts[index])),
            )
        decoder = Decoder(base.network)
        while rows := [row for row, draft in drafts.items() if draft.passage is None]:
            for row, logits in zip(rows, decoder.step(rows), strict=True):
                row.token = drafts[row].sampler.choose(drafts[row].fading.with_fewer_blanks(logits))
                self._extend(drafts[row], row, request)
            yield None
        return [draft.passage for draft in drafts.values() if draft.passage]

    def _extend(self, draft: _Draft, row: Decoding, request: Write) -> None:
        template, token = self._base.template, row.token
        ended = token in template.stop_tokens
        draft.tokens += [] if ended else [token]
        text = template.tokenizer.decode(draft.tokens, clean_up_tokenization_spaces=False)
        if cuts := [at for stop in request.sampling.stop if (at := text.find(stop)) >= 0]:
            text, ended = text[: min(cuts)], True
        row.loras = draft.fading.acting(draft.tokens)
        if ended or len(draft.tokens) >= draft.limit or has_served(request.until, "", text):
            draft.passage = Passage(text=text, ended=ended)
