"""Reading a conversation from a terminal, with line editing and a status line, or from a pipe."""

import asyncio
import contextlib
import sys
from collections.abc import Callable

from prompt_toolkit import PromptSession
from prompt_toolkit.application import run_in_terminal
from prompt_toolkit.completion import WordCompleter

from afterturn.pipeline.cli import output
from afterturn.pipeline.cli.conversation import COMMANDS, Conversation, outcome
from afterturn.pipeline.client import AfterturnError, Lesson

_REFRESH_SECONDS = 0.25


def converse(conversation: Conversation, model: str) -> None:
    interactive = sys.stdin.isatty() and sys.stdout.isatty()
    if interactive:
        output.note(f"{model}, adapter {conversation.adapter.name}. /help lists the commands; Ctrl-D leaves.")
    prompt = _editor(conversation) if interactive else _next_line
    while True:
        try:
            line = prompt("> ").strip()
        except (EOFError, KeyboardInterrupt):
            break
        if line in ("/quit", "/exit"):
            break
        known = set(conversation.learning)
        try:
            if line.startswith("/"):
                conversation.command(line, prompt)
            elif line:
                conversation.say(line)
            for number, lesson in conversation.learning.items():
                if number not in known:
                    output.note(f"… learning: {output.lesson_text(lesson)}")
            if not interactive:  # a script's next line counts on this one
                _announce(conversation.finish_learning())
        except AfterturnError as error:
            output.note(f"error: {error}", "red")
        except (EOFError, KeyboardInterrupt):
            if not interactive:
                raise
    if conversation.learning:
        output.note("Finishing what is being learned; Ctrl-C leaves it for the next start.")
        _announce(conversation.finish_learning())


def _announce(lessons: list[Lesson]) -> None:
    for lesson in lessons:
        output.note(outcome(lesson), "green" if lesson.status == "learned" else "yellow")


def _next_line(_: str) -> str:
    if not (line := sys.stdin.buffer.readline()):
        raise EOFError
    return line.decode(errors="replace").strip()


def _editor(conversation: Conversation) -> Callable[[str], str]:
    """Its history stays in memory: on disk it would outlive a purge."""

    def status_line() -> str:
        waiting = len(conversation.learning)
        return f" learning {output.count(waiting, 'lesson')}…" if waiting else " up to date"

    completer = WordCompleter(COMMANDS, sentence=True)
    session: PromptSession[str] = PromptSession(
        bottom_toolbar=status_line, completer=completer, complete_while_typing=False, reserve_space_for_menu=0
    )

    async def watch() -> None:
        while True:
            with contextlib.suppress(AfterturnError):  # the next message will say what is wrong
                if conversation.learning and (done := await asyncio.to_thread(conversation.settled)):
                    await run_in_terminal(lambda lessons=done: _announce(lessons))  # type: ignore[misc]
            await asyncio.sleep(_REFRESH_SECONDS)

    def start_watching() -> None:
        session.app.create_background_task(watch())

    def prompt(message: str) -> str:
        while True:
            try:
                return session.prompt(message, pre_run=start_watching)
            except KeyboardInterrupt:  # Ctrl-C clears what was typed, and leaves only from an empty line
                if not session.default_buffer.text:
                    raise

    return prompt
