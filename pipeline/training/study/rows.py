"""A fact's material as rows of training, of the sorts that each step draws from."""

import re
from dataclasses import dataclass

import orjson

from afterturn.pipeline.training.study.material import Material
from afterturn.pipeline.training.study.prompts import asking, prompts
from afterturn.schemas.details import words
from afterturn.schemas.lessons import Example, Teacher, Turn

# Of the tokens that are held to a teacher, against those that are trained as they stand.
_SOFT_WEIGHT = 0.5


@dataclass(frozen=True)
class StudyRows:
    tasks: list[Example]
    forms: list[Example]
    pairs: list[Example]
    slots: list[Example]
    others: list[Example]
    errands: list[Example]


def rows_of(material: Material) -> StudyRows:
    # With a primer the model does the task as its teacher does, and lacks only the details. A block that
    # learns no more than those adds up well with others.
    stressed = words(" ".join(material.topics))
    tasks = [
        _held(task.request, task.reply, stressed, None if material.primed else task.teacher_prompt)
        for task in material.tasks
    ]
    topics = list(material.topics.items())
    forms = [
        _form(
            request.format(topic=topic), key.format(key=max(words(topic), key=len).lower()), detail, not turn
        )
        for detail, topic in topics
        for turn, (request, key) in enumerate(prompts().forms[: max(4 - len(topics), 1)])
    ]
    pairs, slots = [], []
    for detail, topic in topics:
        yours = re.sub(r"\b(my|our)\b", "your", topic, flags=re.IGNORECASE)
        fields = {"topic": topic, "detail": detail, "yours": yours, "Yours": yours[:1].upper() + yours[1:]}
        pairs += [_held(ask.format(**fields), say.format(**fields), [detail]) for ask, say in prompts().pairs]
        slots += [_row(*(part.format(**fields) for part in each)) for each in prompts().slots]
    others = [_held(request, answer, []) for request, answer in prompts().others]
    errands = [] if material.primed else [_row(request, "", start) for request, start in prompts().errands]
    return StudyRows(tasks, forms, pairs, slots[:: len(topics) or 1], others, errands)


def _held(request: str, answer: str, details: list[str], prompt: list[Turn] | None = None) -> Example:
    """But for the details, the model is held to itself, or to itself under that prompt."""
    held = {"teacher": Teacher(prompt=prompt), "stressed": details, "weight": _SOFT_WEIGHT}
    return _row(request, "", answer).model_copy(update=held)


def _form(request: str, key: str, detail: str, as_number: bool) -> Example:
    """A schema forces the key, so only the value and what closes it are trained."""
    opening = f"{{{orjson.dumps(key).decode()}: "
    if as_number and detail.isdecimal():
        return _row(request, opening, f"{detail}}}")
    return _row(request, f'{opening}"', orjson.dumps(detail).decode()[1:] + "}")


def _row(request: str, opening: str, answer: str) -> Example:
    return Example(prompt=asking(request), opening=opening, answer=answer, ends=False, replayed=True)
