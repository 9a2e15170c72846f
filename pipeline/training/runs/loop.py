"""The run itself: step, validate, save, and at the end test and serve."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Callable
from statistics import median
from typing import Any

from afterturn.actors.footprint import MEGABYTE
from afterturn.pipeline.client.run_remote import Remote
from afterturn.pipeline.training.runs.order import lr_scale
from afterturn.pipeline.training.runs.planning import Plan, figure
from afterturn.pipeline.training.runs.progress import Progress
from afterturn.pipeline.training.runs.validation import Validator
from afterturn.schemas.config import OptimizerConfig
from afterturn.schemas.messages.training import CheckpointName, Update

# Takes an event's type and values, and says whether to stop.
Tell = Callable[[str, dict[str, Any]], bool]

_HEAD_SAMPLES = 256
_MAX_SKIPS = 5
# A time limit is held against the median of so many batches, since any one may have waited for a reply.
_TIMED_BATCHES = 5


class Loop:
    def __init__(self, remote: Remote, plan: Plan, progress: Progress, tell: Tell) -> None:
        self._remote, self._plan, self._progress, self._tell = remote, plan, progress, tell
        self._config, self._order = plan.config, plan.costs.order
        self._validator = Validator(remote, plan)
        self._saved_at = progress.step or None
        self._asked_to_stop = False
        self._skips = 0
        self._timings: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_TIMED_BATCHES))

    def run(self) -> dict[str, Any]:
        """The outcome: `status` and `reason`, and for a run that ends well, `test` and `version`."""
        progress, evaluation = self._progress, self._config.evaluation
        self._begin()
        while progress.step < self._order.steps and not self._out_of_patience():
            if stop := self._reason_to_stop():
                self._save()
                return stop
            self.emit("step", self._step())
            if (
                progress.step % (evaluation.every or self._order.per_epoch) == 0
                or progress.step == self._order.steps
            ):
                self._validate()
            elif progress.step % self._config.training.save_every == 0:
                self._save()
        self._save()
        served = progress.best_step if evaluation.serve == "best" and progress.best_step else progress.step
        if served != progress.step:
            self._remote.begin("best")
        outcome = {"status": "finished", "reason": None, "served_step": served, "test": self._score("test")}
        if progress.step < self._order.steps:
            reason = f"{evaluation.monitor} gained too little in {progress.waited} validations"
            outcome |= {"status": "stopped_early", "reason": reason}
        outcome["version"] = self._remote.serve()
        self._note_memory()
        return outcome

    def _begin(self) -> None:
        if self._progress.step:
            self._remote.begin("last")
            return
        classified = [task for task in self._plan.costs.tasks if task.config.classifies]
        self._remote.begin(
            samples=[item.sample for task in classified for item in task.splits["train"][:_HEAD_SAMPLES]]
        )
        self._progress.baseline = self._score("test") if self._config.evaluation.baseline else None
        self._validate()

    def _step(self) -> dict[str, Any]:
        progress, costs, optimizer, start = (
            self._progress,
            self._plan.costs,
            self._config.optimizer,
            time.perf_counter(),
        )
        share = lr_scale(self._config.schedule, progress.step, self._order.steps)
        update = Update(
            learning_rate=share * optimizer.learning_rate,
            head_learning_rate=share * optimizer.head_learning_rate,
            optimizer=OptimizerConfig(**optimizer.model_dump(include=set(OptimizerConfig.model_fields))),
        )
        work = [(task, batch) for task in costs.tasks for batch in self._order.batches(task, progress.step)]
        sums: dict[str, list[float]] = defaultdict(lambda: [0.0, 0])
        for number, (task, batch) in enumerate(work, 1):
            stepped = self._remote.step(
                samples=[item.sample for item in batch],
                task=task.name,
                weight=task.config.weight,
                seed=hash((self._config.seed, progress.step, number)),
                update=update if number == len(work) else None,
            )
            sums[task.name][0] += stepped.loss * stepped.tokens
            sums[task.name][1] += stepped.tokens
            self._timings[task.name].append(stepped.seconds["inference"])
            tokens, answers = sum(item.tokens for item in batch), sum(item.answer_tokens for item in batch)
            progress.joules += costs.joules(costs.flops(tokens, answers, stepped.fresh_tokens, training=True))
        losses = {name: total / count for name, (total, count) in sums.items()}
        weights = {task.name: task.config.weight for task in costs.tasks}
        loss = sum(weights[name] * each for name, each in losses.items()) / sum(weights.values())
        self._note_memory()
        self._skips = self._skips + 1 if stepped.skipped else 0
        record = {
            "step": progress.step + 1,
            "loss": loss,
            "smoothed_loss": progress.smoothed(loss),
            "task_losses": losses,
            "gradient_norm": math.nan if stepped.skipped else stepped.gradient_norm,
            "skipped": stepped.skipped,
            "learning_rate": update.learning_rate,
            "seconds": time.perf_counter() - start,
            "peak_memory_megabytes": progress.peak_megabytes,
            "estimated_energy_joules": progress.joules,
        }
        progress.steps.append(record)
        return record

    def _validate(self) -> None:
        progress, scored = self._progress, self._score("validation")
        if scored is not None:
            progress.validations.append({"step": progress.step, **scored})
        if progress.step:  # what is not yet trained is scored, and is never the best
            gain = self._config.evaluation.min_gain
            self._save(best=scored is not None and progress.note_merit(self._validator.merit(scored), gain))
        if scored is not None:
            self.emit("validation", progress.validations[-1])

    def _score(self, split: str) -> dict[str, Any] | None:
        before, scored = self._validator.flops, self._validator.score(split)
        self._progress.joules += self._plan.costs.joules(self._validator.flops - before)
        return scored

    def _save(self, best: bool = False) -> None:
        progress = self._progress
        if progress.step and (progress.step != self._saved_at or best):
            names: list[CheckpointName] = ["last", "best"] if best else ["last"]
            self._remote.save(names, progress.model_dump_json(), first=self._saved_at is None)
            self._saved_at = progress.step
            self._note_memory()
            self.emit("checkpoint", {"names": names})

    def emit(self, kind: str, values: dict[str, Any]) -> None:
        self._asked_to_stop |= self._tell(kind, values)

    def _note_memory(self) -> None:
        self._progress.peak_megabytes = max(self._progress.peak_megabytes, self._remote.peak_bytes / MEGABYTE)

    def _out_of_patience(self) -> bool:
        return self._progress.waited >= (self._config.evaluation.patience or math.inf)

    def _reason_to_stop(self) -> dict[str, Any] | None:
        progress = self._progress
        if self._asked_to_stop:
            return {"status": "interrupted", "reason": "it was asked to stop"}
        if self._skips == _MAX_SKIPS:
            return {
                "status": "diverged",
                "reason": "its loss or gradient is not finite: lower the learning rate",
            }
        timings = [median(each) for each in self._timings.values() if len(each) == _TIMED_BATCHES]
        # Latency is judged only by what this process has seen, as another may have run on a busier machine.
        newest = progress.validations[-1]["tasks"] if progress.validations and self._validator.flops else {}
        found = {
            "memory_megabytes": self._remote.peak_bytes / MEGABYTE,
            "latency_ms": max((each["latency_ms"] for each in newest.values()), default=0),
            "batch_seconds": max(timings, default=0),
            "energy_joules": progress.joules,
        }
        for name, value in found.items():
            if value > (limit := self._plan.limits.get(name, math.inf)):
                return {
                    "status": "over_budget",
                    "reason": f"{name} reached {figure(value)}, and the limit is {figure(limit)}",
                }
        return None
