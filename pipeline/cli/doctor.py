"""`afterturn doctor`."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from afterturn.pipeline.cli import output
from afterturn.pipeline.cli.options import AsJson, ConfigFile, Home, Model

_LABEL_WIDTH = 10


def doctor(
    quick: Annotated[bool, Option("--quick", help="Do not try to start Ray.")] = False,
    home: Home = None,
    model: Model = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Check this machine and each kernel back end, for a bug report."""
    from afterturn.pipeline.launcher.diagnosis import diagnose

    if not as_json:
        output.note("Checking…")
    report = _without_user_folder(diagnose(home, model, config, start_ray=not quick))
    if as_json:
        output.print_json(report)
    else:
        output.say("\n".join(_lines(report)))
    raise Exit(1 if report["problems"] else 0)


def _lines(report: dict[str, Any]) -> list[str]:
    """Plain text with no wrapping, so that it survives being pasted."""
    lines = []
    for name, part in report.items():
        if name == "backends" and "problem" not in part:
            rows = [f"{backend}: {_backend(found)}" for backend, found in part.items()]
        elif name == "problems":
            rows = part or ["none"]
        else:
            rows = [_pairs(part)]
        lines += [f"{'' if index else name:{_LABEL_WIDTH}}{row}" for index, row in enumerate(rows)]
    return lines


def _backend(found: dict[str, Any]) -> str:
    if found["problem"]:
        return f"cannot run: {found['problem']}"
    return f"{found['device']}, relative error {found['error']:.1e}, {1000 * found['seconds']:.3g} ms a step"


def _pairs(part: dict[str, Any]) -> str:
    def show(value: Any) -> str:
        if isinstance(value, dict):
            return f"({_pairs(value)})" if value else "nothing"
        return ("yes" if value else "no") if isinstance(value, bool) else str(value)

    return "  ".join(f"{key}={show(value)}" for key, value in part.items() if value is not None)


def _without_user_folder(value: Any) -> Any:
    """The report is meant to be posted, and that folder's name is usually the user's."""
    if isinstance(value, dict):
        return {key: _without_user_folder(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_without_user_folder(each) for each in value]
    if isinstance(value, str) and Path.home().name:
        return re.sub(rf"(?<![\w/.-]){re.escape(str(Path.home()))}(?![\w.-])", "~", value)
    return value
