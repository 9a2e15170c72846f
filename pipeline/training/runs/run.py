"""The run itself: step, validate, save, and at the end test and serve."""

import math
from collections import defaultdict, deque
from collections.abc import AsyncGenerator
from statistics import median
from typing import Any

from afterturn.actors.footprint import MEGABYTE
from afterturn.pipeline.training.loop import Course, Diverged, train
from afterturn.pipeline.training.runs.costs import Costs
from afterturn.pipeline.training.runs.data import Item, Task
from afterturn.pipeline.training.runs.handover import Advance, News
from afterturn.pipeline.training.runs.order import lr_scale
from afterturn.pipeline.training.runs.planning import figure
from afterturn.pipeline.training.runs.progress import Progress
from afterturn.pipeline.training.runs.session import Session
from afterturn.pipeline.training.runs.validation import Validator
from afterturn.schemas.config import OptimizerConfig
from afterturn.schemas.messages.training import CheckpointName, Step, Stepped, Update

_HEAD_SAMPLES = 256
# The client has these already, or gets them as events.
_TOLD = {"config", "steps"}
# A time limit is held against the median of so many batches, since any one may have waited for a reply.
_TIMED_BATCHES = 5


class Run:
    def __init__(self, session: Session, costs: Costs, limits: dict[str, float], progress: Progress) -> None:
        self._session, self._costs, self._limits, self._progress = session, costs, limits, progress
        self._config, self._order = costs.config, costs.order
        self._validator = Validator(session, costs)
        self._saved_at = progress.step or None
        self._asked_to_stop = False
        self._stop: dict[str, Any] | None = None
        self._events: list[tuple[str, dict[str, Any]]] = []
        self._timings: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_TIMED_BATCHES))
        self._device_bytes = 0
        self._pauses = self._run()

    async def advance(self, asked: Advance) -> News:
        """Goes on until there is something to tell. A stop takes effect before the next step."""
        self._asked_to_stop |= asked.stop
        self._progress.mlflow_run = asked.mlflow_run
        while (outcome := await anext(self._pauses)) is None and not self._events:
            pass
        events, self._events = self._events, []
        return News(events=events, progress=self._progress.model_dump(exclude=_TOLD), outcome=outcome)

    async def _run(self) -> AsyncGenerator[dict[str, Any] | None, None]:
        """Yields None at each pause, and then the outcome."""
        progress, evaluation = self._progress, self._config.evaluation
        await self._begin()
        yield None
        try:
            async for results in train(self._session, self._course()):
                self._events.append(("step", self._record(results)))
                yield None
                every = evaluation.every or self._order.per_epoch
                if progress.step % every == 0 or progress.step == self._order.steps:
                    await self._validate()
                elif progress.step % self._config.training.save_every == 0:
                    await self._save()
                yield None
        except Diverged as error:
            self._stop = {"status": "diverged", "reason": str(error)}
        await self._save()
        yield self._stop or await self._serve()

    async def _begin(self) -> None:
        if self._progress.step:
            await self._session.restore("last")
            return
        classified = [task for task in self._costs.tasks if task.config.classifies]
        await self._session.initialize(
            [item.sample for task in classified for item in task.splits["train"][:_HEAD_SAMPLES]]
        )
        self._progress.baseline = await self._score("test") if self._config.evaluation.baseline else None
        await self._validate()

    async def _serve(self) -> dict[str, Any]:
        progress, evaluation = self._progress, self._config.evaluation
        served = progress.best_step if evaluation.serve == "best" and progress.best_step else progress.step
        if served != progress.step:
            await self._session.restore("best")
        test = await self._score("test")
        outcome = {"status": "finished", "reason": None, "served_step": served, "test": test}
        if progress.step < self._order.steps:
            reason = f"{evaluation.monitor} gained too little in {progress.waited} validations"
            outcome |= {"status": "stopped_early", "reason": reason}
        outcome["version"] = (await self._session.commit_origin()).adapter.version
        self._note_memory()
        return outcome

    def _course(self) -> Course:
        progress = self._progress
        while progress.step < self._order.steps and not self._out_of_patience():
            if stop := self._reason_to_stop():
                self._stop = stop
                return
            work = self._work()
            yield [
                Step(
                    examples=[item.sample for item in batch],
                    task=task.name,
                    weight=task.config.weight,
                    seed=hash((self._config.seed, progress.step, number)),
                    update=self._update() if number == len(work) else None,
                )
                for number, (task, batch) in enumerate(work, 1)
            ]

    def _work(self) -> list[tuple[Task, list[Item]]]:
        step = self._progress.step
        return [(task, batch) for task in self._costs.tasks for batch in self._order.batches(task, step)]

    def _update(self) -> Update:
        optimizer = self._config.optimizer
        share = lr_scale(self._config.schedule, self._progress.step, self._order.steps)
        return Update(
            learning_rate=share * optimizer.learning_rate,
            head_learning_rate=share * optimizer.head_learning_rate,
            optimizer=OptimizerConfig(**optimizer.model_dump(include=set(OptimizerConfig.model_fields))),
        )

    def _record(self, results: list[Stepped]) -> dict[str, Any]:
        progress, costs = self._progress, self._costs
        sums: dict[str, list[float]] = defaultdict(lambda: [0.0, 0])
        for (task, batch), stepped in zip(self._work(), results, strict=True):
            sums[task.name][0] += stepped.loss * stepped.tokens
            sums[task.name][1] += stepped.tokens
            self._timings[task.name].append(stepped.seconds["prepare"] + stepped.seconds["inference"])
            tokens, answers = sum(item.tokens for item in batch), sum(item.answer_tokens for item in batch)
            progress.joules += costs.joules(costs.flops(tokens, answers, stepped.fresh_tokens, training=True))
        self._device_bytes = stepped.device_bytes
        losses = {name: total / count for name, (total, count) in sums.items()}
        weights = {task.name: task.config.weight for task in costs.tasks}
        loss = sum(weights[name] * each for name, each in losses.items()) / sum(weights.values())
        self._note_memory()
        record = {
            "step": progress.step + 1,
            "loss": loss,
            "smoothed_loss": progress.smoothed(loss),
            "task_losses": losses,
            "gradient_norm": math.nan if stepped.skipped else stepped.gradient_norm,
            "skipped": stepped.skipped,
            "learning_rate": self._update().learning_rate,
            "seconds": sum(sum(each.seconds.values()) for each in results),
            "peak_memory_megabytes": progress.peak_megabytes,
            "estimated_energy_joules": progress.joules,
        }
        progress.steps.append(record)
        return record

    async def _validate(self) -> None:
        progress, scored = self._progress, await self._score("validation")
        if scored is not None:
            progress.validations.append({"step": progress.step, **scored})
        if progress.step:  # what is not yet trained is scored, and is never the best
            gain = self._config.evaluation.min_gain
            await self._save(scored is not None and progress.note_merit(self._validator.merit(scored), gain))
        if scored is not None:
            self._events.append(("validation", progress.validations[-1]))

    async def _score(self, split: str) -> dict[str, Any] | None:
        before, scored = self._validator.flops, await self._validator.score(split)
        self._progress.joules += self._costs.joules(self._validator.flops - before)
        return scored

    async def _save(self, best: bool = False) -> None:
        progress = self._progress
        if progress.step and (progress.step != self._saved_at or best):
            names: list[CheckpointName] = ["last", "best"] if best else ["last"]
            await self._session.save(names, progress.model_dump_json(), first=self._saved_at is None)
            self._saved_at = progress.step
            self._note_memory()
            self._events.append(("checkpoint", {"names": names}))

    @property
    def _peak_megabytes(self) -> float:
        return (self._session.peak_bytes + self._device_bytes) / MEGABYTE

    def _note_memory(self) -> None:
        self._progress.peak_megabytes = max(self._progress.peak_megabytes, self._peak_megabytes)

    def _out_of_patience(self) -> bool:
        return self._progress.waited >= (self._config.evaluation.patience or math.inf)

    def _reason_to_stop(self) -> dict[str, Any] | None:
        progress = self._progress
        if self._asked_to_stop:
            return {"status": "interrupted", "reason": "it was asked to stop"}
        timings = [median(each) for each in self._timings.values() if len(each) == _TIMED_BATCHES]
        # Latency is judged only by what this process has seen, as another may have run on a busier machine.
        newest = progress.validations[-1]["tasks"] if progress.validations and self._validator.flops else {}
        found = {
            "memory_megabytes": self._peak_megabytes,
            "latency_ms": max((each["latency_ms"] for each in newest.values()), default=0),
            "batch_seconds": max(timings, default=0),
            "energy_joules": progress.joules,
        }
        for name, value in found.items():
            if value > (limit := self._limits.get(name, math.inf)):
                return {
                    "status": "over_budget",
                    "reason": f"{name} reached {figure(value)}, and the limit is {figure(limit)}",
                }
        return None
