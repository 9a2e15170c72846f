"""Habits in an export. No other runtime picks a block by its job, so the one LoRA reads the system prompt."""

from collections.abc import Sequence
from dataclasses import dataclass

from afterturn.pipeline.link.link import Link
from afterturn.pipeline.training.habits.ordinary import beside_a_manner
from afterturn.pipeline.training.habits.rows import are_labels, example, feedback_of, raised, rows_by_lesson
from afterturn.schemas.habits import job_of
from afterturn.schemas.lessons import Example, Lesson
from afterturn.schemas.messages.storage import ListStudied, Studied


def has_answer(lesson: Lesson) -> bool:
    """Whether there is one right reply, which an export can be held to. A rating has none."""
    return lesson.feedback is None or lesson.feedback.wanted is not None


def wanted_row(lesson: Lesson) -> Example | None:
    wanted = lesson.feedback.wanted if lesson.feedback else None
    return example(lesson, wanted) if wanted else None


@dataclass(frozen=True)
class Manners:
    """Rows that show how to reply, and need not be learned by heart."""

    rows: list[Example]
    # Takes the place of the usual anchors where a manner is meant to change the reply to any prompt.
    anchors: list[Example]
    unstudied: int

    @classmethod
    async def of(cls, link: Link, adapter: str, lessons: Sequence[Lesson]) -> "Manners":
        preferences = [each.id for each in lessons if each.kind == "preference"]
        studied = (await link.store(ListStudied(adapter=adapter, lessons=preferences), Studied)).examples
        rows = [row for examples in studied.values() for row in examples]
        everywhere = bool(rows)
        for job in {each.feedback.job for each in lessons if each.feedback}:
            own = [each for each in lessons if each.feedback and feedback_of(each).job == job]
            good = raised(own, rows_by_lesson(own))
            rows += [good[each.id].weighted(1.0) for each in own if each.id in good and not has_answer(each)]
            everywhere |= job == job_of([]) and bool(good) and not are_labels([*good.values()])
        return cls(rows, beside_a_manner([]) if everywhere else [], len(preferences) - len(studied))
