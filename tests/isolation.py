"""Runs a command in a network namespace of its own and reports whatever it does beyond loopback.

The namespace has an address and a default route, so an outward attempt is made and seen, but the route leads
to the other end of a cable inside the same namespace, so the attempt goes nowhere.

    @pytest.mark.skipif(bool(isolation.skip_reason()), reason=isolation.skip_reason())
    def test_stays_home():
        result = isolation.run_python("...")
        assert result.returncode == 0, result.stderr
        assert result.outward == []
"""

import contextlib
import functools
import ipaddress
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

_UNSHARE = ["unshare", "--map-root-user", "--net"]
# IPv6 is off on the cable, where the kernel's own announcements would count as packets sent.
_SETUP = """
set -e
PATH="$PATH:/usr/sbin:/sbin"
ip link set lo up
ip link add out type veth peer name void
for end in out void; do
    [ ! -d /proc/sys/net/ipv6 ] || ip link set $end addrgenmode none
    ip link set $end up
done
ip address add 192.0.2.2/24 dev out
ip neighbour add 192.0.2.1 lladdr 02:00:00:00:00:01 dev out
ip route add default via 192.0.2.1
"""
_CALLS = "bind,connect,sendto,sendmsg,sendmmsg"
_STRACE = ["strace", "-f", "-qq", "--seccomp-bpf", "-s0", "-e", "signal=none", "-e", f"trace={_CALLS}"]
_ADDRESS = re.compile(r'inet_addr\("([^"]+)"\)|inet_pton\(AF_INET6, "([^"]+)"')


@dataclass(frozen=True)
class Result:
    returncode: int
    stdout: str
    stderr: str
    outward: list[str]
    """One line for each listener, bind, connection or send that was not on loopback."""


@functools.cache
def skip_reason() -> str:
    """Why no namespace can be made here, or an empty string if one can."""
    if sys.platform != "linux":
        return "network namespaces need Linux"
    problem = _failure([*_UNSHARE, "sh", "-c", _SETUP])
    return problem and f"cannot make a network namespace: {problem}"


def run(
    command: Sequence[str | Path],
    *,
    timeout: float = 120,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    trace: bool = True,
) -> Result:
    """Run `command` there. `env` adds to this process's environment.

    Sockets are sampled and packets counted. With `trace`, and where strace works, every call is seen too, and
    the run lasts until the command's last descendant has ended. Raises `TimeoutExpired` after `timeout`.
    """
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        calls, seen = folder / "calls", folder / "seen"
        tracer = [*_STRACE, "-o", calls] if trace and _can_trace() else []
        # A proxy on loopback would hide an outward request.
        inherited = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")}
        with (folder / "out").open("w") as out, (folder / "err").open("w") as err:
            process = subprocess.Popen(
                [*_UNSHARE, sys.executable, "-P", __file__, seen, *tracer, *command],
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                env=inherited | dict(env or {}),
                cwd=cwd,
                start_new_session=True,
            )
        try:
            process.wait(timeout)
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        stdout, stderr = (folder / "out").read_text(), (folder / "err").read_text()
        assert seen.exists(), f"the command did not run: {stderr}"
        outward = json.loads(seen.read_text()) + (list(_outward_calls(calls)) if tracer else [])
        return Result(process.returncode, stdout, stderr, outward)


def run_python(source: str, *args: str | Path, **options) -> Result:
    """Run Python `source` there, with `args` in `sys.argv[1:]`. Takes the options of `run`."""
    return run([sys.executable, "-c", source, *args], **options)


@functools.cache
def _can_trace() -> bool:
    return not _failure([*_UNSHARE, *_STRACE, "true"])


def _failure(command: list[str]) -> str:
    if shutil.which(command[0]) is None:
        return f"{command[0]} is not installed"
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return (done.stderr.strip() or f"exit status {done.returncode}") if done.returncode else ""


def _is_loopback(address: str | bytes) -> bool:
    parsed = ipaddress.ip_address(address)
    return (getattr(parsed, "ipv4_mapped", None) or parsed).is_loopback


def _outward_calls(log: Path) -> Iterator[str]:
    with log.open(errors="replace") as lines:
        for line in lines:
            if not all(_is_loopback(v4 or v6) for v4, v6 in _ADDRESS.findall(line)):
                yield line.strip()


def _outward_sockets() -> Iterator[str]:
    for kind in ("tcp", "tcp6", "udp", "udp6"):
        with contextlib.suppress(FileNotFoundError):
            for line in Path("/proc/net", kind).read_text().splitlines()[1:]:
                host, port = line.split()[1].split(":")
                # The kernel prints each 32-bit word of the address in the machine's byte order.
                packed = b"".join(
                    int(word, 16).to_bytes(4, sys.byteorder) for word in re.findall(".{8}", host)
                )
                if not _is_loopback(packed):
                    yield f"{kind} socket on {ipaddress.ip_address(packed)} port {int(port, 16)}"


def _packets_sent() -> int:
    rows = (line.replace(":", " ").split() for line in Path("/proc/net/dev").read_text().splitlines())
    return next(int(row[10]) for row in rows if row[0] == "out")


def _watch(report: Path, command: list[str]) -> int:
    """Runs inside the namespace."""
    subprocess.run(["sh", "-c", _SETUP], check=True)
    before, seen = _packets_sent(), set()
    process = subprocess.Popen(command)
    while process.poll() is None:
        seen.update(_outward_sockets())
        time.sleep(0.2)
    if sent := _packets_sent() - before:
        seen.add(f"{sent} packets sent outward")
    report.write_text(json.dumps(sorted(seen)))
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


if __name__ == "__main__":
    sys.exit(_watch(Path(sys.argv[1]), sys.argv[2:]))
