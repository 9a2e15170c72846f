"""The ordinary prompts in every step, which keep a habit from changing more than it should."""

from collections.abc import Sequence

from afterturn.pipeline.text.languages import language_of
from afterturn.pipeline.training.examples import listed, quiz
from afterturn.pipeline.training.habits.form import Form
from afterturn.schemas.lessons import Example, Teacher, Turn
from afterturn.schemas.messages.serving import Passage

# Words at the start of an ordinary reply. They decide whether it is a label or an answer.
_OPENING_WORDS = 2
_TEACHER_SHARE = 0.5
# Of the quiz. Each question has to be run once under each job's system prompt.
_QUIZ_EVERY = 3


def beside_labels(system: Sequence[Turn]) -> list[Example]:
    """A job of labels must leave other prompts alone, so the start of their replies is held to the base."""
    return [
        _held(system, prompt, "", " ".join(reply.split()[:_OPENING_WORDS])) for prompt, reply in _exchanges()
    ]


def beside_a_manner(system: Sequence[Turn]) -> list[Example]:
    """A manner is meant to change every reply, so the first word is given, and what follows is held."""
    split = ((prompt, *reply.split(" ", 1)) for prompt, reply in _exchanges())
    return [_held(system, prompt, first, f" {rest}") for prompt, first, rest in split]


def about_the_world(system: Sequence[Turn]) -> list[Example]:
    """Held from the first word on, since a small model knows less when it blurts an answer out."""
    return [_held(system, question, "", reply) for question, reply in quiz()[::_QUIZ_EVERY]]


def in_form(system: Sequence[Turn], form: Form, shown: Sequence[Turn] = ()) -> list[Example]:
    """Ordinary replies in a manner, taught by the model with the `shown` exchanges in its prompt."""
    # Then these replies are good examples themselves. Otherwise they only lead the teacher along.
    alike = form.one_sentence and language_of(" ".join(turn.content for turn in shown[1::2])) == "en"
    rows = []
    for prompt, plain in _exchanges():
        reply = form.put_on(Passage(text=plain, ended=form.one_sentence))
        if not reply.ended:  # so that the teacher says what follows a sentence
            reply = Passage(text=f"{reply.text}\n", ended=False)
        asked = Turn(role="user", content=prompt)
        # Examples make a small model blurt out an answer, and it knows less that way.
        if not shown or (alike and prompt.endswith("?")):
            rows.append(form.row([*system, asked], reply))
        else:
            share = _TEACHER_SHARE if alike else 1.0
            rows.append(form.row([*system, asked], reply, [*system, *shown, asked], share))
    return rows


def _held(system: Sequence[Turn], asked: str, opening: str, answer: str) -> Example:
    prompt = [*system, Turn(role="user", content=asked)]
    return Example(
        prompt=prompt, opening=opening, answer=answer, ends=False, teacher=Teacher(), replayed=True
    )


def _exchanges() -> list[list[str]]:
    return listed("habits/ordinary.txt")
