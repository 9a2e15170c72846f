"""How a job is trained. That depends on whether its replies are labels, or free replies in some manner."""

from collections.abc import Sequence
from dataclasses import dataclass

from afterturn.pipeline.training.habits.form import FEWEST_REPLIES, Form
from afterturn.pipeline.training.habits.ordinary import beside_a_manner, beside_labels, in_form
from afterturn.pipeline.training.habits.rows import are_labels, feedback_of
from afterturn.schemas.habits import system_of
from afterturn.schemas.lessons import Example, Lesson, Teacher, Turn
from afterturn.schemas.recall import asked

# The teacher is shown newer replies only once in so many lessons, since its rows must then be run again.
_RENEWED_EVERY = 32
_MOST_SHOWN_CHARACTERS = 2000
# The KL term's share in a sampled reply that was judged good, whose odd words would else be learned too.
_KL_SHARE = 0.3


@dataclass(frozen=True)
class Recipe:
    """The defaults are for free replies, whose rows are long and go through many layers."""

    ordinary: list[Example]
    labels: bool = False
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

    def row(self, row: Example, rated: bool) -> Example:
        if not rated:
            return row.weighted(self.better_weight)
        if self.labels or row.weight < 0:
            return row
        return row.model_copy(update={"teacher": Teacher(share=_KL_SHARE)})


def recipe_for(lessons: Sequence[Lesson], good: Sequence[Example]) -> Recipe:
    """`lessons` are some of one job's, oldest first, and `good` the rows of theirs that are raised."""
    system = system_of(lessons[-1].messages or [])
    if are_labels(good):
        return Recipe(
            beside_labels(system),
            labels=True,
            ordinary_a_step=2,
            most_replayed=None,
            guarded=4,
            lr_scale=1.0,
            lr_decay=1.0,
            rated_lr_scale=0.5,
        )
    texts = {each.id: reply.content for each in lessons if (reply := _wanted_text(each))}
    shown = _shown([each for each in lessons if each.id in texts], texts)
    if not shown:
        return Recipe(beside_a_manner(system))
    replaced = [reply.content for each in lessons if each.id in texts and (reply := feedback_of(each).reply)]
    # The teacher carries the manner, so the replies themselves need not be pressed.
    return Recipe(in_form(system, Form.of([*texts.values()], replaced), shown), better_weight=0.25)


def _wanted_text(lesson: Lesson) -> Turn | None:
    wanted = feedback_of(lesson).wanted
    return None if wanted is None or wanted.tool_calls else wanted


def _shown(lessons: Sequence[Lesson], texts: dict[int, str]) -> list[Turn]:
    """A few better replies as a conversation, or none if there are too few short ones."""
    pairs = {each.id: (asked(each.messages or []), texts[each.id]) for each in lessons}
    ids = [at for at, pair in pairs.items() if FEWEST_REPLIES * sum(map(len, pair)) <= _MOST_SHOWN_CHARACTERS]
    if len(ids) < FEWEST_REPLIES:
        return []
    settled = sum(each <= ids[-1] - ids[-1] % _RENEWED_EVERY for each in ids)
    chosen = ids[: max(settled, FEWEST_REPLIES)][-FEWEST_REPLIES:]
    return [
        turn
        for question, reply in map(pairs.__getitem__, chosen)
        for turn in (Turn(role="user", content=question), Turn(role="assistant", content=reply))
    ]
