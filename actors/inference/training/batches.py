"""Examples made ready for training: everything below and before the adapter is computed once."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import groupby
from typing import Any

import mlx.core as mx
import numpy as np

from afterturn.actors.inference.model.base_model import BaseModel
from afterturn.actors.inference.model.decoder import Decoding, greedy
from afterturn.actors.inference.model.methods import Tensors
from afterturn.actors.inference.model.network import Cache, Lora, Pass, can_merge, merge
from afterturn.actors.inference.model.prefixes import Prefixes
from afterturn.actors.inference.training import heads, played
from afterturn.actors.inference.training.batch import Batch, stacked
from afterturn.actors.inference.training.replay import KeptRow, Stem, can_keep, stacked_passes
from afterturn.actors.inference.training.rows import Rows, TokenRow, in_passes, pass_tokens
from afterturn.actors.inference.training.shortlist import note_likely
from afterturn.actors.inference.training.teacher import TeacherModel
from afterturn.actors.lru import Lru
from afterturn.schemas.base import Array
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.habits import job_of
from afterturn.schemas.lessons import Example, Teacher
from afterturn.schemas.lora import LoraSpec

_KEPT_LOGITS = 4
# Rows that are prepared together, each of which holds its prompt's keys and values meanwhile.
_NEW_AT_ONCE = 8

Pausing = Generator[None, None, list[Batch]]


class Batches:
    """`weights` are the model's in another precision. `max_tokens` is a lesson's limit; runs cut theirs."""

    def __init__(
        self,
        base: BaseModel,
        budget: int,
        max_tokens: int | None = None,
        weights: Tensors | None = None,
        teacher: TeacherModel | None = None,
    ) -> None:
        self.weights = weights or {}
        self.teacher = teacher
        # Tokens that have gone through the frozen layers.
        self.fresh_tokens = 0
        self._base = base
        self._network = base.network
        self._rows = Rows(base.template)
        self._max_tokens = max_tokens
        # Its own, so that training pushes no conversation out of the replies' cache.
        self._prefixes = Prefixes(base.network, budget // 2)
        # Lists of batches, rows that are kept alone, and sets of tokens.
        self._ready: Lru[tuple[object, ...], Any] = Lru(budget)
        self._stems: Lru[tuple[object, ...], Stem] = Lru(budget // 8)
        self._can_skip = cache(base.network.can_skip)

    @cached_property
    def separable(self) -> bool:
        return self._network.is_separable()

    def cached_layers(self, spec: LoraSpec) -> int:
        lowest = spec.lowest_layer
        return lowest if (self.separable if spec.reach == "all" else self._can_skip(lowest)) else 0

    def prepare(
        self,
        examples: Sequence[Example],
        spec: LoraSpec,
        frozen: Sequence[Lora] = (),
        shortlist: bool = False,
    ) -> Generator[None, None, list[list[Batch]]]:
        """The batches of each pass. Yields between the passes of the frozen part."""
        if spec.reach == "reply" and all(each.replayed for each in examples) and self._can_replay(spec):
            return stacked_passes((yield from self._kept_rows(examples, spec, frozen)))
        if spec.reach == "all":
            ready = yield from self._whole(examples, spec, frozen, shortlist)
        else:
            ready = yield from self._reply_only(examples, spec, frozen)
        if shortlist:
            yield from note_likely(self._network, [batch for batch in ready if not batch.likely])
        if spec.reach == "all":
            groups = in_passes([each.rows[0] for each in ready])
            return [[stacked([ready[index] for index in group])] for group in groups]
        passes: list[list[Batch]] = [[]]
        for batch in ready:
            if passes[-1] and sum(each.size for each in (*passes[-1], batch)) > pass_tokens():
                passes.append([])
            passes[-1].append(batch)
        return passes

    def tokens_of(self, answers: Sequence[str]) -> Array:
        if (key := ("tokens", *answers)) in self._ready:
            return np.asarray(self._ready[key])
        tokens = np.array([*{token for each in answers for token in self._base.template.answer(each)}], int)
        self._ready.put(key, tokens, tokens.nbytes + sum(map(len, answers)))
        return tokens

    def drop_lessons(self) -> None:
        """Gated lessons' own rows. Anchors and replayed rows stay."""
        for key, _ in self._ready.items():
            if key[0] == "lesson":
                self._ready.pop(key)

    def clear(self) -> None:
        self._ready.clear()
        self._prefixes.clear()
        self._stems.clear()

    def _can_replay(self, spec: LoraSpec) -> bool:
        return self.separable and self.cached_layers(spec) > 0 and can_keep(self._network.new_cache())

    def _kept_rows(
        self, examples: Sequence[Example], spec: LoraSpec, frozen: Sequence[Lora]
    ) -> Generator[None, None, list[KeptRow]]:
        keys = [("alone", *self._key([example], spec, frozen)) for example in examples]
        found = {key: self._ready[key] for key in keys if key in self._ready}
        new = [pair for pair in dict(zip(keys, examples, strict=True)).items() if pair[0] not in found]
        for start in range(0, len(new), _NEW_AT_ONCE):
            group = dict(new[start : start + _NEW_AT_ONCE])
            prepared = yield from self._each_after_its_prompt(list(group.values()), spec, frozen)
            for (key, example), (prompt, batch) in zip(group.items(), prepared, strict=True):
                if (job := (*key[:-1], job_of(example.prompt))) not in self._stems:
                    stem = Stem.of(prompt, batch)
                    self._stems.put(job, stem, stem.nbytes)
                kept = found[key] = KeptRow.of(prompt, batch, self._stems[job])
                self._ready.put(key, kept, kept.nbytes)
        return [found[key] for key in keys]

    def _each_after_its_prompt(
        self, examples: Sequence[Example], spec: LoraSpec, frozen: Sequence[Lora]
    ) -> Generator[None, None, list[tuple[tuple[int, ...], Batch]]]:
        """A batch of one row for each, from passes that they share."""
        rows, skip = (yield from self._token_rows(examples, spec, frozen)), self.cached_layers(spec)
        prompts = [row.tokens[: row.answer_positions.start] for row in rows]
        caches: dict[tuple[int, ...], Cache] = {}
        # A reply that has just been given has left its prompt in the replies' cache.
        served = [each for each in prompts if self._base.prefixes.holds(each, frozen)]
        others = [each for each in prompts if each not in served]
        for prefixes, own in ((self._base.prefixes, served), (self._prefixes, others)):
            caches |= dict(zip(own, (yield from prefixes.fill_all(own, frozen)), strict=True))
        batches = [
            Batch([replace(row, tokens=row.tokens[len(prompt) :])], caches[prompt], frozen)
            for row, prompt in zip(rows, prompts, strict=True)
        ]
        yield from self._run_frozen_part(batches, skip)
        yield from note_likely(self._network, batches)
        return list(zip(prompts, batches, strict=True))

    def _whole(
        self, examples: Sequence[Example], spec: LoraSpec, frozen: Sequence[Lora], shortlist: bool
    ) -> Pausing:
        """A batch for each example, as the next step may group them otherwise."""
        keys = [self._key([example], spec, frozen) for example in examples]
        found = {key: self._ready[key][0] for key in keys if key in self._ready}
        new = {key: example for key, example in zip(keys, examples, strict=True) if key not in found}
        missing, rows = list(new), (yield from self._token_rows(list(new.values()), spec, frozen))
        for group in in_passes(rows):
            batch = Batch([rows[index] for index in group], frozen=frozen)
            yield from self._run_frozen_part([batch], self.cached_layers(spec))
            if shortlist:  # while the rows still share a pass
                yield from note_likely(self._network, [batch])
            for place, index in enumerate(group):
                single = found[missing[index]] = _single(batch, place)
                self._ready.put(missing[index], [single], single.nbytes + 8 * single.size)
        return [replace(found[key], examples=[index]) for index, key in enumerate(keys)]

    def _reply_only(self, examples: Sequence[Example], spec: LoraSpec, frozen: Sequence[Lora]) -> Pausing:
        """Examples with one answer share a batch, so there is no padding in what is trained."""
        batches, done = [], 0
        for _, alike in groupby(examples, lambda example: example.answer or id(example)):
            group = list(alike)
            key = ("anchor" if group[0].is_anchor else "lesson", *self._key(group, spec, frozen))
            if key not in self._ready:
                made = yield from self._after_prompts(group, spec, frozen)
                self._ready.put(key, made, sum(batch.nbytes for batch in made))
            for batch in self._ready[key]:
                batches.append(replace(batch, examples=range(done, done := done + len(batch.rows))))
        return batches

    def _after_prompts(self, group: list[Example], spec: LoraSpec, frozen: Sequence[Lora]) -> Pausing:
        whole, skip = (yield from self._token_rows(group, spec, frozen)), self.cached_layers(spec)
        prompts = [row.tokens[: row.answer_positions.start] for row in whole]
        caches, batches = [cache for cache, _ in (yield from self._prefixes.fill_each(prompts, frozen))], []
        rows = [replace(row, tokens=row.tokens[row.answer_positions.start :]) for row in whole]
        alike = can_merge(caches[0]) and len({len(row.tokens) for row in rows}) == 1
        size = max(1, pass_tokens() // len(rows[0].tokens)) if alike else 1
        for start in range(0, len(rows), size):
            batches.append(Batch(rows[start : start + size], merge(caches[start : start + size]), frozen))
            yield from self._run_frozen_part(batches[-1:], skip)
        return batches

    def _token_rows(
        self, examples: Sequence[Example], spec: LoraSpec, frozen: Sequence[Lora]
    ) -> Generator[None, None, list[TokenRow]]:
        """A missing answer is the base model's own, and those are written together."""
        rows = {at: self._row(each, spec) for at, each in enumerate(examples) if each.answer is not None}
        anchors = [at for at in range(len(examples)) if at not in rows]
        prompts = [self._rows.prompt(examples[at].prompt) for at in anchors]
        filled = yield from self._prefixes.fill_each([prompt[:-1] for prompt in prompts], frozen)
        begun = [
            Decoding(prompt[-1], cache, frozen) for prompt, (cache, _) in zip(prompts, filled, strict=True)
        ]
        limits = [examples[at].base_tokens for at in anchors]
        replies = yield from greedy(self._network, begun, limits, self._base.template.stop_tokens)
        for at, prompt, reply in zip(anchors, prompts, replies, strict=True):
            rows[at] = TokenRow((*prompt, *reply[:-1]), reply, teacher=Teacher(), is_anchor=True)
        return [rows[at] for at in range(len(examples))]

    def _row(self, example: Example, spec: LoraSpec) -> TokenRow:
        row = self._rows.of(example, heads.find(spec, example.head) if example.head else None)
        length, limit = len(row.tokens), self._max_tokens
        if limit is not None and length >= limit:
            raise InvalidInput(
                f"the lesson is {length + 1} tokens long and the limit is {limit}: "
                "split it, or raise limits.lesson_tokens"
            )
        if length > self._base.context:
            raise InvalidInput(
                f"a sample has {length} tokens, and the model's context is {self._base.context}"
            )
        return row

    def _run_frozen_part(self, batches: Sequence[Batch], skip: int) -> Generator[None, None, None]:
        if skip:
            outputs = yield from played.outputs(self._network, batches, skip, self.weights)
            for batch, output in zip(batches, outputs, strict=True):
                batch.skip, batch.skipped = skip, output
                self.fresh_tokens += sum(len(row.tokens) for row in batch.rows)
        for batch in batches:
            yield from self._run_teachers(batch, skip)

    def _run_teachers(self, batch: Batch, skip: int) -> Generator[None, None, None]:
        rows = dict(enumerate(batch.rows))
        teachers = {index: row.teacher for index, row in rows.items() if row.teacher}
        own = [index for index, each in teachers.items() if not each.model and each.prompt is None]
        if batch.cache:
            batch.cache = _without_frozen_layers(batch.cache, skip)
            mx.eval([layer.state for layer in batch.cache])
        if own:
            hidden = yield from played.hidden(self._network, batch, Pass(weights=self.weights))
            batch.teacher_states |= {at: _values(hidden[at, rows[at].answer_positions]) for at in own}
            del hidden
        yield
        if self.teacher and (others := [index for index, each in teachers.items() if each.model]):
            states = self.teacher.states([rows[index] for index in others])
            batch.teacher_states |= zip(others, states, strict=True)
            yield
        for index, teacher in teachers.items():
            if teacher.prompt is not None:
                batch.teacher_states[index] = yield from self._prompted(teacher, rows[index], batch.frozen)
            if not teacher.model and len(rows[index].targets) <= _KEPT_LOGITS:
                own_states = mx.array(batch.teacher_states[index], self._network.dtype)
                batch.teacher_logits[index] = _values(self._network.head(own_states, batch.frozen))

    def _prompted(
        self, teacher: Teacher, row: TokenRow, frozen: Sequence[Lora]
    ) -> Generator[None, None, Array]:
        prompt = self._rows.prompt(teacher.prompt or [])
        kept, _ = yield from self._prefixes.fill(prompt[:-1], frozen)
        answer = Batch([TokenRow((prompt[-1], *row.targets[:-1]))], kept, frozen)
        states = _values((yield from played.hidden(self._network, answer, Pass()))[0])
        yield
        return states

    def _key(self, group: Sequence[Example], spec: LoraSpec, frozen: Sequence[Lora]) -> tuple[object, ...]:
        texts = (example.model_dump_json(exclude={"weight"}) for example in group)
        return (spec.reach, self.cached_layers(spec), *(lora.block for lora in frozen), *texts)


def _single(batch: Batch, place: int) -> Batch:
    row = batch.rows[place]
    single = Batch([row], frozen=batch.frozen, skip=batch.skip)
    if batch.skip:  # copied, since a slice would keep the whole batch alive
        single.skipped = mx.array(_values(batch.skipped[place : place + 1, : len(row.tokens)]))
        single.skipped = single.skipped.astype(batch.skipped.dtype)
    if place in batch.likely:
        single.likely[0] = batch.likely[place]
    if place in batch.teacher_states:
        single.teacher_states[0] = batch.teacher_states[place]
    if place in batch.teacher_logits:
        single.teacher_logits[0] = batch.teacher_logits[place]
    return single


def _without_frozen_layers(layers: Cache, skip: int) -> Cache:
    """A skipped layer's cache is read only for the model's masks, so one of each kind stands for all."""
    first: dict[object, object] = {}
    frozen = [first.setdefault((type(each), getattr(each, "max_size", 0)), each) for each in layers[:skip]]
    return [*frozen, *layers[skip:]]


def _values(states: mx.array) -> Array:
    return np.array(states.astype(mx.float32))
