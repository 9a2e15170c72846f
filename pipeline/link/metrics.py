"""Every figure goes to `/metrics` and, where Ray collects any, to Ray's metrics under the same name."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import prometheus_client as prometheus

from afterturn.pipeline.link.roster import Roster
from afterturn.schemas.messages.training import Stepped

_SECONDS = [0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 120.0]
_CURVE_POINTS = 500


@dataclass(frozen=True)
class _Metric:
    kind: Literal["Counter", "Gauge", "Histogram"]
    help: str
    label: str | None = None


_METRICS = {
    "step_seconds": _Metric("Histogram", "Time of a training step, by stage", "stage"),
    "steps": _Metric("Counter", "Training steps, applied or skipped as not finite", "outcome"),
    "loss": _Metric("Gauge", "Loss of the last training step"),
    "gradient_norm": _Metric("Gauge", "Gradient norm of the last training step, before clipping"),
    "queue_depth": _Metric("Gauge", "Lessons and replies that wait or are under way", "queue"),
    "lessons": _Metric("Counter", "Lessons that were learned or failed", "outcome"),
    "recall_misses": _Metric("Counter", "Lessons that a reworded question did not find, when verified"),
    "learn_seconds": _Metric("Histogram", "Time from a lesson's acceptance until it is served"),
    "study_seconds": _Metric("Histogram", "Time that a lesson took to study"),
    "habit_accuracy": _Metric("Gauge", "Share of a job's last 32 judged replies that were right", "job"),
    "replies": _Metric("Counter", "Replies, by whether the gate opened", "gate"),
    "generated_tokens": _Metric("Counter", "Tokens generated"),
    "tokens_per_second": _Metric("Gauge", "Decoding speed of the last reply"),
    "first_token_seconds": _Metric("Histogram", "Time from a request to its first token"),
    "kernel_compiles": _Metric("Gauge", "Programs that the kernel actor has compiled since it started"),
    "actor_restarts": _Metric("Gauge", "Restarts of each actor", "actor"),
    "actor_up": _Metric("Gauge", "Whether each actor is ready", "actor"),
}
_VERBS = {"Counter": "inc", "Gauge": "set", "Histogram": "observe"}


class Metrics:
    def __init__(self, to_ray: bool) -> None:
        # The newest value of each, for `status`. Counters are summed.
        self.latest: dict[str, float] = {}
        # The newest values of these, each with its time, for whoever draws a curve.
        self.curves: dict[str, deque[tuple[float, float]]] = {
            name: deque(maxlen=_CURVE_POINTS) for name in ("loss", "learn_seconds")
        }
        self._registry = prometheus.CollectorRegistry()
        self._writers = {name: [self._own(name, metric)] for name, metric in _METRICS.items()}
        for name, metric in _METRICS.items() if to_ray else []:
            self._writers[name].append(self._in_ray(name, metric))

    def record(self, name: str, value: float = 1.0, label: str | None = None) -> None:
        key = f"{name}.{label}" if label else name
        self.latest[key] = value + (self.latest.get(key, 0) if _METRICS[name].kind == "Counter" else 0)
        if name in self.curves:
            self.curves[name].append((time.time(), value))
        for write in self._writers[name]:
            write(value, label)

    def record_step(self, stepped: Stepped, seconds: float) -> None:
        stages = stepped.seconds | {
            "transport": max(seconds - sum(stepped.seconds.values()), 0),
            "total": seconds,
        }
        for stage, spent in stages.items():
            self.record("step_seconds", spent, stage)
        if "optimizer" in stages:
            self.record("steps", label="skipped" if stepped.skipped else "applied")
        if "optimizer" in stages and not stepped.skipped:
            self.record("loss", stepped.loss)
            self.record("gradient_norm", stepped.gradient_norm)

    def record_actors(self, roster: Roster) -> None:
        for name, member in roster.members.items():
            self.record("actor_restarts", member.restarts, name)
            self.record("actor_up", roster.is_up(name), name)
        self.record(
            "kernel_compiles", sum(each.beat.report.get("compiles", 0) for each in roster.members.values())
        )

    def text(self) -> bytes:
        return prometheus.generate_latest(self._registry)

    def _own(self, name: str, metric: _Metric) -> Callable[[float, str | None], None]:
        options: dict[str, Any] = {"buckets": _SECONDS} if metric.kind == "Histogram" else {}
        labels, verb = [metric.label] if metric.label else [], _VERBS[metric.kind]
        made = getattr(prometheus, metric.kind)(
            f"afterturn_{name}", metric.help, labels, registry=self._registry, **options
        )
        return lambda value, label: getattr(made.labels(label) if label else made, verb)(value)

    @staticmethod
    def _in_ray(name: str, metric: _Metric) -> Callable[[float, str | None], None]:
        from ray.util import metrics

        options: dict[str, Any] = {"boundaries": _SECONDS} if metric.kind == "Histogram" else {}
        labels, verb = (metric.label,) if metric.label else (), _VERBS[metric.kind]
        made = getattr(metrics, metric.kind)(f"afterturn_{name}", metric.help, tag_keys=labels, **options)

        def write(value: float, label: str | None) -> None:
            if value or metric.kind != "Counter":  # Ray refuses to add zero
                getattr(made, verb)(float(value), dict.fromkeys(labels, label))

        return write
