"""The actors as Ray knows them: placed, named, restarted, and replaced when they hang."""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import Callable
from typing import Any

import psutil

from afterturn.actors.checkpoint.actor import CheckpointActor
from afterturn.actors.inference.actor import InferenceActor
from afterturn.actors.kernel.actor import KernelActor
from afterturn.actors.optimizer.actor import OptimizerActor
from afterturn.pipeline.launcher.cluster import ClusterError
from afterturn.pipeline.link.link import Link
from afterturn.pipeline.link.roster import Member
from afterturn.schemas.briefing import Briefing
from afterturn.schemas.config import Config
from afterturn.schemas.errors import error_from_code
from afterturn.schemas.messages.control import CHECKPOINT, INFERENCE, KERNEL, OPTIMIZER

log = logging.getLogger(__name__)

_SHELLS = {KERNEL: KernelActor, OPTIMIZER: OptimizerActor, CHECKPOINT: CheckpointActor}
# After this much silence it is worth finding out whether the process is dead or stopped.
_SUSPECT_SECONDS = 2
_STOPPED_SECONDS = 5
_RETRY_START_SECONDS = 10
_EXIT_SECONDS = 3
_BIRTH_SECONDS = 180
# Loading a large model sends no heartbeat.
_LOADING_SECONDS = 1800


def actor_names(config: Config) -> list[str]:
    extra = [f"{INFERENCE}-{number}" for number in range(2, config.cluster.inference_replicas + 1)]
    return [INFERENCE, *extra, *_SHELLS]


class Crew:
    def __init__(self, link: Link, briefing: Briefing, node: str, env: dict[str, str]) -> None:
        self._link = link
        self._roster = link.roster
        self._briefing = briefing
        self._node = node
        self._env = env
        self._namespace = f"afterturn-{secrets.token_hex(4)}"
        self._handles: dict[str, Any] = {}
        self._failing: dict[str, int] = {}

    async def start(self, progress: Callable[[str], None]) -> None:
        import ray

        for name in self._roster.names:
            self._handles[name] = self._create(name)
        try:
            async with asyncio.timeout(_BIRTH_SECONDS):
                await asyncio.gather(*(handle.__ray_ready__.remote() for handle in self._handles.values()))
        except TimeoutError:
            raise ClusterError("Ray did not place the actors: check cluster.inference_resources") from None
        except ray.exceptions.RayError as error:
            raise ClusterError(f"an actor could not start: {str(error).strip().splitlines()[-1]}") from error
        progress(f"Loading {self._briefing.model.name}")
        while not all(map(self._roster.is_usable, self._roster.names)):
            await self._link.next_heartbeat()
            for name, member in self._roster.members.items():
                if failure := member.beat.failure:
                    raise error_from_code(failure.code, failure.message)
                if member.restarts > 2:
                    raise ClusterError(
                        f"the {name} actor dies as it starts; is there enough memory for the model?"
                    )

    async def supervise(self) -> None:
        while True:
            await asyncio.sleep(1)
            self._link.drain()
            for name, member in list(self._roster.members.items()):
                member.silence += 1
                self._failing[name] = self._failing.get(name, 0) + 1 if member.beat.failure else 0
                if not member.dead:
                    await self._check(name, member)

    def stop(self) -> None:
        import ray

        for handle in self._handles.values():
            with contextlib.suppress(Exception):  # the host app may have shut its Ray down already
                if ray.is_initialized():
                    ray.kill(handle)
        processes = [
            process for member in self._roster.members.values() if (process := self._process(member))
        ]
        # Ray is given a moment first, or it would report their deaths to the host app as failures.
        for process in psutil.wait_procs(processes, timeout=_EXIT_SECONDS)[1]:
            with contextlib.suppress(psutil.Error):
                process.kill()

    def _create(self, name: str) -> Any:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        cluster = self._briefing.config.cluster
        # These share memory and the home with the launcher. Only inference can be elsewhere.
        placement: dict[str, Any] = {
            "scheduling_strategy": NodeAffinitySchedulingStrategy(self._node, soft=False)
        }
        if name not in _SHELLS and (cluster.inference_replicas > 1 or cluster.inference_resources):
            resources = dict(cluster.inference_resources)
            placement = {"num_cpus": resources.pop("CPU", 0), "num_gpus": resources.pop("GPU", 0)}
            placement |= {"resources": resources, "scheduling_strategy": "SPREAD"}
        options = {"name": name, "namespace": self._namespace, "max_restarts": -1, "num_cpus": 0} | placement
        shell = ray.remote(_SHELLS.get(name, InferenceActor))
        briefing = self._briefing.model_copy(update={"name": name}).model_dump_json()
        return shell.options(**options, runtime_env={"env_vars": self._env}).remote(briefing)

    async def _check(self, name: str, member: Member) -> None:
        if self._failing[name] >= _RETRY_START_SECONDS:
            self._replace(name, member, "could not start")
        if member.silence < _SUSPECT_SECONDS:
            return
        state = await self._state(name, member)
        limit = self._briefing.config.runtime.hang_seconds if member.beat.ready else _LOADING_SECONDS
        if self._roster.members[name] is not member:
            return
        if state in (psutil.STATUS_DEAD, psutil.STATUS_ZOMBIE):
            if member.beat.retires_after is None:
                log.warning("the %s actor died, and Ray is restarting it", name)
            member.dead = True
            self._link.lose(name)
        elif member.silence > (min(limit, _STOPPED_SECONDS) if state == psutil.STATUS_STOPPED else limit):
            self._replace(name, member, f"was silent for {member.silence} s")

    async def _state(self, name: str, member: Member) -> str:
        import ray

        try:
            if member.beat.peer.node == self._node:
                process = self._process(member)
                return process.status() if process else psutil.STATUS_DEAD
            await asyncio.wait_for(asyncio.shield(self._handles[name].__ray_ready__.remote()), 0.5)
        except (psutil.Error, ray.exceptions.RayActorError):
            return psutil.STATUS_DEAD
        except TimeoutError:
            pass
        return psutil.STATUS_RUNNING

    def _replace(self, name: str, member: Member, reason: str) -> None:
        import ray

        log.warning("the %s actor %s, and is being replaced", name, reason)
        member.dead, self._failing[name] = True, 0
        self._link.lose(name)
        # A stopped process cannot obey Ray's request to exit.
        if process := self._process(member):
            with contextlib.suppress(psutil.Error):
                process.kill()
        else:
            ray.kill(self._handles[name], no_restart=False)

    def _process(self, member: Member) -> psutil.Process | None:
        """The actor's process if it is on this machine, and its id has not since gone to another."""
        peer = member.beat.peer
        with contextlib.suppress(psutil.Error):
            if (
                peer.node == self._node
                and abs((process := psutil.Process(peer.pid)).create_time() - peer.started) < 2
            ):
                return process
        return None
