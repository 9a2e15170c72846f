"""The process that starts an embedded Ray and outlives none of its parts.

Run as `python -P node.py FOLDER OWNER_PID dashboard|plain`, in the environment that `embedded`
prepares. It writes one line of JSON once Ray is up. When its input closes or its owner dies, it ends every
process under it and removes FOLDER.
"""

import contextlib
import os
import select
import shutil
import signal
import sys
import threading
from typing import Any

import orjson

OBJECT_STORE_BYTES = 80 * 2**20  # just over Ray's minimum: no array travels through the store
GRACE_SECONDS = 1.0


def start(folder: str, dashboard: bool) -> Any:
    """Start the node as `ray.init` would, less the driver and the processes that nothing here uses."""
    from ray._private import utils
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    class PlainNode(Node):
        def start_api_server(self, **_: Any) -> None:
            """With the dashboard off, this process exists only to report usage."""

    if not dashboard:
        # The raylet insists on an agent. Told that the dashboard's libraries are missing, it runs a bare one.
        vars(utils)["get_dashboard_dependency_error"] = lambda: ImportError("the dashboard is off")
    params = RayParams(
        node_ip_address="127.0.0.1",
        dashboard_host="127.0.0.1",
        include_dashboard=dashboard,
        include_log_monitor=False,
        no_monitor=not dashboard,
        num_gpus=0,  # skips detection; an actor that asks for no GPU still sees them all
        object_store_memory=OBJECT_STORE_BYTES,
        # Ray opens its folder to everyone, so that lies inside a private one.
        temp_dir=f"{folder}/r",
        session_name=f"session_{os.getpid()}",  # the default's timestamp lengthens every socket path
    )
    kind = Node if dashboard else PlainNode
    return kind(params, head=True, shutdown_at_exit=False, spawn_reaper=True, ray_init_cluster=True)


def end_descendants() -> None:
    import psutil

    def in_session(process: psutil.Process) -> bool:
        try:
            return os.getsid(process.pid) == os.getpid() and process.status() != psutil.STATUS_ZOMBIE
        except (OSError, psutil.Error):
            return False

    # The session, unlike the family tree, still holds a worker whose raylet has died.
    def remaining() -> list[psutil.Process]:
        return [each for each in psutil.process_iter() if each.pid != os.getpid() and in_session(each)]

    pause = threading.Event()
    while processes := remaining():
        trackers = []
        for process in processes:
            with contextlib.suppress(psutil.Error):
                if "resource_tracker" in " ".join(process.cmdline()):
                    trackers.append(process)
                else:
                    process.kill()
        # Python's resource trackers unlink their dead owners' shared memory, if given a moment.
        for _ in range(50):
            pause.wait(GRACE_SECONDS / 50)
            if not any(map(in_session, trackers)):
                break
        for process in trackers:
            with contextlib.suppress(psutil.Error):
                process.kill()


def main(folder: str, owner: int, dashboard: bool) -> None:
    report = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    import ray  # noqa: F401  (puts Ray's own psutil on the path)

    def watch_owner() -> None:
        # A child forked by the owner can hold the pipe open after the owner has died.
        while os.getppid() == owner and not select.select([0], [], [], 1.0)[0]:
            pass
        os.kill(os.getpid(), signal.SIGTERM)

    def leave(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        try:
            end_descendants()
            shutil.rmtree(folder, ignore_errors=True)
        finally:
            os._exit(0)

    signal.signal(signal.SIGTERM, leave)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})  # the owner's thread may have had it blocked
    watcher = threading.Thread(target=watch_owner)
    watcher.start()
    try:
        node = start(folder, dashboard)
        outcome = {
            "address": node.gcs_address,
            "dashboard_url": f"http://{node.webui_url}" if dashboard else None,
            "metrics_port": node.metrics_export_port if dashboard else None,
        }
    except Exception as error:
        outcome = {"error": f"{type(error).__name__}: {error}"}
    with contextlib.suppress(BrokenPipeError):
        report.write(orjson.dumps(outcome) + b"\n")
    watcher.join()
    leave()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3] == "dashboard")
