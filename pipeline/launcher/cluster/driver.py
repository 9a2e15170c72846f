"""Connects this process to a Ray cluster, without the liberties that `ray.init` takes with its host.

Ray has no settings for most of them, so this file reaches into its private modules.
"""

import contextlib
import faulthandler
import logging
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

log = logging.getLogger(__name__)


def is_connected() -> bool:
    ray = sys.modules.get("ray")
    return ray is not None and bool(ray.is_initialized())


def load() -> None:
    """Import Ray, keeping the host's exception hook, log records and environment."""
    if "ray" in sys.modules:
        return
    hook, factory, names = sys.excepthook, logging.getLogRecordFactory(), set(os.environ)
    # With auto-connect on, a stray call after `disconnect` would start a Ray with its outward defaults.
    with _environment({"RAY_ENABLE_AUTO_CONNECT": os.environ.get("RAY_ENABLE_AUTO_CONNECT", "0")}):
        import ray  # noqa: F401
    sys.excepthook = hook
    logging.setLogRecordFactory(factory)
    for name in set(os.environ) - names:
        if name.startswith(("RAY_", "SPT_")):
            del os.environ[name]
    logging.getLogger("ray").handlers = [logging.NullHandler()]


def connect(address: str, env: Mapping[str, str], *, embedded: bool) -> None:
    """Become a driver of the cluster at `address`, with `env` in force only while connecting."""
    load()
    import ray
    from ray._private import ray_constants, utils, worker

    class Job(ray.job_config.JobConfig):
        def _serialize(self) -> Any:
            # Ray would put the host's working directory and script folder first on each actor's path.
            self._py_driver_sys_path: list[str] = []
            return super()._serialize()

    constants = {
        "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": True,
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": False,  # under `uv run`, Ray would upload the working directory
    }
    changes: dict[str, str | None] = {"PYTHONBREAKPOINT": os.environ.get("PYTHONBREAKPOINT")}
    if embedded:
        constants["ENABLE_RAY_CLUSTER"] = False  # read from the environment at import, perhaps long ago
        changes |= {name: None for name in os.environ if name.startswith("RAY_")}
    with (
        _environment(changes | dict(env)),
        _replaced(ray_constants, **constants),
        _replaced(utils, set_sigterm_handler=lambda handler: None),
        _replaced(faulthandler, enable=lambda *args, **kwargs: None),
        _replaced(worker, listen_error_messages=_log_errors, logger=log.getChild("init")),
        _replaced(logging.getLogger("ray"), handlers=[logging.NullHandler()]),
        _replaced(worker, setup_logger=lambda *args: None),
    ):
        worker.logger.setLevel(logging.ERROR)
        if embedded:
            reload_settings()
        ray.init(address, job_config=Job(), log_to_driver=False)


def disconnect() -> None:
    import ray

    ray.shutdown()


def reload_settings() -> None:
    """Have Ray read its settings and token from the environment again. It caches both for the process."""
    from ray import _raylet

    native: Any = _raylet
    native.Config.initialize("")
    native.AuthenticationTokenLoader.instance().reset_cache()


def _log_errors(worker: Any, stopped: Any) -> None:
    """Stands in for the thread that prints an actor's death, even with `log_to_driver` off."""
    subscriber = worker.gcs_error_subscriber
    with contextlib.suppress(OSError):
        subscriber.subscribe()
        while not stopped.is_set():
            _, error = subscriber.poll()
            if error is not None:
                log.info("Ray: %s", error["error_message"])


@contextlib.contextmanager
def _replaced(target: object, **values: object) -> Iterator[None]:
    before = {name: getattr(target, name) for name in values}
    vars(target).update(values)
    try:
        yield
    finally:
        vars(target).update(before)


@contextlib.contextmanager
def _environment(changes: Mapping[str, str | None]) -> Iterator[None]:
    def apply(values: Mapping[str, str | None]) -> None:
        for name, value in values.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    before = {name: os.environ.get(name) for name in changes}
    apply(changes)
    try:
        yield
    finally:
        apply(before)
