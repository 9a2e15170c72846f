"""The plan: a profile chosen, samples cut to length, costs estimated, and settings lowered until they fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from afterturn.actors.footprint import MEGABYTE
from afterturn.pipeline.training.runs import remedies
from afterturn.pipeline.training.runs.config import PROFILES, Written
from afterturn.pipeline.training.runs.costs import ENERGY_NOTE, Costs
from afterturn.pipeline.training.runs.data import Task
from afterturn.pipeline.training.runs.handover import Room
from afterturn.pipeline.training.runs.order import Order
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lessons import Example
from afterturn.schemas.lora import Head
from afterturn.schemas.messages.runs import Measured, Setup, Surveyed
from afterturn.schemas.runs import RunConfig

_MEASURED_AT_ONCE = 256


@dataclass(frozen=True)
class Plan:
    costs: Costs
    setup: Setup
    # Both by the names of `budget`'s limits.
    estimates: dict[str, float]
    limits: dict[str, float]
    notes: list[str]
    held_megabytes: float
    changes: Sequence[str] = ()

    @property
    def config(self) -> RunConfig:
        return self.costs.config

    @property
    def over(self) -> list[str]:
        return [name for name, limit in self.limits.items() if self.estimates[name] > limit]

    def summary(self) -> dict[str, Any]:
        costs, survey = self.costs, self.costs.survey
        return {
            "profile": self.config.profile,
            "method": self.config.method.kind,
            "rank": None if survey.spec.method == "full" else survey.spec.rank,
            "layers": len(
                ({each.layer for each in survey.spec.extras} | {each.layer for each in survey.spec.sites})
                - {None}
            ),
            "device": survey.device,
            "precision": survey.precision,
            "checkpointing": costs.checkpointing,
            "max_tokens": self.config.training.max_tokens,
            "accumulate": self.config.training.accumulate,
            "steps": costs.order.steps,
            "steps_per_epoch": costs.order.per_epoch,
            "tasks": {
                task.name: {"kind": task.config.kind, "batch": costs.order.batch[task.name]}
                | {split: len(items) for split, items in task.splits.items()}
                for task in costs.tasks
            },
            "held_megabytes": self.held_megabytes,
            "estimates": self.estimates,
            "limits": self.limits,
            "changes": list(self.changes),
            "notes": [*self.notes, ENERGY_NOTE],
        }


class Surveyor(Protocol):
    """Asks the model what only it knows."""

    def survey(self, setup: Setup) -> Room: ...

    def measure(self, samples: Sequence[Example], max_tokens: int) -> Measured: ...


class Planner:
    def __init__(self, surveyor: Surveyor, tasks: Sequence[Task], pipeline_megabytes: int) -> None:
        self._surveyor = surveyor
        self._tasks = tasks
        self._pipeline_megabytes = pipeline_megabytes
        self._room: Room | None = None
        self._surveys: dict[str, Surveyed] = {}
        self._measured: dict[int, list[Task]] = {}

    def plan(self, written: Written) -> Plan:
        """`auto` takes the highest profile that fits as it is, or else lowers the lowest."""
        asked = written.config.profile
        for profile in PROFILES if asked == "auto" else [asked]:
            plan = self.weigh(written.under(profile))
            if not plan.over:
                return plan
        first = plan
        while plan.over:
            name = plan.over[0]
            options = map(self.weigh, remedies.for_limit(name, plan.costs)) if plan.config.budget.fit else []
            if (lower := _best(name, plan, list(options))) is None:
                raise InvalidInput(_refusal(first, plan))
            plan = lower
        reasons = ", ".join(f"budget.{name}" for name in first.over)
        changes = remedies.differences(first.config, plan.config)
        return replace(plan, changes=[f"{change}, to fit {reasons}" for change in changes])

    def weigh(self, config: RunConfig) -> Plan:
        setup, training, budget = self._setup(config), config.training, config.budget
        if (key := setup.model_dump_json(exclude={"checkpointing", "cache_megabytes"})) not in self._surveys:
            now = self._surveyor.survey(setup)
            self._surveys[key] = now.survey
            self._room = self._room or now
        survey, room = self._surveys[key], self._room
        assert room is not None
        most = min(training.max_tokens, survey.context)
        if most not in self._measured:
            self._measured[most] = [self._measure(task, most) for task in self._tasks]
        tasks = self._measured[most]
        costs = Costs(config, survey, tasks, Order(config, tasks))
        estimates = {
            "trainable_parameters": costs.trainable,
            "memory_megabytes": (room.held_bytes + costs.added_bytes()) / MEGABYTE,
            "latency_ms": 1000 * costs.latency_seconds(),
            "batch_seconds": costs.batch_seconds(),
            "energy_joules": costs.joules(costs.whole_flops()),
        }
        limits = {name: limit for name in estimates if (limit := getattr(budget, name))}
        share = (room.held_bytes + budget.memory_share * room.free_bytes) / MEGABYTE
        limits["memory_megabytes"] = min(
            filter(None, (budget.memory_megabytes, self._pipeline_megabytes, share))
        )
        notes = [note for task in tasks for note in task.notes]
        if training.checkpointing and not survey.separable:
            notes.append("This model's layers share more than their outputs, so it is not checkpointed.")
        if survey.device == "cpu" and survey.precision != "float32":
            notes.append(f'On a CPU {survey.precision} is much slower than float32: set precision = "auto".')
        return Plan(costs, setup, estimates, limits, notes, room.held_bytes / MEGABYTE)

    def _setup(self, config: RunConfig) -> Setup:
        heads = [
            Head(
                name=task.name,
                labels=task.labels,
                multiple=task.config.kind == "multi_label",
                threshold=task.config.threshold,
                context=task.config.context is not None,
                max_tokens=config.training.max_tokens,
            )
            for task in self._tasks
            if task.config.classifies
        ]
        settings = config.training.model_dump(include=set(Setup.model_fields))
        return Setup(method=config.method, heads=heads, teacher=config.teacher, seed=config.seed, **settings)

    def _measure(self, task: Task, most: int) -> Task:
        splits, cut = {split: list(items) for split, items in task.splits.items()}, 0
        for items in splits.values():
            for start in range(0, len(items), _MEASURED_AT_ONCE):
                some = items[start : start + _MEASURED_AT_ONCE]
                found = self._surveyor.measure([item.sample for item in some], most)
                cut += len(found.cut)
                for index, item in enumerate(some):
                    counts: dict[str, Any] = {
                        "tokens": found.tokens[index],
                        "answer_tokens": found.answer_tokens[index],
                    }
                    items[start + index] = replace(item, sample=found.cut.get(index, item.sample), **counts)
        notes = [f"{task.name}: {cut} samples were cut to {most} tokens."] if cut else []
        return replace(task, splits=splits, notes=[*task.notes, *notes])


def _best(name: str, plan: Plan, options: list[Plan]) -> Plan | None:
    """The gentlest that closes a good part of the gap, or else the one that helps most."""
    now = plan.estimates[name]
    helpful = [each for each in options if each.estimates[name] < now]
    good = (each for each in helpful if now - each.estimates[name] >= 0.1 * (now - plan.limits[name]))
    return next(good, None) or min(helpful, key=lambda each: each.estimates[name], default=None)


def _refusal(asked: Plan, least: Plan) -> str:
    parts = []
    for name in least.over:
        lowered = (
            f", and {figure(least.estimates[name])} at the lowest settings" if least is not asked else ""
        )
        parts.append(
            f"{name} is estimated at {figure(asked.estimates[name])}{lowered}; "
            f"the limit is {figure(least.limits[name])}"
        )
    return f"the run does not fit its budget: {'. '.join(parts)}"


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
