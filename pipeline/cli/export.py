"""`afterturn export` and `afterturn import`."""

import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from afterturn.pipeline.cli import output
from afterturn.pipeline.cli.options import AdapterName, AsJson, ConfigFile, Home, Model, Target
from afterturn.pipeline.cli.progress import progress

if TYPE_CHECKING:
    from afterturn.pipeline.client import Lesson
    from afterturn.schemas.export import Exported, Progress

_SHOWN_LESSONS = 10


def export(
    folder: Annotated[str, Argument(metavar="DIR", help="A new or empty folder.")],
    format: Annotated[str, Option(metavar="F", help="mlx, peft, gguf, merged or lessons.")],
    consolidate: Annotated[
        bool | None, Option(help="First train one LoRA for always-on use. Default: if lessons are gated.")
    ] = None,
    rank: Annotated[int | None, Option(metavar="N", help="The consolidated LoRA's rank.")] = None,
    layers: Annotated[int | None, Option(metavar="N", help="How many top layers it adapts.")] = None,
    targets: Annotated[str | None, Option(metavar="A,B", help="Its projections, or all.")] = None,
    steps: Annotated[int | None, Option(metavar="N", help="Its training steps.")] = None,
    dtype: Annotated[
        str, Option(metavar="TYPE", help="For merged: auto, float32, bfloat16, float16 or quantized.")
    ] = "auto",
    min_recall: Annotated[
        float | None, Option(metavar="SHARE", help="Fail if it keeps less of the lessons. Default: 0.8.")
    ] = None,
    home: Home = None,
    model: Model = None,
    config: ConfigFile = None,
    adapter: AdapterName = "default",
    as_json: AsJson = False,
) -> None:
    """Write the adapter for another runtime, and measure it as that would run it."""
    from pathlib import Path

    from afterturn.pipeline.cli.attach import attached
    from afterturn.pipeline.client.exporting import export_body
    from afterturn.pipeline.export import destination
    from afterturn.pipeline.launcher.settings import home_folder
    from afterturn.schemas.api import adapter_name

    adapter_name(adapter)
    names = None if targets is None else targets.replace(",", " ").split()
    shape = {"consolidate": consolidate, "rank": rank, "layers": layers, "targets": names, "steps": steps}
    options = shape | {"dtype": dtype, "min_recall": min_recall}
    # What can be refused is refused before the wait for a pipeline.
    destination.check(Path(export_body(folder, format, options).path), home_folder(home))
    with attached(Target(home, model, config)) as pipeline:
        with _progress() as show:
            exported = pipeline.adapter(adapter).export(folder, format, on_progress=show, **options)
        lost = [lesson for lesson in pipeline.adapter(adapter).lessons() if lesson.id in exported.lost]
    if as_json:
        output.print_json(exported)
    else:
        _print(exported, lost)


def import_(
    path: Annotated[str, Argument(help="An mlx-lm or PEFT adapter, or a jit-lora folder.")],
    alpha: Annotated[
        float | None, Option(metavar="X", help="For jit-lora, which stores none. Default: 32.")
    ] = None,
    any_base: Annotated[
        bool, Option("--any-base", help="Accept an adapter that names another base model.")
    ] = False,
    home: Home = None,
    model: Model = None,
    config: ConfigFile = None,
    adapter: AdapterName = "default",
    as_json: AsJson = False,
) -> None:
    """Bring in another tool's adapter. It is always on, and lessons are learned on top of it."""
    from afterturn.pipeline.cli.attach import attached
    from afterturn.pipeline.client.exporting import absolute
    from afterturn.pipeline.export.formats.recognition import adapter_folder
    from afterturn.schemas.api import adapter_name

    adapter_name(adapter)
    adapter_folder(absolute(path))
    with attached(Target(home, model, config)) as pipeline:
        memory = pipeline.adapter(adapter)
        failed_before = {lesson.id for lesson in memory.lessons("failed")}
        imported = memory.import_from(path, alpha=alpha, any_base=any_base)
        if imported.relearning:
            output.note(f"Learning {output.count(imported.relearning, 'lesson')} again on top of it…")
        memory.wait()
        failed = [lesson for lesson in memory.lessons("failed") if lesson.id not in failed_before]
        version = memory.info()["version"]
    if as_json:
        output.print_json(imported.model_dump() | {"version": version, "failed": failed})
    else:
        shape = f"rank {imported.rank} at {output.count(imported.sites, 'site')}"
        output.say(f"Imported the {imported.format} adapter, {shape}; version {version} is served.")
        for note in imported.notes:
            output.note(note)
    for lesson in failed:
        output.note(f"lesson {lesson.id} failed: {output.lesson_text(lesson)} ({lesson.error})", "red")
    if failed:
        raise Exit(1)


@contextlib.contextmanager
def _progress() -> Iterator[Callable[["Progress"], None]]:
    with contextlib.ExitStack() as stack:
        bars: dict[str, Callable[[int], None]] = {}

        def show(now: "Progress") -> None:
            if now.stage not in bars:
                stack.close()
                bars[now.stage] = stack.enter_context(progress(now.stage, now.total))
                if not now.total:
                    output.note(f"{now.stage}…")
            bars[now.stage](now.done)

        yield show


def _print(exported: "Exported", lost: list["Lesson"]) -> None:
    what = f"version {exported.version} of {exported.adapter}"
    if exported.format == "lessons":
        output.say(
            f"Wrote {output.count(exported.lessons, 'lesson')} to {exported.path}/{exported.files[0]}."
        )
        return
    how = f", consolidated to rank {exported.rank}," if exported.consolidated else ""
    output.say(f"Wrote {what}{how} to {exported.path} as {exported.format}. With the adapter always on:")
    for name, value in exported.figures().items():
        output.say(f"  {name:28}{value}")
    for lesson in lost[:_SHOWN_LESSONS]:
        output.say(f"Lost lesson {lesson.id}: {output.lesson_text(lesson)}", "yellow")
    if len(lost) > _SHOWN_LESSONS:
        output.say(f"It lost {len(lost) - _SHOWN_LESSONS} more, which --json lists.", "yellow")
    for note in exported.notes:
        output.note(note)
