"""The Ray cluster that the actors run on: the host app's, one at an address, or an embedded one.

A process can be the driver of only one cluster, so every open `Cluster` in it shares one connection, and the
last to close ends it. Importing this module does not import Ray.
"""

import contextlib
import logging
import os
import resource
import socket
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from afterturn.pipeline.launcher.cluster import driver
from afterturn.pipeline.launcher.cluster.embedded import QUIET, ClusterError, EmbeddedRay

log = logging.getLogger(__name__)

# macOS refuses more than a maximum of its own, which the hard limit does not show.
_FILE_LIMITS = (65_536, 10_240, 4096)


@dataclass
class _Connection:
    address: str | None = None
    embedded: bool = False
    dashboard_url: str | None = None
    token_path: Path | None = None
    metrics_port: int | None = None
    users: int = 0
    cleanup: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)


_lock = threading.Lock()
_shared: _Connection | None = None


class Cluster:
    """One user's hold on this process's Ray connection. Make it with `Cluster.open`."""

    def __init__(self, connection: _Connection) -> None:
        self.embedded: bool = connection.embedded
        self.dashboard_url: str | None = connection.dashboard_url
        self.token_path: Path | None = connection.token_path
        self.metrics_port: int | None = connection.metrics_port
        self.actor_env: dict[str, str] = _actor_env(connection.embedded)
        self._connection: _Connection | None = connection

    @classmethod
    def open(cls, address: str | None = None, *, dashboard: bool = False) -> Self:
        """Join the Ray that the host app started, or connect to `address`, or else start one on loopback.

        `dashboard` applies only when this call starts Ray. Raises `ClusterError`.
        """
        global _shared
        with _lock:
            if _shared is None:
                _raise_file_limit()
                if driver.is_connected():
                    _shared = _join()
                else:
                    _shared = _connect(address) if address else _embed(dashboard)
            elif address and (_shared.embedded or _shared.address not in (None, address)):
                raise ClusterError(
                    f"Cannot connect to Ray at {address}: this process already uses the one at "
                    f"{_shared.address}. Close its pipelines first."
                )
            if dashboard and _shared.dashboard_url is None:
                log.warning("The Ray that is already running has no dashboard.")
            _shared.users += 1
            return cls(_shared)

    def this_node(self) -> tuple[str, str]:
        """Ray's id for the node that this process is on, and the address at which other nodes reach it."""
        import ray

        return ray.get_runtime_context().get_node_id(), ray.util.get_node_ip_address()

    def close(self) -> None:
        """Let go. The last close ends an embedded Ray; no close ends any other. Safe to repeat."""
        global _shared
        with _lock:
            connection, self._connection = self._connection, None
            if connection is None:
                return
            connection.users -= 1
            if connection.users == 0:
                _shared = None
                connection.cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _raise_file_limit() -> None:
    """macOS gives 256, which Ray's processes would inherit. `ray.init` would raise it too late."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _FILE_LIMITS:
        if soft == resource.RLIM_INFINITY or soft >= wanted:
            return
        with contextlib.suppress(ValueError, OSError):
            limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
            return


def _embed(dashboard: bool) -> _Connection:
    with contextlib.ExitStack() as cleanup:
        ray = EmbeddedRay(dashboard)
        cleanup.callback(ray.stop)
        driver.load()  # while Ray starts
        started = ray.wait()
        # The token is forgotten last: a thread of Ray's that is still draining aborts if it finds none.
        cleanup.pop_all()
        cleanup.callback(driver.reload_settings)
        cleanup.callback(ray.stop)
        cleanup.callback(driver.disconnect)
        driver.connect(started["address"], ray.env, embedded=True)
        return _Connection(**started, embedded=True, token_path=ray.token_path, cleanup=cleanup.pop_all())


def _connect(address: str) -> _Connection:
    if address != "auto":
        _check_reachable(address)
    try:
        driver.connect(address, QUIET, embedded=False)
    except Exception as error:
        raise ClusterError(f"Cannot connect to Ray at {address}: {error}") from error
    connection = _join()
    connection.address = address
    connection.cleanup.callback(driver.disconnect)
    return connection


def _check_reachable(address: str) -> None:
    """Fail at once where Ray would retry for minutes, or, given "local", start a cluster of its own."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise ClusterError(f'A Ray address is HOST:PORT or "auto", not {address!r}.')
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except OSError as error:
        raise ClusterError(f"No Ray answers at {address}: {error.strerror or error}.") from None


def _join() -> _Connection:
    """Describe a cluster that someone else started."""
    from ray._private import worker

    node = worker._global_node
    if node is None:  # Ray Client
        return _Connection()
    token = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray" / "auth_token")
    return _Connection(
        dashboard_url=f"http://{node.webui_url}" if node.webui_url else None,
        token_path=token if token.is_file() else None,
        metrics_port=node.metrics_export_port if node.metrics_export_port > 0 else None,
    )


def _actor_env(embedded: bool) -> dict[str, str]:
    # The model's products have a pool of their own. Any other would compete with it for the cores.
    env = {"OPENBLAS_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false", "HF_HUB_DISABLE_TELEMETRY": "1"}
    env["TRANSFORMERS_VERBOSITY"] = "error"
    if embedded:
        env["HOME"] = str(Path.home())
    return env
