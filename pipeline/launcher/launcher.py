"""Brings a pipeline up in this process, and takes all of it down again.

The cheap checks come first, so that a mistake is reported before Ray is started. The coach and the
gateway then run on one asyncio loop, in a thread of their own.
"""

import asyncio
import atexit
import contextlib
import os
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from afterturn.actors import hub
from afterturn.actors.runtime.mailbox import Mailbox, new_keys
from afterturn.pipeline.gateway import guard, listening
from afterturn.pipeline.gateway.core import Core
from afterturn.pipeline.launcher.closed_home import stored_model
from afterturn.pipeline.launcher.cluster import Cluster
from afterturn.pipeline.launcher.crew import Crew, actor_names
from afterturn.pipeline.launcher.default_model import default_model
from afterturn.pipeline.launcher.home_lock import HomeLock
from afterturn.pipeline.launcher.options import Options
from afterturn.pipeline.launcher.upkeep import Upkeep
from afterturn.pipeline.link.folders import runtime_folder
from afterturn.pipeline.link.link import Link
from afterturn.pipeline.link.roster import Roster
from afterturn.schemas.briefing import Briefing
from afterturn.schemas.config import Config
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.home import refuse_other_model
from afterturn.schemas.messages.control import LAUNCHER, Peer
from afterturn.schemas.versions import ModelIdentity

Progress = Callable[[str], None]


class Launcher:
    core: Core
    socket_path: str

    def __init__(self, options: Options, progress: Progress) -> None:
        self.loop = asyncio.new_event_loop()
        self._options = options
        self._progress = progress
        self._pid = os.getpid()
        self._cleanup = contextlib.ExitStack()
        self._cleanup.callback(self.loop.close)
        self._closing = threading.Lock()
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        atexit.register(self.close)

    def close(self) -> None:
        if os.getpid() == self._pid:  # a forked child must not end its parent's pipeline
            atexit.unregister(self.close)
            with self._closing:
                self._cleanup.close()

    def _start(self) -> None:
        options, cleanup = self._options, self._cleanup
        if options.port is not None:
            listening.check_host(options.host, options.api_key)
        self._origins = guard.allowed_origins(options.allow_origins, options.api_key)
        lock = HomeLock(Path(options.home))
        cleanup.callback(lock.release)
        public = (
            None
            if options.port is None
            else cleanup.enter_context(listening.bind(options.host, options.port))
        )
        model, config = self._find_models(), self._with_reranker_found(options.config)
        folder = runtime_folder()
        cleanup.callback(folder.remove)
        self.socket_path = str(folder.path / "http.sock")

        self._progress("Starting Ray")
        cluster = cleanup.enter_context(Cluster.open(options.ray_address, dashboard=options.dashboard))
        ray_folders = [cluster.token_path.parent] if cluster.embedded and cluster.token_path else []
        self._upkeep = Upkeep([folder.path, *ray_folders])
        node, host = cluster.this_node()
        placed = options.config.cluster
        may_be_remote = not cluster.embedded and (placed.inference_replicas > 1 or placed.inference_resources)
        keys = new_keys() if may_be_remote else None
        mailbox = Mailbox(str(folder.path), keys, host)
        cleanup.callback(mailbox.close)
        briefing = Briefing(
            name=LAUNCHER,
            launcher=mailbox.address,
            runtime_folder=str(folder.path),
            home=options.home,
            model=model,
            config=config,
            relearn=options.relearn,
            keys=keys,
        )

        self._progress("Starting the actors")
        me = Peer(name=LAUNCHER, address=mailbox.address, pid=self._pid, node=node, started=0)
        link = Link(mailbox, Roster(me, actor_names(options.config)), options.config.runtime.request_seconds)
        crew = Crew(link, briefing, node, cluster.actor_env)
        cleanup.callback(crew.stop)
        self.loop.add_reader(mailbox.inbox.fileno(), link.drain)
        addresses = {
            "url": public and listening.url(public),
            "dashboard_url": cluster.dashboard_url,
            "dashboard_token_file": cluster.dashboard_url and cluster.token_path and str(cluster.token_path),
            "ray_metrics_port": cluster.metrics_port,
        }
        ready: Future[None] = Future()
        self._run_in_thread(self._live(briefing, link, crew, public, addresses, ready), ready)
        lock.announce(self.socket_path)
        cleanup.callback(lock.announce, None)

    def _find_models(self) -> ModelIdentity:
        options, home = self._options, Path(self._options.home)
        stored = stored_model(home)
        name = options.model or options.config.model or (stored and stored.name)
        if name:
            self._progress(f"Finding {name}")
        else:
            name = (choice := default_model()).name
            self._progress(f"Finding {choice}")
        model = hub.identify(name, hub.locate(name))
        if not options.relearn:
            refuse_other_model(home, stored, model)
        hub.locate(options.config.encoder)
        return model

    def _with_reranker_found(self, config: Config) -> Config:
        """A machine that cannot reach the hub, and has its other models in folders, must still start."""
        try:
            if config.reranker:
                hub.locate(config.reranker)
        except InvalidInput as error:
            if config.reranker != Config().reranker:
                raise
            self._progress(f"Recall will be less accurate, as it lacks its reranker: {error}")
            return config.model_copy(update={"reranker": ""})
        return config

    def _run_in_thread(self, life: Any, ready: Future[None]) -> None:
        task = self.loop.create_task(life)

        def run() -> None:
            with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
                runner.get_loop().run_until_complete(asyncio.wait([task]))
            if not ready.done() and not task.cancelled():
                ready.set_exception(task.exception() or RuntimeError("the pipeline ended as it started"))

        def stop() -> None:
            with contextlib.suppress(RuntimeError):  # the loop has ended already
                self.loop.call_soon_threadsafe(task.cancel)
            thread.join()

        thread = threading.Thread(target=run, name="afterturn", daemon=True)
        thread.start()
        self._cleanup.callback(stop)
        ready.result()

    async def _live(
        self,
        briefing: Briefing,
        link: Link,
        crew: Crew,
        public: socket.socket | None,
        addresses: dict[str, Any],
        ready: Future[None],
    ) -> None:
        link.drain()
        await crew.start(self._progress)
        supervising = asyncio.create_task(crew.supervise())
        core = self.core = await Core.assemble(briefing, link, addresses)
        coaching = asyncio.create_task(core.coach.run())
        async with listening.serve(core, self.socket_path, public, self._options.api_key, self._origins):
            ready.set_result(None)
            try:
                while True:
                    await asyncio.sleep(2)
                    core.measure()
                    self._upkeep.run()
            finally:
                for task in (coaching, supervising):
                    task.cancel()
