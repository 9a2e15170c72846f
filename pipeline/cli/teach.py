"""`afterturn teach`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit

from afterturn.pipeline.cli import output
from afterturn.pipeline.cli.options import AdapterName, AsJson, ConfigFile, Home, Model, Relearn, Target

if TYPE_CHECKING:
    from afterturn.pipeline.client import Adapter, Lesson


def teach(
    file: Annotated[str, Argument(help="A file of lessons.")],
    home: Home = None,
    model: Model = None,
    config: ConfigFile = None,
    adapter: AdapterName = "default",
    relearn: Relearn = False,
    as_json: AsJson = False,
) -> None:
    """Teach the lessons in a file."""
    from pathlib import Path

    import orjson

    from afterturn.pipeline.cli.attach import attached

    lessons = [orjson.loads(line) for line in Path(file).read_bytes().splitlines() if line.strip()]
    with attached(Target(home, model, config, relearn)) as pipeline:
        memory = pipeline.adapter(adapter)
        taught, known = teach_all(memory, lessons)
        version = memory.info()["version"]
    failed = [lesson for lesson in taught if lesson.status not in ("learned", "superseded")]
    if as_json:
        output.print_json({"lessons": taught, "version": version})
    else:
        already = f", {known} already known" if known else ""
        learned = output.count(len(taught) - len(failed) - known, "lesson")
        output.say(f"Learned {learned}{already}; version {version} is served.")
    for lesson in failed:
        output.note(
            f"lesson {lesson.id} {lesson.status}: {output.lesson_text(lesson)} ({lesson.error})", "red"
        )
    if failed:
        raise Exit(1)


def teach_all(adapter: "Adapter", lessons: list[dict[str, Any]]) -> tuple[list["Lesson"], int]:
    """Teaches under a progress bar. Returns the lessons, and how many of them were known before."""
    from rich import progress

    taught = {lesson.id: lesson for lesson in adapter.teach_many(lessons).lessons}
    waiting = {number for number, lesson in taught.items() if lesson.status == "pending"}
    total, terminal = len(waiting), output.console(stderr=True)
    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
    with progress.Progress("Learning", *columns, console=terminal, refresh_per_second=2) as bar:
        task = bar.add_task("", total=total, visible=bool(total))
        try:
            while waiting:
                try:
                    adapter.wait(timeout=max(0.5, len(waiting) / 2000))
                    waiting.clear()
                except TimeoutError:
                    waiting &= {lesson.id for lesson in adapter.lessons("pending")}
                bar.update(task, completed=total - len(waiting))
        except KeyboardInterrupt:
            output.note(
                f"Stopped. The other {len(waiting)} are saved; teaching the file again goes on with them."
            )
            raise
    return [lesson for lesson in adapter.lessons() if lesson.id in taught], len(taught) - total
