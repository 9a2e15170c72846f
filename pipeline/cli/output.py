"""Printing. Users' and the model's text is never interpreted, by rich or by the terminal."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

    from afterturn.schemas.lessons import Draft

# Control characters but tab and newline, and those that reorder the text around them.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_PIPED_WIDTH = 10_000


def safe(text: object) -> str:
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(text).replace("\r\n", "\n"))


def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _PIPED_WIDTH
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)


def say(text: str, style: str | None = None) -> None:
    console().print(safe(text), style=style, soft_wrap=True)


def note(text: str, style: str = "dim") -> None:
    """To standard error, so that a command's result can be piped."""
    console(stderr=True).print(safe(text), style=style, soft_wrap=True)


def print_json(value: Any) -> None:
    import orjson

    text = orjson.dumps(
        value, default=lambda record: record.model_dump(), option=orjson.OPT_INDENT_2
    ).decode()
    print(_CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> "Table":
    from rich.table import Table
    from rich.text import Text

    made = Table(box=None, pad_edge=False)
    for title in header:
        made.add_column(title, overflow="fold")
    for row in rows:
        made.add_row(*(Text("" if cell is None else safe(cell)) for cell in row))
    return made


def lesson_text(lesson: "Draft") -> str:
    if lesson.feedback and lesson.messages:
        return f"{lesson.messages[-1].content} → {lesson.feedback.in_words()}"
    if lesson.question is not None:
        return f"{lesson.question} → {lesson.answer}"
    if lesson.messages is not None:
        return " / ".join(f"{turn.role}: {turn.content}" for turn in lesson.messages)
    return lesson.statement or "(erased)"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


@contextmanager
def stages() -> Iterator[Callable[[str], None]]:
    """Shows each stage of a start: on one line with a spinner in a terminal, and a line each elsewhere."""
    from rich.text import Text

    if not sys.stderr.isatty():
        yield lambda stage: note(f"{stage}…")
        return
    status = console(stderr=True).status("")

    def show(stage: str) -> None:
        if stage.startswith("Finding"):  # a download draws its own bars
            note(f"{stage}…")
        else:
            status.update(Text(safe(f"{stage}…")))
            status.start()

    try:
        yield show
    finally:
        status.stop()
