"""Studying a standing preference, so that the weights do what its note did.

The teacher answers ordinary requests with the preference in its prompt, and only the replies that obey
are trained on. So the block can obey more often than the model does when it is told.
"""

import random
from collections.abc import Sequence
from functools import cache
from importlib import resources

from afterturn.pipeline.training.attempt import Attempt
from afterturn.pipeline.training.coach.transaction import NotLearned
from afterturn.pipeline.training.habits.guard import Guard
from afterturn.pipeline.training.habits.ordinary import beside_a_manner
from afterturn.pipeline.training.habits.teacher import losses, told
from afterturn.pipeline.training.habits.traits import asked_for, traits_of
from afterturn.pipeline.training.loop import Course, train
from afterturn.schemas.config import HabitsConfig
from afterturn.schemas.lessons import Example, Turn
from afterturn.schemas.messages.serving import Passage, Sampling, Write
from afterturn.schemas.messages.training import Step, Update
from afterturn.schemas.recall import with_notes

_TOKENS = 40
# Every fourth request is not trained on, and tests the block.
_TEST_EVERY = 4
_RETRIES, _ENOUGH_ROWS, _FEWEST_ROWS = 2, 12, 4
# In nats a token: how much likelier the preference must make a reply that shows no plain trait of it.
_LEAST_GAIN = 0.1
_STEPS, _ROWS_A_STEP, _ORDINARY_A_STEP, _GUARDED = 16, 3, 2, 6
_LR_SCALE = 0.75

Prompt = list[Turn]


class PreferenceStudy:
    def __init__(self, attempt: Attempt, preference: str, config: HabitsConfig, idle: bool) -> None:
        """`attempt` is untrained, so until `_train` it is the base model that writes."""
        self._attempt = attempt
        self._preference = preference
        self._config = config
        self._idle = idle
        self._tests = _requests()[::_TEST_EVERY]
        self._prompts = [each for each in _requests() if each not in self._tests]

    async def run(self) -> list[Example]:
        """The rows that it was trained on. Raises `NotLearned` if the note still does better."""
        heeding = await self._write([told(prompt, self._preference) for prompt in self._prompts])
        traits = asked_for(self._preference, heeding, await self._write(self._prompts))
        noted = await self._write([with_notes(prompt, [self._preference]) for prompt in self._tests])
        rows = await (self._with_traits(heeding, traits) if traits else self._most_changed(heeding))
        if len(rows) < _FEWEST_ROWS:
            raise NotLearned("too few of the model's replies obey it, even with it in the prompt")
        tests = [_row(*pair) for pair in zip(self._tests, noted, strict=True)]
        before = [] if traits else await losses(self._attempt, tests)
        await self._train(rows)
        if traits:
            own = await self._write(self._tests)
            passed = self._obeying(own, traits) >= max(self._obeying(noted, traits), len(own) / 2)
        else:
            passed = await self._closes_the_gap(tests, before)
        if not passed:
            raise NotLearned("on new requests its block obeys it less than its note does")
        return rows

    async def _with_traits(self, first: Sequence[Passage], traits: set[str]) -> list[Example]:
        """Requests whose reply does not obey are asked again, by sampling."""
        replies = dict(enumerate(first))
        for seed in range(_RETRIES):
            again = [index for index, reply in replies.items() if not self._obeying([reply], traits)]
            if len(replies) - len(again) < _ENOUGH_ROWS:
                prompts = [told(self._prompts[index], self._preference) for index in again]
                replies |= zip(again, await self._write(prompts, seed=100 * seed), strict=True)
        return [
            _row(self._prompts[at], reply) for at, reply in replies.items() if self._obeying([reply], traits)
        ]

    async def _most_changed(self, replies: Sequence[Passage]) -> list[Example]:
        rows = [_row(*pair) for pair in zip(self._prompts, replies, strict=True) if pair[1].text.strip()]
        plain, heeding = (
            await losses(self._attempt, rows),
            await losses(self._attempt, rows, self._preference),
        )
        return [row for at, row in enumerate(rows) if plain[at] - heeding[at] > _LEAST_GAIN]

    async def _closes_the_gap(self, tests: Sequence[Example], before: Sequence[float]) -> bool:
        """The replies that the note gave must be clearly likelier under the block than under the base."""
        return sum(before) - sum(await losses(self._attempt, tests)) > _LEAST_GAIN * len(tests)

    async def _train(self, rows: Sequence[Example]) -> None:
        chance, held = random.Random(0), beside_a_manner([])
        # The margin is for one update of a few steps, and this is several.
        guard = Guard({"ordinary prompts": chance.sample(held, _GUARDED)}, _STEPS / 4 * self._config.margin)
        held = [row.weighted(self._config.kl_weight * row.weight) for row in held]

        def course() -> Course:
            for done in range(_STEPS):
                examples = [*chance.sample(rows, _ROWS_A_STEP), *chance.sample(held, _ORDINARY_A_STEP)]
                rate = _LR_SCALE * self._config.learning_rate * min(1.0, 0.2 + 2 * (1 - done / _STEPS))
                yield [
                    Step(
                        examples=examples, shortlist=True, idle=self._idle, update=Update(learning_rate=rate)
                    )
                ]

        await guard.start(self._attempt)
        async for _ in train(self._attempt, course()):
            pass
        await guard.check(self._attempt)

    def _obeying(self, replies: Sequence[Passage], traits: set[str]) -> int:
        return sum(traits <= traits_of(reply, self._preference) for reply in replies)

    async def _write(self, prompts: list[Prompt], seed: int | None = None) -> list[Passage]:
        sampling = Sampling(
            max_tokens=_TOKENS, temperature=0.0 if seed is None else 0.8, min_p=0.05, seed=seed
        )
        return await self._attempt.write(Write(prompts=prompts, sampling=sampling, idle=self._idle))


def _row(prompt: Prompt, reply: Passage) -> Example:
    return Example(prompt=prompt, answer=reply.text, ends=reply.ended, replayed=True)


@cache
def _requests() -> list[Prompt]:
    lines = resources.files(__package__).joinpath("requests.txt").read_text().splitlines()
    return [[Turn(role="user", content=line)] for line in lines if not line.startswith("#")]
