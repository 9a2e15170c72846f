"""What a run leaves in its output folder: `metrics.json` and `curves.png`."""

import importlib.util
from pathlib import Path
from typing import Any

import orjson

from afterturn.schemas.errors import InvalidInput, StorageError


def prepare(folder: Path, home: Path) -> None:
    if folder.is_relative_to(home):
        raise InvalidInput(f"the output folder {folder} is inside the home: choose another")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidInput(f"cannot make the output folder {folder}: {error.strerror}") from None


def write_metrics(folder: Path, metrics: dict[str, Any]) -> None:
    partial = folder / "metrics.partial"
    try:
        partial.write_bytes(orjson.dumps(metrics, option=orjson.OPT_INDENT_2))
        partial.replace(folder / "metrics.json")
    except OSError as error:
        raise StorageError(f"cannot write the report in {folder}: {error.strerror}") from None


def can_plot() -> bool:
    return importlib.util.find_spec("matplotlib") is not None


def plot(folder: Path, metrics: dict[str, Any]) -> None:
    from matplotlib.figure import Figure  # with no pyplot, no window system is touched

    def curve(records: list[dict[str, Any]], name: str) -> tuple[list[int], list[float]]:
        shown = [each for each in records if each[name] is not None]
        return [each["step"] for each in shown], [each[name] for each in shown]

    figure, steps = Figure(figsize=(12, 7), layout="constrained"), metrics["steps"]
    loss, accuracy, *others = figure.subplots(2, 3).flat
    loss.plot(*curve(steps, "loss"), color="C0", alpha=0.3, label="training")
    loss.plot(*curve(steps, "smoothed_loss"), color="C0", label="smoothed")
    loss.plot(*curve(metrics["validations"], "loss"), "o-", color="C1", label="validation")
    loss.set(title="Loss", xlabel="step")
    loss.legend()
    for task in metrics["validations"][0]["tasks"] if metrics["validations"] else []:
        records = [{"step": each["step"], **each["tasks"][task]} for each in metrics["validations"]]
        name = "f1" if "f1" in records[0] else "accuracy"
        accuracy.plot(*curve(records, name), "o-", label=f"{task}: {name}")
        accuracy.legend()
    accuracy.set(title="Validation", xlabel="step")
    names = ("gradient_norm", "learning_rate", "peak_memory_megabytes", "estimated_energy_joules")
    for axes, name in zip(others, names, strict=True):
        axes.plot(*curve(steps, name))
        axes.set(title=name.replace("_", " ").capitalize(), xlabel="step")
    figure.savefig(folder / "curves.png", dpi=100)
