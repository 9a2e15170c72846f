"""`afterturn train`."""

import contextlib
import signal
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from afterturn.pipeline.cli import output
from afterturn.pipeline.cli.options import AdapterName, AsJson, ConfigFile, Home, Model, Target

if TYPE_CHECKING:
    from afterturn.pipeline.client.runs import Callback, RunEvent, RunResult

RunFile = Annotated[str, Argument(metavar="CONFIG", help="The run's TOML file. See docs/training.md.")]
Profile = Annotated[str | None, Option(metavar="NAME", help="low, medium, high or auto.")]
Output = Annotated[
    str | None, Option("--output", metavar="DIR", help="For the report. Default: runs/CONFIG.")
]
Resume = Annotated[bool, Option("--resume", help="Go on from the adapter's last checkpoint.")]
DryRun = Annotated[bool, Option("--dry-run", help="Print the plan, and train nothing.")]

_QUIET_SECONDS = 30


def train(
    run: RunFile,
    profile: Profile = None,
    folder: Output = None,
    resume: Resume = False,
    dry_run: DryRun = False,
    home: Home = None,
    model: Model = None,
    config: ConfigFile = None,
    adapter: AdapterName = "default",
    as_json: AsJson = False,
) -> None:
    """Fine-tune an adapter on data sets."""
    from afterturn.pipeline.cli.attach import attached
    from afterturn.pipeline.client.run_job import Job
    from afterturn.pipeline.training.runs.config import Written
    from afterturn.schemas.api import adapter_name

    adapter_name(adapter)
    job = Job(Written.read(run, profile), folder)  # a mistake is reported before a pipeline is started
    target, job.model = Target(home, model or job.model, config), None
    with attached(target) as pipeline, _shown(dry_run and not as_json) as show, _stoppable() as stop:
        result = job.run(pipeline._transport, adapter, [show, stop], resume, dry_run)
    if as_json:
        output.print_json(
            result.metrics["plan"] if dry_run else {"output": str(result.output), **result.metrics}
        )
    elif not dry_run:
        _conclude(result)
    if result.version is None and not dry_run:
        after = " `--resume` goes on from its last checkpoint." if result.metrics["steps"] else ""
        output.note(f"The run stopped, and nothing was served: {result.reason}.{after}", "red")
        raise Exit(130 if result.status == "interrupted" else 1)


def _conclude(result: "RunResult") -> None:
    metrics = result.metrics
    for name, figures in (metrics["test"] or {"tasks": {}})["tasks"].items():
        output.say(f"Test, {name}: {_figures(figures)}")
    if result.version is not None:
        early = f"Stopped early: {result.reason}. " if result.reason else ""
        output.say(f"{early}Version {result.version} is served, from step {metrics['served_step']}.")
    output.say(
        f"Peak memory {metrics['peak_memory_megabytes']:.0f} MB; "
        f"energy {metrics['estimated_energy_joules']:.0f} J (estimated from FLOPs). "
        f"The report is in {result.output}."
    )


def _figures(values: dict[str, Any]) -> str:
    return ", ".join(f"{name} {value:.4g}" for name, value in values.items() if isinstance(value, float))


def _plan_lines(plan: dict[str, Any]) -> Iterator[str]:
    from afterturn.pipeline.training.runs.planning import figure

    yield "Plan: " + ", ".join(
        f"{name} {value}" for name, value in plan.items() if isinstance(value, str | int)
    )
    for name, task in plan["tasks"].items():
        yield f"  task {name}: " + ", ".join(f"{key} {value}" for key, value in task.items())
    for name, value in plan["estimates"].items():
        limit = f" (limit {figure(plan['limits'][name])})" if name in plan["limits"] else ""
        yield f"  estimated {name}: {figure(value)}{limit}"
    yield from (f"  changed {change}" for change in plan["changes"])
    yield from (f"  {note}" for note in plan["notes"])


@contextlib.contextmanager
def _shown(plan_is_result: bool) -> Iterator["Callback"]:
    """A bar in a terminal. Elsewhere, a line at each tenth or half minute."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    columns = ("Training", BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}"))
    bar = Progress(*columns, console=output.console(stderr=True), refresh_per_second=2)
    line, seconds, due = bar.add_task(""), list[float](), 0.0

    def show(event: "RunEvent") -> None:
        nonlocal due
        values = event.values
        if event.type == "plan":
            for text in _plan_lines(values):
                (output.say if plan_is_result else output.note)(text)
        elif event.type == "validation":
            for name, figures in values["tasks"].items():
                output.note(f"Validation at step {event.step}, {name}: {_figures(figures)}")
                for sample in figures.get("samples", [])[:2]:
                    output.note(f"  {sample['prompt'][-60:]!r} → {sample['reply']!r}")
        elif event.type == "step":
            seconds[:] = [*seconds[-19:], values["seconds"]]
            left = round((event.steps - event.step) * sum(seconds) / len(seconds))
            text = f"loss {values['smoothed_loss']:.4f}, {left // 60}:{left % 60:02} left"
            if sys.stderr.isatty():
                bar.update(line, total=event.steps, completed=event.step, description=text)
                bar.start()
            elif time.monotonic() > due or 10 * event.step % event.steps < 10:
                due = time.monotonic() + _QUIET_SECONDS
                output.note(f"Training {event.step}/{event.steps}: {text}")

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()


@contextlib.contextmanager
def _stoppable() -> Iterator["Callback"]:
    """The first Ctrl-C or SIGTERM lets the step finish and be saved. The second does not wait."""
    asked, before = False, {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def ask(*_: object) -> None:
        nonlocal asked
        asked = True
        restore()
        output.note("Stopping after this step. Press Ctrl-C again to stop at once.")

    for number in before:
        signal.signal(number, ask)
    try:
        yield lambda _: asked
    finally:
        restore()
