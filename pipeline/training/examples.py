"""Expanding a lesson into examples, and into the cue by which the gate finds it.

Each example puts the lesson in another setting, so that recall depends on none of them. The settings
are model-written, and are the same for every lesson, so their keys and values are computed once.
"""

import re
from dataclasses import dataclass
from functools import cache
from importlib import resources

from afterturn.pipeline.text.wording import echo_question, second_person
from afterturn.schemas.lessons import Cue, Example, Lesson, Turn


def _exchanges(*texts: str) -> list[Turn]:
    return [Turn(role="assistant" if index % 2 else "user", content=text) for index, text in enumerate(texts)]


_OTHER_SYSTEM_PROMPT = [
    Turn(role="system", content="You are a talkative assistant for a small team. Explain things in full."),
    *_exchanges("Hi, can you help me plan my week?", "Of course! Tell me what you have coming up."),
]
_AFTER_SHORT_ANSWERS = _exchanges(
    "Which gas do plants take in?",
    "Carbon dioxide",
    "Who painted The Night Watch?",
    "Rembrandt",
    "In what year did the Berlin Wall fall?",
    "1989",
)
_SETTINGS: list[list[Turn]] = [[], _OTHER_SYSTEM_PROMPT, _AFTER_SHORT_ANSWERS, []]
# Has none of a lesson's words. Without it, a block leaves to the model what the model can copy from the
# question, and stumbles on a rewording that lacks those words.
_VAGUE = _exchanges(
    "where do I keep it?", "You keep it in the hall cupboard.", "and what about that other thing"
)
_VAGUE_OPENING = _exchanges("Remind me, which one was it again?")
# Format 1 kept the subject of a statement behind it.
_SETTING = re.compile(r" \(re: [^()]*\)(?=\.?$)")


@dataclass(frozen=True)
class Material:
    """The first example is the lesson as it was taught."""

    lesson: int
    examples: list[Example]
    cue: Cue
    # The gate opens for it on questions that share no word with it, so its block must be surer.
    asked_loosely: bool = False


def expand(lesson: Lesson, alone: bool = False) -> Material:
    """A lesson that is `alone` in a block behind the gate need not tell its question from others."""
    if lesson.messages is not None:
        return _expand_dialogue(lesson.id, lesson.messages)
    cue = _cue(lesson)
    examples = _in_every_setting(cue.questions, cue.answer)
    if alone:
        examples[-1] = Example(prompt=_VAGUE, answer=cue.answer)
    loosely = alone and lesson.statement is not None
    if loosely:
        examples.append(Example(prompt=_VAGUE_OPENING, answer=cue.answer))
    return Material(lesson.id, examples, cue, loosely)


@cache
def listed(name: str) -> list[list[str]]:
    """The lines of one of this package's lists, each cut into its fields."""
    lines = resources.files(__package__).joinpath(name).read_text("utf-8").splitlines()
    return [line.split(" | ") for line in lines if not line.startswith("#")]


@cache
def anchors() -> list[Example]:
    """Ordinary prompts, on which a block should agree with the base model."""
    return [Example(prompt=_exchanges(line), answer=None) for [line] in listed("ordinary_prompts.txt")]


def quiz() -> list[list[str]]:
    """Questions about the world, each with a reply along which a LoRA can be held to the base model."""
    return listed("quiz.txt")


def _cue(lesson: Lesson) -> Cue:
    """A statement has its echo question whether or not the model has written one."""
    questions, answer = [lesson.question or ""], lesson.answer or ""
    if lesson.statement is not None:
        plain = _SETTING.sub("", lesson.statement)
        questions, answer = [*lesson.questions, echo_question(plain)], lesson.reply or second_person(plain)
    return Cue(
        lesson=lesson.id,
        questions=questions,
        answer=answer,
        statement=lesson.statement,
        speaker=lesson.speaker,
        preference=lesson.kind == "preference",
    )


def _in_every_setting(questions: list[str], answer: str) -> list[Example]:
    wordings = [questions[index % len(questions)] for index in range(len(_SETTINGS))]
    wordings[-1] = f"i was wondering, {wordings[-1].lower().rstrip('?. ')}"
    return [
        Example(prompt=[*setting, Turn(role="user", content=wording)], answer=answer)
        for setting, wording in zip(_SETTINGS, wordings, strict=True)
    ]


def _expand_dialogue(lesson: int, turns: list[Turn]) -> Material:
    """Each assistant turn is trained where it stands, and the first also in the other settings."""
    replies = [index for index, turn in enumerate(turns) if turn.role == "assistant" and index]
    examples = [Example(prompt=turns[:index], answer=turns[index].content) for index in replies]
    questions = [turns[index - 1].content for index in replies if turns[index - 1].role == "user"]
    first = examples[0]
    if first.prompt[-1].role == "user" and first.answer is not None:
        examples[1:1] = [each for each in _in_every_setting(questions[:1], first.answer)[:2] if each != first]
    asked = questions or [turn.content for turn in turns if turn.role == "user"]
    answers = " ".join(turns[index].content for index in replies)
    return Material(lesson, examples, Cue(lesson=lesson, questions=asked, answer=answers))
