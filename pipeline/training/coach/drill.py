"""What each step trains: the new lesson, with the old lessons of its block that fare worst."""

import math
from collections.abc import Callable, Sequence

from afterturn.pipeline.training.examples import Material, anchors
from afterturn.pipeline.training.loop import Course
from afterturn.schemas.config import LearningConfig
from afterturn.schemas.lessons import Example
from afterturn.schemas.messages.training import Score, Step, Update

# The gate keeps a lone lesson from most ordinary prompts, so a few stand for all, and stay cached.
_FEW_ANCHORS = 3
# An old lesson only has to stay right, so it gets a lower bar.
_OLD_CONFIDENCE = 0.5
# For a lesson that is asked loosely, this divides the loss to reach and the KL term's weight.
_SURER = 4
# Its first steps are also jittered, at this many times the learning rate.
_JITTERED_STEPS, _JITTERED_LR_SCALE = 40, 2.0


class Drill:
    def __init__(self, new: Sequence[Material], old: Sequence[Material], config: LearningConfig) -> None:
        self.all = [*new, *old]
        self.steps = 0
        self.in_step: list[Material] = []
        self._new = list(new)
        self._old = list(old)
        self._config = config
        loosely = self._loosely = any(material.asked_loosely for material in self.all)
        self._good_enough = -math.log(config.confidence) / (_SURER if loosely else 1)
        self._kl_weight = config.kl_weight / (_SURER if loosely else 1)
        # The loss of each lesson's worst token when it was last seen, or infinity if it was wrong.
        self._worst = {material.lesson: math.inf for material in self.all}
        # Steps use a shortlist of tokens until a check on all of them has disagreed.
        self._verified = False
        self._last_seen = dict.fromkeys(self._worst, 0)

    @property
    def step_limit(self) -> int:
        return self._config.max_steps * (1 if self._new else math.ceil(len(self._old) / self._batch))

    @property
    def learned(self) -> bool:
        old_bar = max(self._good_enough, -math.log(_OLD_CONFIDENCE)) if self._new else self._good_enough
        return all(self._worst[each.lesson] < self._good_enough for each in self._new) and all(
            self._worst[each.lesson] < old_bar for each in self._old
        )

    def course(self, learning_rate: Callable[[], float], gated: bool) -> Course:
        while not self.learned and self.steps < self.step_limit:
            self.steps += 1
            ranked = sorted(
                self._old, key=lambda each: (-self._worst[each.lesson], self._last_seen[each.lesson])
            )
            self.in_step = [*self._new, *ranked[: self._batch]]
            jitter = self._loosely and self.steps <= _JITTERED_STEPS and not self._verified
            step = Step(
                examples=[*examples_of(self.in_step), *self._anchors(gated)],
                jitter=jitter,
                shortlist=not self._verified,
                good_enough=self._good_enough,
                update=Update(learning_rate=learning_rate() * (_JITTERED_LR_SCALE if jitter else 1)),
            )
            yield [step]

    def note(self, lessons: Sequence[Material], scores: Sequence[Score]) -> None:
        remaining = iter(scores)
        for material in lessons:
            own = [next(remaining) for _ in material.examples]
            self._worst[material.lesson] = max(score.worst if score.right else math.inf for score in own)
            self._last_seen[material.lesson] = self.steps

    def note_verified(self, scores: Sequence[Score]) -> None:
        """Of all the lessons, over the whole vocabulary."""
        self._verified = True
        self.note(self.all, scores)

    def wrong(self) -> list[int]:
        return [lesson for lesson, worst in self._worst.items() if not math.isfinite(worst)]

    def _anchors(self, gated: bool) -> list[Example]:
        pool = anchors()[:_FEW_ANCHORS] if gated and not self._old else anchors()
        count = self._config.kl_prompts if self._kl_weight else 0
        return [pool[(self.steps * count + at) % len(pool)].weighted(self._kl_weight) for at in range(count)]

    @property
    def _batch(self) -> int:
        return self._config.replay if self._new else max(self._config.replay, 1)


def examples_of(lessons: Sequence[Material]) -> list[Example]:
    return [example for material in lessons for example in material.examples]
