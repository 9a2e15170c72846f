"""The `afterturn` command. Heavy modules are imported inside the commands, so that `--help` is quick."""

import io
import os
import signal
import sys
from collections.abc import Callable

import typer

from afterturn.pipeline.cli import (
    adapters,
    backups,
    chat,
    doctor,
    evaluate,
    export,
    lessons,
    serve,
    status,
    study,
    teach,
    train,
)

app = typer.Typer(
    help="A local language model that learns from each turn of a conversation.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
COMMANDS: dict[str, Callable[..., None]] = {
    "chat": chat.chat,
    "ask": chat.ask,
    "teach": teach.teach,
    "study": study.study,
    "train": train.train,
    "eval": evaluate.evaluate,
    "lessons": lessons.lessons,
    "edit": lessons.edit,
    "forget": lessons.forget,
    "versions": lessons.versions,
    "rollback": lessons.rollback,
    "undo": lessons.undo,
    "reset": lessons.reset,
    "adapters": adapters.adapters,
    "backup": backups.backup,
    "restore": backups.restore,
    "export": export.export,
    "import": export.import_,
    "serve": serve.serve,
    "status": status.status,
    "doctor": doctor.doctor,
}
for name, command in COMMANDS.items():
    app.command(name)(command)


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # users' text must print in any locale
        sys.stdout.reconfigure(encoding="utf-8" if sys.stdout.encoding == "ascii" else None, errors="replace")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="afterturn")
    except Exception as error:
        from afterturn.pipeline.cli import output
        from afterturn.schemas.errors import AfterturnError

        if not isinstance(error, AfterturnError):
            raise
        output.note(f"error: {error}", "red")
        sys.exit(1)
