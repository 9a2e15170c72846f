"""What the user said before, and which of it a correction is likely to be about."""

from dataclasses import dataclass
from itertools import pairwise

from afterturn.pipeline.language import verbs
from afterturn.pipeline.language.clauses import Clause
from afterturn.pipeline.language.lexicon import FIRST_PERSON, ROLES, content, keys
from afterturn.pipeline.language.subjects import subject_of
from afterturn.pipeline.language.topics import is_same_topic, question_topic
from afterturn.schemas.lessons import Draft


@dataclass(frozen=True)
class Told:
    """Something the user said before, and the number of its lesson if that is known."""

    clause: Clause | None
    draft: Draft
    lesson: int | None = None
    # What it was said in the place of.
    replaced: "Told | None" = None


@dataclass(frozen=True)
class Context:
    """`earlier` has the newest first. `question` and `just_told` describe the user's previous message."""

    earlier: list[Told]
    question: str | None
    just_told: int

    @property
    def at_issue(self) -> list[Told]:
        asked = [each for each in self.earlier if self.question and _answers(each, self.question)]
        served = [each for each in self.earlier[:1] if each.lesson]
        latest = [each for each in self.earlier if not each.lesson][: self.just_told]
        return asked or (latest or served if not self.question else latest)


def _answers(told: Told, question: str) -> bool:
    """The gate also opens for near misses, so a lesson has to be about what was asked."""
    if told.draft.question == question or is_same_topic(question_topic(question), told.draft.topic):
        return True
    asked = {word for word in content(question.split()) if not verbs.is_auxiliary(word)}
    if told.clause is None:
        known = content((told.draft.question or "").split())
        names = content(word for word in question.split()[1:] if word.istitle())
        return bool(told.lesson) and names <= known and 2 * len(asked & known) >= len(asked)
    about, said = content(told.clause.subject), content(told.clause.words)
    shared = _stems(asked) & _stems(said)
    if (asked & ROLES) - said:
        return False
    if not about:
        mine = FIRST_PERSON.intersection(keys(question.split()))
        return bool(mine and (told.lesson or shared))
    # "My door code" is not "my locker code".
    for before, word in pairwise(keys(question.split())):
        if word == subject_of(told.clause.subject).head and content([before]) - said and about - asked:
            return False
    if not {"my", "our", "the"}.intersection(keys(question.split())) and "i" in keys(question.split()):
        return bool(told.lesson or shared)
    # "Which port does staging use?" names only a part of "the staging database".
    return bool(asked & about) and bool(told.lesson or len(shared) > 1 or len(asked - about) < 2)


def _stems(words: set[str]) -> set[str]:
    return {verbs.analyse(word)[0][:5] for word in words}
