"""From feedback to rows of training."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, pstdev

from afterturn.schemas.habits import system_of
from afterturn.schemas.lessons import ChatTurn, Example, Feedback, Lesson

# How many of a job's newest ratings and rewards make its baseline.
BASELINE = 32
_REPEATED_SHARE, _LABEL_WORDS = 0.25, 3

# Its text, and the tools that it calls.
_Reply = tuple[str | None, ...]


def feedback_of(lesson: Lesson) -> Feedback:
    assert lesson.feedback is not None
    return lesson.feedback


@dataclass(frozen=True)
class Baseline:
    mean: float
    spread: float

    @classmethod
    def of(cls, lessons: Sequence[Lesson]) -> "Baseline":
        """A zero is counted with them, so that the first rating has something to differ from."""
        scores = [score for each in lessons if (score := feedback_of(each).score) is not None]
        scores = [0.0, *scores[-BASELINE:]]
        return cls(fmean(scores), pstdev(scores))

    def advantage(self, score: float) -> float:
        """Clipped, so that a reward's scale does not matter, and one outlier cannot take over."""
        return max(-1.0, min(1.0, (score - self.mean) / self.spread)) if self.spread else 0.0


def row_of(lesson: Lesson, baseline: Baseline) -> Example | None:
    """The reply that was wanted or, failing that, the model's own, weighted by how it was judged."""
    feedback = feedback_of(lesson)
    if wanted := feedback.wanted:
        return example(lesson, wanted)
    advantage = 0.0 if feedback.score is None else baseline.advantage(feedback.score)
    if not advantage or feedback.reply is None:
        return None
    # The end of a bad reply is not lowered, or the model would learn never to stop.
    ends = feedback.complete and advantage > 0
    said = feedback.reply.content or feedback.reply.tool_calls
    return example(lesson, feedback.reply, ends or not said).weighted(advantage)


def rows_by_lesson(lessons: Sequence[Lesson]) -> dict[int, Example]:
    """Of one job's lessons, oldest first."""
    baseline = Baseline.of(lessons)
    return {each.id: row for each in lessons if (row := row_of(each, baseline))}


def example(lesson: Lesson, reply: ChatTurn, ends: bool = True) -> Example:
    return Example(
        prompt=lesson.messages or [],
        answer=reply.content,
        calls=reply.tool_calls,
        tools=feedback_of(lesson).tools,
        ends=ends,
        replayed=True,
    )


def raised(lessons: Sequence[Lesson], rows: Mapping[int, Example]) -> dict[int, Example]:
    """The rows of these lessons that are trained towards.

    Outside a job of labels, a reply that is judged good for different prompts is a stock one, such as "No
    idea". It is the easiest way to please, and if it were raised it would soon be the only reply.
    """
    good = {at: row for at, row in rows.items() if row.weight > 0}
    counts = _prompts_by_reply(good.values())
    commonest = max(counts, key=counts.__getitem__, default=None)
    others = [row for row in good.values() if _reply(row) != commonest]
    if _repeat(others) or all(map(_is_name, good.values())):
        return good
    wanted = {_reply(good[each.id]) for each in lessons if each.id in good and feedback_of(each).wanted}
    return {
        at: row for at, row in good.items() if row.calls or counts[_reply(row)] == 1 or _reply(row) in wanted
    }


def are_labels(rows: Sequence[Example]) -> bool:
    """Whether different prompts get the same few replies or, before that can show, replies are mere names."""
    return _repeat(rows) or (bool(rows) and all(map(_is_name, rows)))


def _repeat(rows: Sequence[Example]) -> bool:
    counts = _prompts_by_reply(rows).values()
    return sum(count for count in counts if count > 1) > _REPEATED_SHARE * sum(counts)


def _prompts_by_reply(rows: Iterable[Example]) -> Counter[_Reply]:
    return Counter(reply for _, reply in dict.fromkeys((row.prompt[-1].content, _reply(row)) for row in rows))


def _reply(row: Example) -> _Reply:
    return (row.answer, *(call.name for call in row.calls))


def _is_name(row: Example) -> bool:
    text = (row.answer or "").strip()
    if not (text and row.ends) or row.calls:
        return False
    # A reply that is most of the system prompt only echoes it.
    listed = any(text in turn.content and 2 * len(text) < len(turn.content) for turn in system_of(row.prompt))
    return listed or (text.isascii() and len(text.split()) <= _LABEL_WORDS and text[-1].isalnum())
