"""Recall and drift, from how the base model and an export fare in one exam."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from afterturn.pipeline.export.habits import wanted_row
from afterturn.pipeline.memory.grading import GENERAL_QUESTIONS, Case, cases_of, fault
from afterturn.pipeline.readers import read
from afterturn.pipeline.text.words import question_topic
from afterturn.pipeline.training.examples import expand
from afterturn.schemas.export import Drift
from afterturn.schemas.lessons import Lesson
from afterturn.schemas.messages.weights import Exam, Probed


@dataclass(frozen=True)
class Measures:
    lessons: Sequence[Lesson]
    general: Sequence[Case]
    exam: Exam

    @classmethod
    def of(cls, lessons: Sequence[Lesson]) -> "Measures":
        examples = [wanted_row(lesson) or expand(lesson).examples[0] for lesson in lessons]
        # A general question that a lesson answers anew is meant to change.
        taught = {question_topic(example.prompt[-1].content) for example in examples}
        cases = cases_of(read(GENERAL_QUESTIONS).rows)
        general = [case for case in cases if question_topic(case.question) not in taught]
        return cls(lessons, general, Exam(examples=examples, questions=[case.question for case in general]))

    @property
    def base_exam(self) -> Exam:
        return Exam(examples=[], questions=self.exam.questions)

    def lost(self, exported: Probed) -> list[int]:
        return [lesson.id for lesson, right in zip(self.lessons, exported.right, strict=True) if not right]

    def drift(self, base: Probed, exported: Probed) -> Drift | None:
        if not self.general:
            return None
        known, answered = self._answered(base), self._answered(exported)
        gaps = base.first_log_probs - exported.first_log_probs
        return Drift(
            questions=len(self.general),
            known=len(known),
            kept=len(known & answered),
            unchanged=sum(one == other for one, other in zip(base.replies, exported.replies, strict=True)),
            divergence=float((np.exp(base.first_log_probs) * gaps).sum(axis=-1).mean()),
        )

    def _answered(self, probed: Probed) -> set[int]:
        """Only the start of each reply is written, so it need not have stopped."""
        pairs = enumerate(zip(self.general, probed.replies, strict=True))
        return {index for index, (case, reply) in pairs if fault(case, reply, "stop") is None}
