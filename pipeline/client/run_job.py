"""From a config to a result: read the data, plan, follow the run, and report."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from afterturn.pipeline.client.run_remote import Remote
from afterturn.pipeline.client.runs import Callback, RunEvent, RunResult
from afterturn.pipeline.client.transport import Transport
from afterturn.pipeline.training.runs import data, report, scores
from afterturn.pipeline.training.runs.config import Written
from afterturn.pipeline.training.runs.planning import Plan, Planner
from afterturn.pipeline.training.runs.progress import Progress, fingerprint_of
from afterturn.pipeline.training.runs.tracking import Mlflow
from afterturn.pipeline.training.runs.validation import check_monitor
from afterturn.schemas.api import adapter_name
from afterturn.schemas.errors import Conflict, NotFound, Unavailable
from afterturn.schemas.toml import PathLike

_EXTRA = "pip install 'afterturn[train]'"


class Job:
    """Making one reads and checks the config and the data, and needs no pipeline."""

    def __init__(self, written: Written, output: PathLike | None = None) -> None:
        config = written.config
        self.model = config.model and written.model(config.model)
        self._written = written
        self._output = output or (config.output and written.path(config.output))
        self._tasks = [data.load(task, written, config.seed) for task in config.tasks]
        self._fingerprint = fingerprint_of(config, self._tasks)

    def run(
        self, transport: Transport, adapter: str, callbacks: Sequence[Callback], resume: bool, dry_run: bool
    ) -> RunResult:
        remote = Remote(transport, adapter_name(adapter))
        status = remote.status()
        if self.model not in (None, status["model"]):
            raise Conflict(f"the run is for {self.model}, and the pipeline runs {status['model']}")
        plan, progress = self._plan(remote, status["config"]["limits"]["memory_megabytes"], resume)
        output = (
            Path(self._output or Path("runs", self._written.name or remote.adapter)).expanduser().resolve()
        )
        about = {"adapter": remote.adapter, "model": status["model"], "plan": plan.summary()}
        outcome: dict[str, Any] = {"status": "planned" if dry_run else "running"}
        tracker: Mlflow | None = None

        def tell(kind: str, values: dict[str, Any]) -> bool:
            if kind == "checkpoint":
                report.write_metrics(output, _metrics(about, progress, outcome))
            if tracker and kind in ("step", "validation"):
                tracker.log("train." if kind == "step" else "validation.", progress.step, values)
            event = RunEvent(kind, progress.step, plan.costs.order.steps, values)
            return True in [callback(event) is True for callback in callbacks]

        check_monitor(plan.costs)
        stop = tell("plan", about["plan"])
        if not dry_run:
            report.prepare(output, Path(status["home"]))
            with remote.opened(plan, progress):
                tracker = (
                    Mlflow(plan.config, output, progress.mlflow_run) if plan.config.tracking.mlflow else None
                )
                progress.mlflow_run = tracker.run if tracker else None
                try:
                    outcome = _follow(remote, progress, tell, stop)
                except BaseException as error:
                    outcome = {
                        "status": "failed" if isinstance(error, Exception) else "interrupted",
                        "reason": str(error),
                    }
                    with contextlib.suppress(Exception):  # the first error is the one to show
                        _finish(output, _metrics(about, progress, outcome), tracker)
                    if isinstance(error, Unavailable):
                        raise Unavailable(
                            f"{error}. Resume the run to go on from its last checkpoint"
                        ) from error
                    raise
            _finish(output, _metrics(about, progress, outcome), tracker)
            tell("end", outcome)
        metrics = _metrics(about, progress, outcome)
        return RunResult(metrics["status"], metrics["reason"], metrics["version"], output, metrics)

    def _plan(self, remote: Remote, pipeline_megabytes: int, resume: bool) -> tuple[Plan, Progress]:
        planner = Planner(remote, self._tasks, pipeline_megabytes)
        if not resume:
            plan = planner.plan(self._written)
            progress = Progress(fingerprint=self._fingerprint, config=plan.config, changes=list(plan.changes))
        elif notes := remote.notes("last"):
            progress = Progress.model_validate_json(notes)
            progress.config = progress.resumed(
                self._fingerprint, self._written.under(progress.config.profile)
            )
            plan = replace(planner.weigh(progress.config), changes=progress.changes)
        else:
            raise NotFound(f"adapter {remote.adapter} has no checkpoint to resume from")
        missing = []
        if plan.config.tracking.plot and not report.can_plot():
            missing.append(f"There will be no curves.png without matplotlib: {_EXTRA}")
        if not scores.can_score_text() and not all(task.config.classifies for task in self._tasks):
            missing.append(f"There will be no ROUGE or BLEU without rouge-score and sacrebleu: {_EXTRA}")
        return replace(plan, notes=[*plan.notes, *missing]), progress


def _follow(
    remote: Remote, progress: Progress, tell: Callable[[str, dict[str, Any]], bool], stop: bool
) -> dict[str, Any]:
    """Keeps `progress` up to date and tells each event, until the run has an outcome."""
    while True:
        news = remote.news(stop, progress.mlflow_run)
        for name, value in news.progress.items():
            setattr(progress, name, value)
        for kind, values in news.events:
            if kind == "step":
                progress.steps.append(values)
            stop |= tell(kind, values)
        if news.outcome is not None:
            return news.outcome


def _metrics(about: dict[str, Any], progress: Progress, outcome: dict[str, Any]) -> dict[str, Any]:
    return {
        **dict.fromkeys(("status", "reason", "version", "served_step", "test")),
        **outcome,
        "peak_memory_megabytes": progress.peak_megabytes,
        "estimated_energy_joules": progress.joules,
        **about,
        **progress.model_dump(
            include={"config", "best_step", "baseline", "validations", "steps", "mlflow_run"}
        ),
    }


def _finish(output: Path, metrics: dict[str, Any], tracker: Mlflow | None) -> None:
    report.write_metrics(output, metrics)
    if metrics["config"]["tracking"]["plot"] and report.can_plot():
        report.plot(output, metrics)
    if tracker:
        tracker.log("test.", len(metrics["steps"]), metrics["test"] or {})
        tracker.close(metrics["status"])
