"""The Ray shell. Ray places, names and restarts it; all its messages travel over ZeroMQ."""

import logging
import os
import sys
import threading
from collections.abc import Callable

from afterturn.actors.runtime.loop import Loop
from afterturn.actors.runtime.service import Service
from afterturn.schemas.briefing import Briefing

log = logging.getLogger(__name__)


class Shell:
    """Ray repeats only `__init__` at a restart, so that is where the loop starts."""

    def __init__(self, briefing: str) -> None:
        import ray

        self._briefing = Briefing.model_validate_json(briefing)
        os.umask(0o077)
        _log_to_stdout()
        loop = Loop(self._briefing, ray.get_runtime_context().get_node_id(), ray.util.get_node_ip_address())
        # The service is built on this thread too: MLX's streams belong to the thread that made them.
        threading.Thread(target=_live, args=(loop, lambda: self.build(self._briefing)), daemon=True).start()

    def __repr__(self) -> str:
        return self._briefing.name

    def build(self, briefing: Briefing) -> Service:
        raise NotImplementedError


def _live(loop: Loop, build: Callable[[], Service]) -> None:
    try:
        loop.run(build)
        log.info("restarting on request")
    except BaseException:
        log.exception("the event loop failed")
    finally:
        sys.stdout.flush()
        os._exit(1)  # Ray restarts an actor only if its end was not graceful


def _log_to_stdout() -> None:
    """Ray shows an actor's standard output in the dashboard."""
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logger = logging.getLogger("afterturn")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)
