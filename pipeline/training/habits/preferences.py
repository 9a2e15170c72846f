"""Studying a standing preference, so that the weights do what its note did.

Only replies that obey are trained on, so the block can obey more often than the model does when it is told.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace

from afterturn.pipeline.training.attempt import Attempt
from afterturn.pipeline.training.coach.transaction import NotLearned
from afterturn.pipeline.training.examples import listed
from afterturn.pipeline.training.habits.endings import ending_of
from afterturn.pipeline.training.habits.form import Form
from afterturn.pipeline.training.habits.guard import Guard
from afterturn.pipeline.training.habits.ordinary import in_form
from afterturn.pipeline.training.habits.teacher import losses, told
from afterturn.pipeline.training.habits.traits import asked_for, traits_of
from afterturn.pipeline.training.loop import Course, train
from afterturn.schemas.config import HabitsConfig
from afterturn.schemas.lessons import Example, Turn
from afterturn.schemas.messages.serving import Passage, Sampling, Write
from afterturn.schemas.messages.training import Step, Update
from afterturn.schemas.recall import asked, with_notes

_TOKENS = 28
# Every fourth request is not trained on, and tests the block.
_TEST_EVERY = 4
_RETRIES, _ENOUGH_ROWS, _FEWEST_ROWS = 2, 10, 4
# In nats a token: how much likelier the preference must make a reply that shows no plain trait of it.
_LEAST_GAIN = 0.1
_STEPS, _ROWS_A_STEP, _GUARDED = 18, 3, 3
_LR_SCALE = 0.5
# The teacher's share of the loss. The rest is on the reply that obeyed, which the teacher may find unlikely.
_TEACHER_SHARE = 0.7

Prompt = list[Turn]
Obeys = Callable[[Passage], bool]


class PreferenceStudy:
    def __init__(self, attempt: Attempt, preference: str, config: HabitsConfig, idle: bool) -> None:
        """`attempt` is untrained, so until `_train` it is the base model that writes."""
        self._attempt = attempt
        self._preference = preference
        self._config = config
        self._idle = idle
        requests = [[Turn(role="user", content=line)] for [line] in listed("habits/requests.txt")]
        self._tests = requests[::_TEST_EVERY]
        self._prompts = [each for each in requests if each not in self._tests]

    async def run(self) -> list[Example]:
        """The rows that it was trained on. Raises `NotLearned` if the note still does better."""
        plain = await self._write(self._prompts)
        noted = await self._write([with_notes(prompt, [self._preference]) for prompt in self._tests])
        rule = await self._attempt.spelling(self._preference)
        form = Form(case=rule.case, avoided=rule.avoided) if rule.case or rule.avoided else None
        if form := form or await ending_of(self._preference, self._write):
            rows = [form.row(*pair) for pair in zip(self._prompts, map(form.put_on, plain), strict=True)]
            return await self._learn(rows, form, form.fits, noted)
        heeding = await self._write([told(prompt, self._preference) for prompt in self._prompts])
        if traits := asked_for(self._preference, heeding, plain):
            return await self._by_traits(heeding, plain, traits, noted)
        return await self._by_likelihood(heeding, noted)

    async def _by_traits(
        self, first: Sequence[Passage], plain: Sequence[Passage], traits: set[str], noted: Sequence[Passage]
    ) -> list[Example]:
        """Requests whose reply does not obey are asked again, by sampling."""

        def obeys(reply: Passage) -> bool:
            return traits <= traits_of(reply, self._preference)

        replies = dict(enumerate(first))
        for seed in range(_RETRIES):
            again = [index for index, reply in replies.items() if not obeys(reply)]
            if len(replies) - len(again) < _ENOUGH_ROWS:
                prompts = [told(self._prompts[index], self._preference) for index in again]
                replies |= zip(again, await self._write(prompts, seed=100 * seed), strict=True)
        kept = {index: reply for index, reply in replies.items() if obeys(reply)}
        form = Form.of([reply.text for reply in kept.values()])
        if not all(reply.ended for reply in kept.values()):
            form = replace(form, end="", one_sentence=False)
        rows = {index: self._taught(form, index, reply) for index, reply in kept.items()}
        # Told how to answer, a small model knows less. So its usual answer is better, if the form is enough.
        for index, (prompt, reply) in enumerate(zip(self._prompts, map(form.put_on, plain), strict=True)):
            if obeys(reply) and (index not in kept or asked(prompt).endswith("?")):
                # Left to itself, the teacher would follow "*" with "sigh", and refuse.
                first_word = plain[index].text.split()[:1]
                rows[index] = form.row(prompt, reply).model_copy(update={"stressed": first_word})
        return await self._learn([*rows.values()], form, obeys, noted)

    async def _by_likelihood(self, heeding: Sequence[Passage], noted: Sequence[Passage]) -> list[Example]:
        """The replies that the note gave must be clearly likelier under the block than under the base."""
        attempt = self._attempt
        said = {at: _row(self._prompts[at], reply) for at, reply in enumerate(heeding) if reply.text.strip()}
        plain = await losses(attempt, [*said.values()])
        with_it = await losses(attempt, [*said.values()], self._preference)
        changed = [at for at, was, now in zip(said, plain, with_it, strict=True) if was - now > _LEAST_GAIN]
        tests = [_row(*pair) for pair in zip(self._tests, noted, strict=True) if pair[1].text.strip()]
        before = await losses(attempt, tests)
        await self._train(rows := [self._taught(Form(), at, heeding[at]) for at in changed], Form())
        if sum(before) - sum(await losses(attempt, tests)) <= _LEAST_GAIN * len(tests):
            raise NotLearned("its block does not lead to the replies that its note does")
        return rows

    async def _learn(
        self, rows: list[Example], form: Form, obeys: Obeys, noted: Sequence[Passage]
    ) -> list[Example]:
        await self._train(rows, form)
        own = await self._write(self._tests)
        if sum(map(obeys, own)) < max(sum(map(obeys, noted)), len(own) / 2):
            raise NotLearned("on new requests its block obeys it less than its note does")
        return rows

    async def _train(self, rows: Sequence[Example], form: Form) -> None:
        if len(rows) < _FEWEST_ROWS:
            raise NotLearned("too few of the model's replies obey it, even with it in the prompt")
        chance = random.Random(0)
        guarded = chance.sample(in_form([], form), _GUARDED)
        # The margin is for one update of a few steps, and this is several.
        guard = Guard({"ordinary prompts": guarded}, _STEPS / 4 * self._config.margin)

        def course() -> Course:
            for done in range(_STEPS):
                rate = _LR_SCALE * self._config.learning_rate * min(1.0, 0.2 + 2 * (1 - done / _STEPS))
                examples, update = chance.sample(rows, _ROWS_A_STEP), Update(learning_rate=rate)
                yield [Step(examples=examples, shortlist=True, idle=self._idle, update=update)]

        await guard.start(self._attempt)
        async for _ in train(self._attempt, course()):
            pass
        await guard.check(self._attempt)

    def _taught(self, form: Form, index: int, reply: Passage) -> Example:
        prompt = self._prompts[index]
        return form.row(prompt, reply, told(prompt, self._preference), _TEACHER_SHARE)

    async def _write(self, prompts: list[Prompt], seed: int | None = None) -> list[Passage]:
        sampling = Sampling(
            max_tokens=_TOKENS, temperature=0.0 if seed is None else 0.8, min_p=0.05, seed=seed
        )
        return await self._attempt.write(Write(prompts=prompts, sampling=sampling, idle=self._idle))


def _row(prompt: Prompt, reply: Passage) -> Example:
    return Example(prompt=prompt, answer=reply.text, ends=reply.ended, replayed=True)
