"""An embedded Ray, as its owner sees it: a private folder and one child process, `node`.

Ray runs under that child, in a session of its own, rather than under the host app. So the host's HOME never
changes, a terminal's Ctrl-C does not reach Ray, and Ray's fate is tied to the host's process rather than to
the thread that happened to start it.
"""

import contextlib
import os
import secrets
import select
import site
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import orjson

from afterturn.pipeline.link.folders import OwnedFolder, clear_abandoned
from afterturn.schemas.errors import AfterturnError

PREFIX = "afterturn-ray-"
# A socket path holds 103 bytes on macOS. Our folder's name takes 25 and Ray adds about 48.
MAX_PARENT_BYTES = 30
START_SECONDS = 180
STOP_SECONDS = 30
# Unless this file is in HOME, Ray probes cloud metadata addresses, even with usage stats off.
BOOTSTRAP_FILE = "ray_bootstrap_config.yaml"

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
}
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
TUNING = {
    "RAY_enable_worker_prestart": "0",  # else one idle worker for each core
    "RAY_prestart_worker_first_driver": "0",
    "RAY_memory_monitor_refresh_ms": "0",  # else a model that nearly fills memory is killed over and over
    "RAY_worker_niceness": "0",  # else replies wait for every other program on the machine
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",  # leave CUDA_VISIBLE_DEVICES alone
}
NO_DASHBOARD = {"RAY_enable_metrics_collection": "0", "RAY_task_events_report_interval_ms": "0"}


class ClusterError(AfterturnError):
    """Ray could not be started or reached."""


class EmbeddedRay:
    """Starts Ray in the background. `wait` tells where it listens; `stop` ends it."""

    def __init__(self, dashboard: bool) -> None:
        parents = _parents()
        for parent in parents[1:]:
            clear_abandoned(parent, PREFIX)
        self._owned = OwnedFolder(parents[0], PREFIX)
        self.folder = self._owned.path
        self.token_path = self.folder / "auth_token"
        # Ray gets the token itself, since the system may clear the file, which is for the dashboard's user.
        token = secrets.token_hex(32)
        self.env = QUIET | LOOPBACK | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token}
        try:
            (self.folder / BOOTSTRAP_FILE).write_text("{}\n")
            self.token_path.touch(mode=0o600)
            self.token_path.write_text(token)
            self._process = self._spawn(dashboard)
        except BaseException:
            self._owned.remove()
            raise

    def wait(self) -> dict[str, Any]:
        """Return `address`, `dashboard_url` and `metrics_port` once Ray is up."""
        assert self._process.stdout is not None
        poller = select.poll()
        poller.register(self._process.stdout, select.POLLIN)
        if not poller.poll(START_SECONDS * 1000):
            raise ClusterError(f"Ray did not start within {START_SECONDS} s.")
        line = self._process.stdout.readline()
        if not line:
            log = (self.folder / "node.log").read_text(errors="replace").strip().splitlines()
            raise ClusterError(f"Ray ended as it started: {log[-1] if log else 'it gave no reason'}")
        outcome: dict[str, Any] = orjson.loads(line)
        if "error" in outcome:
            raise ClusterError(f"Ray could not start: {outcome['error']}")
        return outcome

    def stop(self) -> None:
        try:
            # A byte, because closing the pipe says nothing while a forked child holds a copy of it.
            assert self._process.stdin is not None and self._process.stdout is not None
            with contextlib.suppress(BrokenPipeError), self._process.stdin as pipe:
                pipe.write(b"\n")
            self._process.stdout.close()
            self._process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()  # Ray's own processes share its fate
            self._process.wait()
        self._owned.remove()

    def _spawn(self, dashboard: bool) -> subprocess.Popen[bytes]:
        # The host's Ray settings describe some other cluster: its address, its Redis, its token.
        env = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
        env |= self.env | TUNING | ({} if dashboard else NO_DASHBOARD)
        env |= {"HOME": str(self.folder), "PYTHONUSERBASE": site.getuserbase(), "PYTHONPATH": _import_path()}
        script = Path(__file__).with_name("node.py")
        mode = "dashboard" if dashboard else "plain"
        with (self.folder / "node.log").open("wb") as log:
            return subprocess.Popen(
                [sys.executable, "-P", script, self.folder, str(os.getpid()), mode],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self.folder,
                env=env,
                pass_fds=[self._owned.lock],
                start_new_session=True,
            )


def _parents() -> list[Path]:
    """Where Ray's folders go, the choice for a new one first."""
    preferred = tempfile.gettempdir()
    fits = len(os.fsencode(preferred)) <= MAX_PARENT_BYTES
    return [Path(name) for name in dict.fromkeys([preferred, "/tmp"] if fits else ["/tmp"])]


def _import_path() -> str:
    """The host's `sys.path`, less its own folders, whose modules could shadow those that actors import."""
    own = {Path.cwd(), Path(sys.argv[0] if sys.argv else "").resolve().parent}
    folders = dict.fromkeys(Path(entry).resolve() for entry in sys.path)
    return os.pathsep.join(
        str(folder) for folder in folders if folder not in own or (folder / "afterturn/actors").is_dir()
    )
