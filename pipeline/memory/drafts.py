"""From what a user teaches on purpose to the drafts that are recorded."""

from collections.abc import Sequence
from datetime import datetime

from afterturn.pipeline.memory.feedback import feedback_draft
from afterturn.pipeline.text.dates import anchored
from afterturn.pipeline.text.sentences import split_sentences
from afterturn.pipeline.text.words import question_topic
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
    said_now = len(lessons) == 1  # nothing says on which day a file's "tomorrow" was written
    return [draft for each in lessons for draft in _feedback(each, max_characters) or _drafts(each, said_now)]


def _feedback(lesson: LessonBody, max_characters: int) -> list[Draft]:
    if not isinstance(lesson, TaughtBody) or lesson.feedback is None:
        return []
    given = Feedback.model_validate(dict(lesson.feedback))
    return [feedback_draft(lesson.messages or [], given, max_characters, live=False)]


def _drafts(lesson: LessonBody, said_now: bool) -> list[Draft]:
    if lesson.statement is not None:
        return _statements(lesson.statement, said_now)
    question, answer, turns = lesson.question, lesson.answer, lesson.messages or []
    if [turn.role for turn in turns] == ["user", "assistant"]:
        question, answer = (turn.content.strip() for turn in turns)
    if question is not None:
        return [Draft(form="question", question=question, answer=answer, topic=question_topic(question))]
    asked = " / ".join(turn.content for turn in turns if turn.role == "user")
    return [Draft(form="dialogue", messages=turns, topic=question_topic(asked))]


def _statements(text: str, said_now: bool) -> list[Draft]:
    """A lesson for each sentence. A text of several lines is a passage, and stays whole."""
    if "\n" in text:
        return [Draft(form="statement", statement=text)]
    sentences = split_sentences(text)
    return [
        Draft(
            form="statement",
            statement=anchored(sentence, datetime.now()) if said_now else sentence,
            said=sentence,
            context=sentences[max(index - 1, 0) : index],
        )
        for index, sentence in enumerate(sentences)
    ]
