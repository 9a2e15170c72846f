"""`afterturn adapters`."""

from typing import Annotated

from typer import Option

from afterturn.pipeline.cli import output
from afterturn.pipeline.cli.options import AdapterName, AsJson, ConfigFile, Home, Model, Target


def adapters(
    copy_to: Annotated[str | None, Option(metavar="NAME", help="Copy --adapter to this name.")] = None,
    delete: Annotated[str | None, Option(metavar="NAME", help="Erase this adapter for good.")] = None,
    learn_from_turns: Annotated[bool | None, Option(help="Set whether --adapter learns from chat.")] = None,
    notes: Annotated[
        bool | None, Option(help="Set whether --adapter may use notes, or only its weights.")
    ] = None,
    home: Home = None,
    model: Model = None,
    config: ConfigFile = None,
    adapter: AdapterName = "default",
    as_json: AsJson = False,
) -> None:
    """List the adapters, after copying, deleting or setting one."""
    from afterturn.pipeline.cli.attach import attached

    with attached(Target(home, model, config)) as pipeline:
        if learn_from_turns is not None:
            pipeline.adapter(adapter).configure(learn_from_turns=learn_from_turns)
        if notes is not None:
            pipeline.adapter(adapter).configure(notes=notes)
        if copy_to is not None:
            pipeline.adapter(adapter).copy(copy_to)
        if delete is not None:
            pipeline.adapter(delete).delete()
        found = [pipeline.adapter(name).info() for name in pipeline.adapters()]
    rows = [
        [
            each["name"],
            each["version"],
            each["lessons"].get("learned", 0),
            "yes" if each["learn_from_turns"] else "no",
            "no" if each["notes"] is False else "yes",
        ]
        for each in found
    ]
    if as_json:
        output.print_json({"adapters": found})
    else:
        header = ["adapter", "version", "lessons", "learns from turns", "notes"]
        output.console().print(output.table(header, rows) if rows else "No adapters yet.")
