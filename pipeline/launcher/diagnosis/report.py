"""Puts the findings together. Each part is examined by itself, so one that is broken hides no other."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from afterturn.actors.kernel.backends import NAMES
from afterturn.actors.kernel.checks import check
from afterturn.actors.kernel.choice import decide
from afterturn.actors.kernel.workload import TYPICAL, Check
from afterturn.pipeline.launcher import home_lock
from afterturn.pipeline.launcher.closed_home import stored_model
from afterturn.pipeline.launcher.default_model import default_model
from afterturn.pipeline.launcher.diagnosis import machine
from afterturn.pipeline.launcher.settings import home_folder, load_config
from afterturn.schemas.config import Config
from afterturn.schemas.errors import AfterturnError, InvalidInput

Part = dict[str, Any]


def diagnose(home: str | None, model: str | None, config: str | None, start_ray: bool = True) -> Part:
    """The parts by name, and `problems`, a list of what would keep a pipeline from working."""
    patient = _Patient(home_folder(home), model, config)
    steps: dict[str, Callable[[], Part]] = {
        "platform": machine.system,
        "versions": machine.versions,
        "memory": machine.memory,
        "home": patient.home,
        "config": patient.config,
        "model": patient.model,
        "blas": lambda: machine.blas(patient.settings.runtime.threads),
        "backends": patient.backends,
        "mlx": patient.mlx,
        "kernel": patient.kernel,
        "ray": machine.ray if start_ray else lambda: {"skipped": True},
    }
    parts = {name: _examine(step) for name, step in steps.items()}
    return parts | {
        "problems": [f"{name}: {part['problem']}" for name, part in parts.items() if "problem" in part]
    }


def _examine(step: Callable[[], Part]) -> Part:
    try:
        return step()
    except AfterturnError as error:
        return {"problem": str(error)}
    except Exception as error:  # whatever a broken library or file raises is the finding
        return {"problem": f"{type(error).__name__}: {error}"}


class _Patient:
    """Later parts use what earlier ones found, and the defaults where those failed."""

    def __init__(self, home: Path, model: str | None, config: str | None) -> None:
        self.settings = Config()
        self._home, self._model, self._config = home, model, config
        self._stored_model: str | None = None
        self._workload = TYPICAL
        self._checks: dict[str, Check] = {}

    def home(self) -> Part:
        nearest = next(folder for folder in (self._home, *self._home.parents) if folder.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            raise InvalidInput(
                f"cannot use {self._home} as a home: {nearest} is no folder that you can write"
            )
        stored, holder = stored_model(self._home), home_lock.holder(self._home)
        self._stored_model = stored.name if stored else None
        return {
            "path": str(self._home),
            "exists": nearest == self._home,
            "free_gib": round(shutil.disk_usage(nearest).free / 2**30, 1),
            "made_for": self._stored_model,
            "pipeline_pid": holder.pid if holder else None,
        }

    def config(self) -> Part:
        self.settings = load_config(self._config, self._home)
        return {"changed": self.settings.model_dump(exclude_defaults=True)}

    def model(self) -> Part:
        from afterturn.pipeline.launcher.diagnosis import shapes

        name = self._model or self.settings.model or self._stored_model or default_model().name
        folder = shapes.local_folder(name)
        self._workload = (folder and shapes.workload(folder, self.settings.lora)) or TYPICAL
        return {"name": name, "downloaded": folder is not None}

    def backends(self) -> Part:
        self._checks = {name: check(name, self._workload) for name in NAMES}
        return {name: found.model_dump(exclude={"backend"}) for name, found in self._checks.items()}

    def mlx(self) -> Part:
        found = self._checks["mlx"]
        if found.problem and found.device in (None, "unknown"):  # then no model runs either
            raise AfterturnError(found.problem)
        return {"device": found.device}

    def kernel(self) -> Part:
        whose = "typical" if self._workload is TYPICAL else "the model's"
        part = {"shapes": f"{self._workload.shapes}, {self._workload.tokens} tokens ({whose})"}
        return part | _examine(
            lambda: decide(self.settings.kernel, self._workload, list(self._checks.values())).model_dump(
                include={"backend", "reason"}
            )
        )
