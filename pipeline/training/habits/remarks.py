"""From a comment on a reply to the reply that was wanted.

The teacher writes some replies, and the job's known labels stand beside them. The one that the comment
makes likeliest, relative to the model without it, is taken. That asks no small model to obey, only to lean.
"""

from collections.abc import Sequence

from afterturn.pipeline.training.attempt import Attempt
from afterturn.pipeline.training.habits.rows import are_labels, example, feedback_of
from afterturn.pipeline.training.habits.teacher import losses, told
from afterturn.schemas.lessons import ChatTurn, Lesson, Turn
from afterturn.schemas.messages.serving import Sampling, Write

_MOST_LABELS = 32
_SPARE_TOKENS, _MOST_TOKENS = 48, 256
# In nats a token: how much more the comment must favour a reply than the one that it was about.
_LEAST_GAIN = 0.1


async def revision(base: Attempt, lesson: Lesson, earlier: Sequence[Lesson]) -> ChatTurn | None:
    """`base` is untrained. None if the comment favours nothing over the reply itself."""
    feedback, prompt = feedback_of(lesson), lesson.messages or []
    reply, comment = feedback.reply, feedback.comment or ""
    assert reply is not None
    candidates = _labels(earlier) or await _written(base, prompt, reply, comment)
    candidates = [reply, *(each for each in candidates if not each.says_the_same_as(reply))]
    rows = [example(lesson, each, feedback.complete or each is not reply) for each in candidates]
    plain, heeding = await losses(base, rows), await losses(base, rows, _as_instruction(comment))
    gains = [before - after for before, after in zip(plain, heeding, strict=True)]
    best = max(range(len(gains)), key=gains.__getitem__)
    return candidates[best] if gains[best] > gains[0] + _LEAST_GAIN else None


def _labels(earlier: Sequence[Lesson]) -> list[ChatTurn]:
    wanted = [(each, reply) for each in earlier if (reply := feedback_of(each).wanted)]
    if not are_labels([example(*pair) for pair in wanted]):
        return []
    return [*{reply.model_dump_json(): reply for _, reply in wanted}.values()][-_MOST_LABELS:]


async def _written(base: Attempt, prompt: Sequence[Turn], reply: ChatTurn, comment: str) -> list[ChatTurn]:
    again = Turn(role="user", content=f"{comment}\n\nWrite your reply again, and nothing else.")
    prompts = [told(prompt, _as_instruction(comment)), [*prompt, reply, again]]
    limit = min(len(reply.content) // 4 + _SPARE_TOKENS, _MOST_TOKENS)
    passages = await base.write(Write(prompts=prompts, sampling=Sampling(max_tokens=limit)))
    texts = dict.fromkeys(each.text.strip() for each in passages if each.ended)
    return [ChatTurn(role="assistant", content=text) for text in texts if text]


def _as_instruction(comment: str) -> str:
    return f'Your last reply to this got the feedback "{comment}". Reply so that it does not get that again.'
