"""How a job is trained. That depends on whether its replies are labels, or free replies in some manner."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from afterturn.pipeline.training.habits.form import FEWEST_REPLIES, Form
from afterturn.pipeline.training.habits.ordinary import (
    about_the_world,
    beside_a_manner,
    beside_labels,
    in_form,
)
from afterturn.pipeline.training.habits.rows import are_labels, feedback_of
from afterturn.schemas.habits import system_of
from afterturn.schemas.lessons import Example, Lesson, Teacher, Turn
from afterturn.schemas.recall import asked

# The teacher is shown newer replies only once in so many lessons, since its rows must then be run again.
# For ratings that costs only its prompt, so it can be done more often.
_RENEWED_EVERY, _LIKED_RENEWED_EVERY = 32, 8
_MOST_SHOWN_CHARACTERS = 2000
# The KL term's share in a sampled reply that was judged good, whose odd words would else be learned too.
_KL_SHARE = 0.3


@dataclass(frozen=True)
class Recipe:
    """The defaults are for free replies, whose rows are long and go through many layers."""

    ordinary: list[Example]
    labels: bool = False
    # Questions about the world, which are held too where the habit could cost knowledge.
    quiz: Sequence[Example] = ()
    quiz_a_step: int = 0
    # Exchanges that were judged good.
    liked: Sequence[Turn] = ()
    ordinary_a_step: int = 3
    most_replayed: int | None = 2
    # Rows of each group that the guard scores.
    guarded: int = 2
    better_weight: float = 1.0
    lr_scale: float = 0.5
    # From step to step of one update, so that the version served is a settled one.
    lr_decay: float = 0.7
    # A rating's gradient is noisy.
    rated_lr_scale: float = 0.15

    def row(self, row: Example, rated: bool, raised: bool) -> Example:
        if row.weight > 0 and not raised:  # a stock reply leads back to the base model
            return row.model_copy(update={"teacher": Teacher()})
        if not rated:
            return row.weighted(self.better_weight)
        if self.labels or row.weight < 0:
            return row
        return row.model_copy(update={"teacher": Teacher(share=_KL_SHARE)})

    def held(self, chance: random.Random) -> list[Example]:
        """The ordinary rows of one step."""
        return [
            *chance.sample(self.ordinary, self.ordinary_a_step),
            *chance.sample(self.quiz, self.quiz_a_step),
        ]

    def hindsight(self, rated: Example) -> list[Example]:
        """Along a judged reply, what the model would say with liked replies in its prompt.

        A rating is one number for a whole reply. This has a target for every token, even of a bad one.
        """
        if not self.liked or rated.tools or rated.calls or any(each.role == "tool" for each in rated.prompt):
            return []
        system = system_of(rated.prompt)
        turns = [Turn(role=each.role, content=each.content) for each in rated.prompt[len(system) :]]
        teacher = Teacher(prompt=[*system, *self.liked, *turns])
        return [rated.model_copy(update={"teacher": teacher, "weight": 1.0})]


def recipe_for(lessons: Sequence[Lesson], good: Mapping[int, Example]) -> Recipe:
    """`lessons` are some of one job's, oldest first, and `good` the rows of theirs that are raised."""
    system = system_of(lessons[-1].messages or [])
    if are_labels([*good.values()]):
        return Recipe(
            beside_labels(system),
            labels=True,
            ordinary_a_step=1,
            quiz=about_the_world(system),
            quiz_a_step=1,
            most_replayed=None,
            guarded=4,
            lr_scale=1.0,
            lr_decay=1.0,
            rated_lr_scale=0.5,
        )
    texts = {each.id: reply.content for each in lessons if (reply := _wanted_text(each))}
    shown = _shown(lessons, texts, _RENEWED_EVERY)
    if not shown and feedback_of(lessons[-1]).wanted:
        return Recipe(beside_a_manner(system))
    if not shown:
        whole = {at: row.answer for at, row in good.items() if row.answer and row.ends and not row.calls}
        return Recipe(
            beside_a_manner(system),
            ordinary_a_step=1,
            quiz=about_the_world(system),
            quiz_a_step=2,
            # More would put the names in a few liked replies into every other.
            most_replayed=1,
            rated_lr_scale=0.2,
            liked=_shown(lessons, whole, _LIKED_RENEWED_EVERY),
        )
    replaced = [reply.content for each in lessons if each.id in texts and (reply := feedback_of(each).reply)]
    # The teacher carries the manner, so the replies themselves need not be pressed.
    return Recipe(in_form(system, Form.of([*texts.values()], replaced), shown), better_weight=0.25)


def _wanted_text(lesson: Lesson) -> Turn | None:
    wanted = feedback_of(lesson).wanted
    return None if wanted is None or wanted.tool_calls else wanted


def _shown(lessons: Sequence[Lesson], texts: dict[int, str], renewed_every: int) -> list[Turn]:
    """A few of these replies as a conversation, or none if there are too few short ones."""
    pairs = {each.id: (asked(each.messages or []), texts[each.id]) for each in lessons if each.id in texts}
    ids = [at for at, pair in pairs.items() if FEWEST_REPLIES * sum(map(len, pair)) <= _MOST_SHOWN_CHARACTERS]
    if len(ids) < FEWEST_REPLIES:
        return []
    settled = sum(each <= ids[-1] - ids[-1] % renewed_every for each in ids)
    chosen = ids[: max(settled, FEWEST_REPLIES)][-FEWEST_REPLIES:]
    return [
        turn
        for question, reply in map(pairs.__getitem__, chosen)
        for turn in (Turn(role="user", content=question), Turn(role="assistant", content=reply))
    ]
