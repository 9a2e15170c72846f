"""The commands that show an adapter's lessons and versions, and take things back."""

import time
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from afterturn.pipeline.cli import output, purging
from afterturn.pipeline.cli.options import AdapterName, AsJson, ConfigFile, Home, Model, Purge, Target

if TYPE_CHECKING:
    from afterturn.pipeline.client import Adapter
    from afterturn.pipeline.client.teaching import Teaching


def lessons(
    status: Annotated[str | None, Option(help="Only those with this status.")] = None,
    search: Annotated[
        str | None, Option(metavar="WORDS", help="Only those that hold all these words.")
    ] = None,
    home: Home = None,
    model: Model = None,
    config: ConfigFile = None,
    adapter: AdapterName = "default",
    as_json: AsJson = False,
) -> None:
    """List what was taught."""
    from afterturn.pipeline.cli.attach import attached

    with attached(Target(home, model, config)) as pipeline:
        show_lessons(pipeline.adapter(adapter), status, as_json, search)


def edit(
    lesson: Annotated[int, Argument(metavar="ID", help="As `lessons` lists it.")],
    text: Annotated[
        str | None, Argument(help="The new statement or, for a question, its new answer.")
    ] = None,
    question: Annotated[str | None, Option(metavar="TEXT", help="The new question.")] = None,
    answer: Annotated[str | None, Option(metavar="TEXT", help="The new answer.")] = None,
    home: Home = None,
    model: Model = None,
    config: ConfigFile = None,
    adapter: AdapterName = "default",
    as_json: AsJson = False,
) -> None:
    """Change a lesson's text. The new lesson is learned, and replaces the old."""
    from afterturn.pipeline.cli.attach import attached
    from afterturn.schemas.errors import InvalidInput

    if (text, question, answer) == (None, None, None) or None not in (text, answer):
        raise InvalidInput("give the new text once: as TEXT, or with --question and --answer")
    with attached(Target(home, model, config)) as pipeline:
        memory = pipeline.adapter(adapter)
        learned = rewrite(memory, lesson, text if answer is None else answer, question).result()
        lines = [f"Lesson {each.id}: {output.lesson_text(each)}" for each in learned]
        _report(as_json, "\n".join(lines), lessons=learned, version=memory.info()["version"])


def forget(
    lesson: Annotated[int, Argument(metavar="ID", help="As `lessons` lists it.")],
    purge: Purge = False,
    sentence: Annotated[
        bool, Option("--sentence", help="Purge the other lessons that quote its sentence too.")
    ] = False,
    home: Home = None,
    model: Model = None,
    config: ConfigFile = None,
    adapter: AdapterName = "default",
    as_json: AsJson = False,
) -> None:
    """Take a lesson out of the gate and the weights."""
    from afterturn.pipeline.cli.attach import attached

    with attached(Target(home, model, config)) as pipeline:
        memory = pipeline.adapter(adapter)
        purged = purging.erase(memory, lesson, sentence, ask=not as_json) if purge or sentence else None
        forgotten = memory.forget(lesson)
        purging.wait_for_rebuilds(memory)
        version = memory.info()["version"]
        lines = [f"{'Erased' if purged else 'Forgot'} lesson {lesson}; version {version} is served."]
        lines += purging.consequences(purged, "afterturn forget") if purged else []
        _report(as_json, "\n".join(lines), lessons=[forgotten], version=version, **dict(purged or {}))


def versions(
    home: Home = None,
    model: Model = None,
    config: ConfigFile = None,
    adapter: AdapterName = "default",
    as_json: AsJson = False,
) -> None:
    """List the versions that can be rolled back to."""
    from afterturn.pipeline.cli.attach import attached

    with attached(Target(home, model, config)) as pipeline:
        show_versions(pipeline.adapter(adapter), as_json)


def rollback(
    version: Annotated[int, Argument(metavar="N", help="As `versions` lists it. 0 is the base model.")],
    home: Home = None,
    model: Model = None,
    config: ConfigFile = None,
    adapter: AdapterName = "default",
    as_json: AsJson = False,
) -> None:
    """Serve an earlier version again, as a new version."""
    from afterturn.pipeline.cli.attach import attached

    with attached(Target(home, model, config)) as pipeline:
        served = pipeline.adapter(adapter).rollback(version)
        _report(
            as_json, f"Version {served} restores version {version}; `undo` takes that back.", version=served
        )


def undo(
    home: Home = None,
    model: Model = None,
    config: ConfigFile = None,
    adapter: AdapterName = "default",
    as_json: AsJson = False,
) -> None:
    """Take back the last teaching, rollback or reset."""
    from afterturn.pipeline.cli.attach import attached

    with attached(Target(home, model, config)) as pipeline:
        memory = pipeline.adapter(adapter)
        changed, version = memory.undo(), memory.info()["version"]
        message = f"Undone: {output.count(len(changed), 'lesson')} changed; version {version} is served."
        _report(as_json, message, lessons=changed, version=version)


def reset(
    purge: Purge = False,
    home: Home = None,
    model: Model = None,
    config: ConfigFile = None,
    adapter: AdapterName = "default",
    as_json: AsJson = False,
) -> None:
    """Go back to the base model."""
    from afterturn.pipeline.cli.attach import attached

    with attached(Target(home, model, config)) as pipeline:
        version = pipeline.adapter(adapter).reset(purge=purge)
        after = "Its lessons are erased." if purge else "`undo` takes that back."
        _report(as_json, f"Adapter {adapter} answers as the base model. {after}", version=version)


def rewrite(adapter: "Adapter", number: int, text: str | None, question: str | None = None) -> "Teaching":
    """What is not given stays as it was. Beside a question, `text` is its answer."""
    found = adapter.lessons(after=max(number - 1, 0), limit=1)
    if old := next((each for each in found if each.id == number), None):
        question = old.question if question is None else question
        text = old.answer if text is None else text
    if question is None:
        return adapter.edit(number, text)
    return adapter.edit(number, question=question, answer=text)


def show_lessons(
    adapter: "Adapter", status: str | None = None, as_json: bool = False, search: str | None = None
) -> None:
    found = adapter.lessons(status, search=search)
    if as_json:
        output.print_json({"lessons": found})
    elif not found:
        output.say("No lessons hold those words." if search else "No lessons.")
    else:
        rows = [
            [each.id, each.status, output.lesson_text(each) + (f" ({each.error})" if each.error else "")]
            for each in found
        ]
        output.console().print(output.table(["id", "status", "lesson"], rows))


def show_versions(adapter: "Adapter", as_json: bool = False) -> None:
    found = adapter.versions()
    if as_json:
        output.print_json({"versions": found})
        return
    rows = []
    for each in found:
        what = f"lesson {', '.join(map(str, each.changed))}" if each.changed else ""
        what = what if each.restored is None else f"to version {each.restored}"
        state = "damaged" if each.damaged else "served" if each is found[-1] else ""
        made = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(each.created))
        rows.append([each.version, made, each.lessons, f"{each.cause} {what}", state])
    output.console().print(
        output.table(["version", "made", "lessons", "change", ""], rows) if rows else "No versions."
    )


def _report(as_json: bool, message: str, **fields: object) -> None:
    if as_json:
        output.print_json(fields)
    else:
        output.say(message)
