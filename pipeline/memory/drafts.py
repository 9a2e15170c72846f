"""From what a user teaches on purpose to the drafts that are recorded."""

from collections.abc import Sequence

from afterturn.pipeline import language
from afterturn.pipeline.memory.feedback import feedback_draft
from afterturn.schemas.api import LessonBody, TaughtBody
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lessons import Draft, Feedback


def drafts_of(lessons: Sequence[LessonBody], max_characters: int) -> list[Draft]:
    for index, lesson in enumerate(lessons):
        texts = [
            lesson.question,
            lesson.answer,
            lesson.statement,
            *(turn.content for turn in lesson.messages or []),
        ]
        if (size := sum(len(text or "") for text in texts)) > max_characters:
            raise InvalidInput(
                f"lesson {index + 1} has {size} characters and the limit is {max_characters}: "
                "split it, or raise limits.lesson_characters"
            )
    return [draft for lesson in lessons for draft in _feedback(lesson, max_characters) or _drafts(lesson)]


def _feedback(lesson: LessonBody, max_characters: int) -> list[Draft]:
    if not isinstance(lesson, TaughtBody) or lesson.feedback is None:
        return []
    given = Feedback.model_validate(dict(lesson.feedback))
    return [feedback_draft(lesson.messages or [], given, max_characters, live=False)]


def _drafts(lesson: LessonBody) -> list[Draft]:
    if lesson.statement is not None:
        return language.drafts_from_statement(lesson.statement)
    question, answer, turns = lesson.question, lesson.answer, lesson.messages or []
    if [turn.role for turn in turns] == ["user", "assistant"]:
        question, answer = (turn.content.strip() for turn in turns)
    if question is not None:
        return [
            Draft(form="question", question=question, answer=answer, topic=language.question_topic(question))
        ]
    asked = " / ".join(turn.content for turn in turns if turn.role == "user")
    return [Draft(form="dialogue", messages=turns, topic=language.question_topic(asked))]
