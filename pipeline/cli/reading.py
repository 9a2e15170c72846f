"""The options and the reports of the commands that read a file."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from afterturn.pipeline.cli import output

if TYPE_CHECKING:
    from afterturn.pipeline.readers import Reading

File = Annotated[
    str,
    Argument(
        metavar="FILE",
        help="JSONL, JSON, CSV, TSV, xlsx, text, Markdown, HTML, docx or PDF; - for standard input.",
    ),
]
Question = Annotated[str | None, Option(metavar="COLUMN", help="The column or key of the questions.")]
Answer = Annotated[str | None, Option(metavar="COLUMN", help="The column or key of the answers.")]
Statement = Annotated[str | None, Option(metavar="COLUMN", help="The column or key of the statements.")]
Rephrase = Annotated[str | None, Option(metavar="COLUMN", help="The column or key of other wordings.")]
Format = Annotated[
    str | None,
    Option(
        metavar="NAME", help="jsonl, json, csv, tsv, xlsx, text, qa, html, docx or pdf. Default: as found."
    ),
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Such as cp1252. Default: guessed from the bytes.")
]
Separator = Annotated[str | None, Option(metavar="CHAR", help="What separates a table's columns, or 'tab'.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet to read.")]
NoHeader = Annotated[bool, Option("--no-header", help="The table has no header: its columns are 1, 2, ...")]
SkipBad = Annotated[bool, Option("--skip-bad", help="Report the bad rows, and go on with the others.")]

_PROBLEMS_SHOWN = 50


def check(reading: "Reading", file: str, skip_bad: bool, as_json: bool, done: str) -> None:
    """Reports the notes and the bad rows, and raises unless the command may go on."""
    from afterturn.pipeline.readers.source import name_of
    from afterturn.schemas.errors import InvalidInput

    name, problems = name_of(file), reading.problems
    for note in reading.notes:
        output.note(f"{name}: {note}")
    for problem in problems[:_PROBLEMS_SHOWN]:
        output.note(f"{name}, {problem}", "yellow" if skip_bad else "red")
    if len(problems) > _PROBLEMS_SHOWN:
        output.note(f"… and {len(problems) - _PROBLEMS_SHOWN} more. --json lists them all.")
    bad = output.count(len(problems), "bad row")
    if reading.rows and (skip_bad or not problems):
        if problems:
            output.note(f"Skipped {bad}.", "yellow")
        return
    if as_json:
        output.print_json({"problems": problems, "notes": reading.notes})
    advice = "Mend the file, or pass --skip-bad" if reading.rows else "It has no good ones"
    raise InvalidInput(f"{name} has {bad}, so nothing was {done}. {advice}")
