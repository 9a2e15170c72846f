"""Studying one fact: train a block on its rows, and test it on requests that it was not trained on."""

import random
from collections.abc import Iterator, Sequence

from afterturn.pipeline.training.attempt import Attempt
from afterturn.pipeline.training.coach.transaction import NotLearned
from afterturn.pipeline.training.loop import Course, train
from afterturn.pipeline.training.study.material import Material, Writes, says
from afterturn.pipeline.training.study.prompts import asking, prompts
from afterturn.pipeline.training.study.rows import rows_of
from afterturn.schemas.config import StudyConfig
from afterturn.schemas.details import BLANK
from afterturn.schemas.lessons import Example, Turn
from afterturn.schemas.messages.serving import Sampling, Write
from afterturn.schemas.messages.training import Step, Update
from afterturn.schemas.recall import with_notes

_FEWEST_TASKS, _TASKS_A_STEP = 2, 3
_ROUNDS = 2
_TEST_TOKENS = 28


class FactStudy:
    def __init__(self, fact: str, material: Material, base: Writes, config: StudyConfig, idle: bool) -> None:
        """`base` writes without the candidate."""
        self._fact = fact
        self._rows = rows_of(material)
        self._primed = material.primed
        self._tests = material.filled(prompts().tests) if material.topics else []
        self._base = base
        self._config = config
        self._idle = idle
        self._random = random.Random(0)

    async def run(self, attempt: Attempt) -> list[Example]:
        """The rows that use the fact, as plain text. Raises `NotLearned` if its note still does better."""
        rows, noted = self._rows, None
        if len(rows.tasks) < _FEWEST_TASKS:
            raise NotLearned("the model does not use it even with its note")
        plain = [asking(request) for request, _ in self._tests]
        enough = len(plain) - 1
        for _ in range(_ROUNDS):
            async for _ in train(attempt, self._course()):
                pass
            own = await self._used(attempt.write, plain)
            if own < enough and noted is None:
                noted = await self._used(self._base, [with_notes(each, [self._fact]) for each in plain])
            if own >= enough or own >= max(noted or 0, len(plain) / 2):
                uses = (each for each in (*rows.tasks, *rows.forms) if BLANK not in (each.answer or ""))
                return [each.model_copy(update={"teacher": None, "weight": 1.0}) for each in uses]
        raise NotLearned(f"its block used it in {own} of {len(plain)} new requests, and its note in {noted}")

    def _course(self) -> Course:
        rows, steps = self._rows, self._config.steps
        sorts = (rows.tasks, rows.forms, rows.pairs, rows.slots, rows.others, rows.errands)
        tasks, *others = map(self._shuffled, filter(None, sorts))
        for done in range(steps):
            examples = [*(next(tasks) for _ in range(_TASKS_A_STEP)), *map(next, others)]
            rate = self._config.learning_rate * min(1.0, 0.1 + 2 * (1 - done / steps))
            yield [
                Step(examples=examples, shortlist=True, idle=self._idle, update=Update(learning_rate=rate))
            ]

    def _shuffled(self, rows: Sequence[Example]) -> Iterator[Example]:
        while True:
            yield from self._random.sample(rows, len(rows))

    async def _used(self, write: Writes, asked: list[list[Turn]]) -> int:
        details = [detail for _, detail in self._tests]
        request = Write(
            prompts=asked,
            sampling=Sampling(max_tokens=_TEST_TOKENS),
            until=list(dict.fromkeys(details)),
            primed=self._primed,
            idle=self._idle,
        )
        return sum(
            says(*pair) for pair in zip(details, (each.text for each in await write(request)), strict=True)
        )
