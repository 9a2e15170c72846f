"""From a comment on a reply to the reply that was wanted.

The candidates are the job's labels or, in other jobs, the teacher's rewrites. The one that the comment
makes likeliest, relative to the model without it, is taken. That asks no small model to obey, only to lean.
"""

import re
from collections.abc import Sequence

from afterturn.pipeline.training.attempt import Attempt
from afterturn.pipeline.training.habits.rows import are_labels, example, feedback_of
from afterturn.pipeline.training.habits.teacher import losses, told
from afterturn.schemas.habits import system_of
from afterturn.schemas.lessons import ChatTurn, Lesson, Turn
from afterturn.schemas.messages.serving import Sampling, Write

_MOST_LABELS = 32
_SPARE_TOKENS, _MOST_TOKENS = 24, 256
# In nats a token: how much more the comment must favour a reply than the one that it was about.
_LEAST_GAIN = 0.05
# Model-written: a reply, a comment on it, and the reply again.
_REWRITES = (
    ("hey, we're shut till monday lol", "too casual", "We are closed until Monday."),
    (
        "Tea has caffeine. How much depends on the leaf, and on how long it steeps.",
        "shorter",
        "Tea has caffeine.",
    ),
    ("Send it to Mark.", "no, it goes to Priya", "Send it to Priya."),
)


async def revision(base: Attempt, lesson: Lesson, earlier: Sequence[Lesson]) -> ChatTurn | None:
    """`base` is untrained. None if the comment favours nothing over the reply itself."""
    feedback, prompt = feedback_of(lesson), lesson.messages or []
    reply, comment = feedback.reply, feedback.comment or ""
    assert reply is not None
    known = _labels(earlier)
    if named := named_label(comment, reply, known, prompt):
        return named
    others = known[-_MOST_LABELS:] or await _written(base, prompt, reply, comment)
    candidates = [reply, *(each for each in others if not each.says_the_same_as(reply))]
    rows = [example(lesson, each, feedback.complete or each is not reply) for each in candidates]
    plain, heeding = await losses(base, rows), await losses(base, rows, _as_instruction(comment))
    gains = [before - after for before, after in zip(plain, heeding, strict=True)]
    best = max(range(len(gains)), key=gains.__getitem__)
    # Among labels, a gain alone would favour the least likely.
    likeliest = not known or best == min(range(1, len(rows)), key=heeding.__getitem__, default=0)
    return candidates[best] if likeliest and gains[best] > gains[0] + _LEAST_GAIN else None


def named_label(
    comment: str, reply: ChatTurn, known: Sequence[ChatTurn], prompt: Sequence[Turn]
) -> ChatTurn | None:
    """The one other label that the comment names. A system prompt's list counts if the reply is on it."""
    system = "\n".join(turn.content for turn in system_of(prompt))
    listed = [each.strip(" .-*\"'`") for each in re.split(r"[,:;|\n]|\bor\b", system)]
    if not known and _words(reply.content) not in map(_words, listed):
        return None
    labels = {_words(each): ChatTurn(role="assistant", content=each) for each in listed}
    labels |= {_words(each.content): each for each in known}
    named = [words for words in labels if words.strip() and words in _words(comment)]
    named = [words for words in named if words != _words(reply.content)]
    whole = [words for words in named if not any(words in other for other in named if other != words)]
    return labels[whole[0]] if len(whole) == 1 else None


def _words(text: str) -> str:
    return " ".join(["", *re.findall(r"[^\W_]+", text.casefold()), ""])


def _labels(earlier: Sequence[Lesson]) -> list[ChatTurn]:
    wanted = [(each, reply) for each in earlier if (reply := feedback_of(each).wanted)]
    if not are_labels([example(*pair) for pair in wanted]):
        return []
    return [*{reply.in_words(): reply for _, reply in wanted}.values()]


async def _written(base: Attempt, prompt: Sequence[Turn], reply: ChatTurn, comment: str) -> list[ChatTurn]:
    rewriting = [Turn(role="system", content="Rewrite each text as its feedback asks.")]
    for before, said, after in (*_REWRITES, (reply.content, comment, "")):
        rewriting.append(Turn(role="user", content=f"Text: {before}\nFeedback: {said}"))
        rewriting.append(Turn(role="assistant", content=after))
    prompts = [told(prompt, _as_instruction(comment)), rewriting[:-1]]
    limit = min(len(reply.content) // 4 + _SPARE_TOKENS, _MOST_TOKENS)
    passages = await base.write(Write(prompts=prompts, sampling=Sampling(max_tokens=limit)))
    texts = dict.fromkeys(each.text.strip() for each in passages if each.ended)
    return [ChatTurn(role="assistant", content=text) for text in texts if text]


def _as_instruction(comment: str) -> str:
    return f'Your last reply to this got the feedback "{comment}". Reply so that it does not get that again.'
