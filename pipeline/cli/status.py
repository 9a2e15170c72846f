"""`afterturn status`."""

import contextlib
import time
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from afterturn.pipeline.cli import output
from afterturn.pipeline.cli.options import AdapterName, AsJson, ConfigFile, Home, Model, Target

if TYPE_CHECKING:
    from rich.console import Group

_ACTOR_COLUMNS = ("pid", "node", "ready", "restarts")


def status(
    watch: Annotated[bool, Option("--watch", help="Keep it up to date, until Ctrl-C.")] = False,
    home: Home = None,
    model: Model = None,
    config: ConfigFile = None,
    adapter: AdapterName = "",
    as_json: AsJson = False,
) -> None:
    """Show the actors, the adapters and the latest figures."""
    from rich.live import Live

    from afterturn.pipeline.cli.attach import attached

    with attached(Target(home, model, config)) as pipeline, contextlib.suppress(KeyboardInterrupt):
        terminal = output.console()
        if watch and terminal.is_terminal and not as_json:
            with Live(console=terminal, auto_refresh=False) as live:
                while True:
                    live.update(_view(pipeline.status(), adapter), refresh=True)
                    time.sleep(1)
        while True:
            if as_json:
                output.print_json(pipeline.status())
            else:
                terminal.print(_view(pipeline.status(), adapter))
            if not watch:
                return
            terminal.file.flush()
            time.sleep(1)


def _view(status: dict[str, Any], only: str) -> "Group":
    from rich.console import Group
    from rich.text import Text

    about = {key: status[key] for key in ("model", "home", "url", "dashboard_url") if status[key]}
    about["state"] = "learning" if status["training"] else "idle" if status["active"] else "restarting"
    actors = [
        [
            name,
            actor["pid"],
            "up" if actor["ready"] else "down",
            actor["restarts"],
            _pairs(actor, _ACTOR_COLUMNS),
        ]
        for name, actor in status["actors"].items()
    ]
    adapters = [
        [name, each["version"], _pairs(each["lessons"])]
        for name, each in status["adapters"].items()
        if only in ("", name)
    ]
    habits = [
        [
            name,
            each["system"] or "(no system prompt)",
            each["judged"],
            f"{each['share']:.0%}" * bool(each["judged"]),
        ]
        for name, jobs in status["habits"].items()
        for each in jobs
        if only in ("", name)
    ]
    figures: dict[str, dict[str, float]] = {}
    for key, value in sorted(status["metrics"].items()):
        name, _, label = key.partition(".")
        if not name.startswith(("actor_", "habit_")):
            figures.setdefault(name.replace("_", " "), {})[label] = value
    parts: list[Any] = [
        Text(output.safe("\n".join(f"{key.removesuffix('_url')}: {value}" for key, value in about.items()))),
        output.table(["actor", "pid", "state", "restarts", ""], actors),
        output.table(["adapter", "version", "lessons"], adapters) if adapters else Text("No adapters yet."),
        *([output.table(["adapter", "job", "judged", "right of late"], habits)] if habits else []),
        output.table(["latest", ""], [[name, _pairs(values)] for name, values in figures.items()]),
    ]
    return Group(*(each for part in parts for each in (part, Text())))


def _pairs(values: dict[str, Any], without: tuple[str, ...] = ()) -> str:
    def show(value: Any) -> str:
        if isinstance(value, dict):
            return f"({_pairs(value)})"
        return (
            f"{value:.4g}"
            if isinstance(value, float) and not value.is_integer()
            else str(value).removesuffix(".0")
        )

    pairs = (
        f"{key.replace('_', ' ')} {show(value)}".strip()
        for key, value in values.items()
        if key not in without
    )
    return ", ".join(pairs)
