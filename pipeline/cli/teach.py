"""`afterturn teach`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from afterturn.pipeline.cli import output, reading
from afterturn.pipeline.cli.options import AdapterName, AsJson, ConfigFile, Home, Model, Relearn, Target
from afterturn.pipeline.cli.progress import progress

if TYPE_CHECKING:
    from afterturn.pipeline.client import Adapter, Lesson
    from afterturn.pipeline.readers import Reading

DryRun = Annotated[bool, Option("--dry-run", help="Show what would be taught, and teach nothing.")]


def teach(
    file: reading.File,
    question: reading.Question = None,
    answer: reading.Answer = None,
    statement: reading.Statement = None,
    format: reading.Format = None,
    encoding: reading.Encoding = None,
    separator: reading.Separator = None,
    sheet: reading.Sheet = None,
    no_header: reading.NoHeader = False,
    skip_bad: reading.SkipBad = False,
    dry_run: DryRun = False,
    home: Home = None,
    model: Model = None,
    config: ConfigFile = None,
    adapter: AdapterName = "default",
    relearn: Relearn = False,
    as_json: AsJson = False,
) -> None:
    """Teach the lessons in a file."""
    from afterturn.pipeline.launcher.settings import home_folder, load_config
    from afterturn.pipeline.readers import Columns, read
    from afterturn.schemas.api import adapter_name
    from afterturn.schemas.errors import TooLarge

    adapter_name(adapter)
    limits = load_config(config, home_folder(home)).limits
    found = read(
        file,
        columns=Columns(question, answer, statement),
        max_characters=limits.lesson_characters,
        feedback=True,
        format=format,
        encoding=encoding,
        separator=separator,
        sheet=sheet,
        header=not no_header,
    )
    reading.check(found, file, skip_bad, as_json, "taught")
    if len(found.rows) > limits.pending_lessons:
        raise TooLarge(
            f"the file has {len(found.rows)} lessons and {limits.pending_lessons} can wait at once: "
            "split it, or raise limits.pending_lessons"
        )
    if dry_run:
        _preview(found, as_json)
    else:
        _teach(found, Target(home, model, config, relearn), adapter, as_json)


def _preview(found: "Reading", as_json: bool) -> None:
    from afterturn.schemas.lessons import Draft

    if as_json:
        lessons = [{"where": row.where, **row.lesson} for row in found.rows]
        about = {"format": found.format, "problems": found.problems, "notes": found.notes}
        output.print_json({"lessons": lessons, **about})
        return
    for row in found.rows:  # not through rich, which takes a millisecond a line
        text = output.lesson_text(Draft(form="question", **row.lesson)).replace("\n", "\n    ")
        print(output.safe(f"{row.where}: {text}"))
    output.say(
        f"Would teach {output.count(len(found.rows), 'row')}, read as {found.format}. Nothing was taught."
    )


def _teach(found: "Reading", target: Target, adapter: str, as_json: bool) -> None:
    from afterturn.pipeline.cli.attach import attached

    with attached(target) as pipeline:
        memory = pipeline.adapter(adapter)
        megabytes = pipeline.status()["config"]["limits"]["request_megabytes"]
        taught, known = teach_all(memory, [row.lesson for row in found.rows], megabytes)
        version = memory.info()["version"]
    failed = [lesson for lesson in taught if lesson.status not in ("learned", "superseded")]
    if as_json:
        about = {"already_known": known, "problems": found.problems, "notes": found.notes}
        output.print_json({"lessons": taught, "version": version, **about})
    else:
        already = f", {known} already known" if known else ""
        learned = output.count(len(taught) - len(failed) - known, "lesson")
        output.say(f"Learned {learned}{already}; version {version} is served.")
    for lesson in failed:
        why = f" ({lesson.error})" if lesson.error else ""
        output.note(f"lesson {lesson.id} {lesson.status}: {output.lesson_text(lesson)}{why}", "red")
    if failed:
        raise Exit(1)


def teach_all(
    adapter: "Adapter", lessons: list[dict[str, Any]], megabytes: int = 64
) -> tuple[list["Lesson"], int]:
    """Teaches, and shows progress. Returns the lessons, and how many of them were known before."""
    # The margin covers the body's own brackets, and either meaning of a megabyte.
    parts = list(split(lessons, megabytes * 950_000))
    if len(parts) > 1:
        output.note(f"The file is sent in {len(parts)} requests, and `undo` takes back only the last.")
    taught = {lesson.id: lesson for part in parts for lesson in adapter.teach_many(part).lessons}
    waiting = {number for number, lesson in taught.items() if lesson.status == "pending"}
    total = len(waiting)
    with progress("Learning", total) as show:
        try:
            while waiting:
                try:
                    adapter.wait(timeout=max(0.5, len(waiting) / 2000))
                    waiting.clear()
                except TimeoutError:
                    waiting &= {lesson.id for lesson in adapter.lessons("pending")}
                show(total - len(waiting))
        except KeyboardInterrupt:
            output.note(
                f"Stopped. The other {len(waiting)} are saved; teaching the file again goes on with them."
            )
            raise
    return [lesson for lesson in adapter.lessons() if lesson.id in taught], len(taught) - total


def split(lessons: list[dict[str, Any]], most_bytes: int) -> Iterator[list[dict[str, Any]]]:
    import orjson

    start = used = 0
    for index, lesson in enumerate(lessons):
        size = len(orjson.dumps(lesson)) + 1
        if used and used + size > most_bytes:
            yield lessons[start:index]
            start, used = index, 0
        used += size
    yield lessons[start:]
