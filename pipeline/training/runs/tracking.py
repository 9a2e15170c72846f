"""Logging a run to MLflow, with MLflow's telemetry off."""

import importlib.util
import logging
import math
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.runs import RunConfig

log = logging.getLogger(__name__)

_ENDINGS = {"finished": "FINISHED", "stopped_early": "FINISHED", "failed": "FAILED", "diverged": "FAILED"}


class Mlflow:
    """Once it is open, a store that fails costs the run nothing but a warning."""

    def __init__(self, config: RunConfig, output: Path, run: str | None) -> None:
        os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
        if importlib.util.find_spec("mlflow") is None:
            raise InvalidInput("tracking.mlflow needs MLflow: pip install 'afterturn[mlflow]'")
        from mlflow import MlflowClient

        settings, self._output = config.tracking, output
        uri = settings.mlflow_uri or f"sqlite:///{output.parent / 'mlflow.db'}"
        artifacts = (output.parent / "mlflow-artifacts").as_uri() if uri.startswith("sqlite") else None
        try:
            client = self._client = MlflowClient(uri)
            if run is None:
                found = client.get_experiment_by_name(settings.experiment)
                experiment = (
                    found.experiment_id if found else client.create_experiment(settings.experiment, artifacts)
                )
                run = client.create_run(experiment, run_name=output.name).info.run_id
                self._log_settings(run, config)
            client.update_run(run, "RUNNING")
        except Exception as error:  # MLflow's own, the database's and the network's
            raise InvalidInput(f"MLflow cannot use its store: {error}") from error
        self.run: str = run

    def log(self, prefix: str, step: int, values: dict[str, Any]) -> None:
        from mlflow.entities import Metric

        now = int(1000 * time.time())
        numbers = [(name, value) for name, value in _flat(values, prefix) if type(value) in (int, float)]
        metrics = [Metric(name, value, now, step) for name, value in numbers if math.isfinite(value)]
        try:
            self._client.log_batch(self.run, metrics=metrics)
        except Exception as error:
            log.warning("MLflow did not take step %d: %s", step, error)

    def close(self, status: str) -> None:
        try:
            for name in ("metrics.json", "curves.png"):
                if (self._output / name).exists():
                    self._client.log_artifact(self.run, str(self._output / name))
            self._client.set_terminated(self.run, _ENDINGS.get(status, "KILLED"))
        except Exception as error:
            log.warning("MLflow did not take the run's end: %s", error)

    def _log_settings(self, run: str, config: RunConfig) -> None:
        from mlflow.entities import Param

        tasks = {task.name: task.model_dump(exclude_none=True, exclude={"labels"}) for task in config.tasks}
        settings = config.model_dump(exclude_none=True, exclude={"tracking"}) | {"tasks": tasks}
        self._client.log_batch(run, params=[Param(name, str(value)) for name, value in _flat(settings, "")])


def _flat(values: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        elif name != "step":
            yield f"{prefix}{name}", value
