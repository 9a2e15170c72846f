"""A running pipeline's parts, wired together. They all live on one asyncio loop."""

import asyncio
import os
import time
from dataclasses import dataclass, field
from typing import Any

from afterturn.pipeline.link.events import Events
from afterturn.pipeline.link.ledger import Ledger
from afterturn.pipeline.link.link import Link
from afterturn.pipeline.link.metrics import Metrics
from afterturn.pipeline.link.services import Services
from afterturn.pipeline.memory.curator import Curator
from afterturn.pipeline.memory.progress import Progress
from afterturn.pipeline.memory.replies import RecentReplies
from afterturn.pipeline.memory.turns import Turns
from afterturn.pipeline.training.coach import Coach
from afterturn.pipeline.training.habits.learner import Habits
from afterturn.pipeline.training.runs.open_runs import Runs
from afterturn.pipeline.training.study.studies import Studies
from afterturn.pipeline.training.trainers import Trainers
from afterturn.schemas.api import DEFAULT_ADAPTER
from afterturn.schemas.briefing import Briefing
from afterturn.schemas.messages.serving import Describe, Description


@dataclass
class Core(Services):
    events: Events
    coach: Coach
    curator: Curator
    turns: Turns
    trainers: Trainers
    runs: Runs
    replies: RecentReplies
    progress: Progress
    studies: Studies
    # Where it can be reached, for `status`.
    addresses: dict[str, Any]
    # Clients that keep a pipeline alive that was started on demand.
    leases: int = 0
    ends_with_last_client: bool = False
    closing: asyncio.Event = field(default_factory=asyncio.Event)
    started: float = field(default_factory=time.time)

    @classmethod
    async def assemble(cls, briefing: Briefing, link: Link, addresses: dict[str, Any]) -> "Core":
        config, events = briefing.config, Events()
        metrics, ledger = Metrics(to_ray=bool(addresses.get("ray_metrics_port"))), Ledger(link, events)
        model = await link.ask([await link.replica()], Describe(), Description)
        spec = model.spec
        await ledger.refresh(check_files=True)
        coach, curator = Coach(link, ledger, metrics, config, spec), Curator(link, ledger, config)
        turns = Turns(link, ledger, curator, metrics, config)
        habits = Habits(link, ledger, metrics, config.habits, model)
        coach.learners["example"] = coach.rebuilders["habit"] = habits
        coach.before_learning.insert(0, turns.listener.refiner.refine)
        trainers = Trainers(link, ledger, metrics, spec)
        parts = (events, coach, curator, turns, trainers, Runs(link, metrics))
        replies, progress = RecentReplies(config.limits.rateable_replies), Progress(ledger, metrics)
        curator.on_erase.append(replies.erase)
        studies = Studies(Services(briefing, spec, link, metrics, ledger), model)
        coach.chores.append(studies)
        return cls(briefing, spec, link, metrics, ledger, *parts, replies, progress, studies, addresses)

    @property
    def can_answer(self) -> bool:
        return any(map(self.link.roster.is_up, self.link.roster.replicas))

    @property
    def training(self) -> bool:
        return bool(self.ledger.due() or self.curator.recording)

    def measure(self) -> None:
        pending = sum(info.lessons.get("pending", 0) for info in self.ledger.adapters.values())
        self.metrics.record("queue_depth", pending, "lessons")
        self.metrics.record("queue_depth", self.turns.under_way, "replies")
        self.metrics.record_actors(self.link.roster)

    def status(self) -> dict[str, Any]:
        self.measure()
        roster, default = self.link.roster, self.ledger.info(DEFAULT_ADAPTER)
        actors: dict[str, dict[str, Any]] = {
            name: {"pid": member.beat.peer.pid, "node": member.beat.peer.node, "ready": roster.is_up(name)}
            | {"restarts": member.restarts, **member.beat.report}
            for name in roster.names
            if (member := roster.members.get(name))
        }
        warnings = [warning for actor in actors.values() for warning in actor.pop("warnings", [])]
        return {
            "active": self.can_answer,
            "training": self.training,
            "model": self.briefing.model.name,
            "home": self.briefing.home,
            "pid": os.getpid(),
            "uptime_seconds": round(time.time() - self.started, 1),
            "clients": self.leases,
            "ends_with_last_client": self.ends_with_last_client,
            **self.addresses,
            "actors": actors,
            "adapters": {
                name: info.model_dump(exclude={"name"}) for name, info in self.ledger.adapters.items()
            },
            "metrics": self.metrics.latest,
            "warnings": list(dict.fromkeys([*warnings, *map(str, self.ledger.stalled.values())])),
            "config": self.briefing.config.model_dump(),
            # For jit-lora's clients, which know only the default adapter.
            "model_key": self.briefing.model.name,
            "total_steps": default.steps,
            "last_loss": self.metrics.latest.get("loss", 0.0),
            "trainable_params": default.parameters or self.spec.size,
        }
