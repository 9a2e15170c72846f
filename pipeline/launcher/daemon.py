"""A pipeline that a command starts on demand, in a process of its own. It ends with its last client.

It reads its options as one line of JSON, and writes a line for each stage of its start. Whoever
started it counts as a client for as long as its input stays open.
"""

import asyncio
import contextlib
import os
import signal
import sys
import threading
from typing import TYPE_CHECKING, Any

import orjson

from afterturn.pipeline.launcher.options import Options
from afterturn.schemas.errors import AfterturnError

if TYPE_CHECKING:
    from afterturn.pipeline.gateway.core import Core

_POLL_SECONDS = 0.1
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main() -> None:
    with contextlib.suppress(KeyboardInterrupt):
        try:
            _run()
        finally:
            _ignore_signals()  # from here on, nothing would catch the interrupt


def _run() -> None:
    options = Options.model_validate_json(sys.stdin.buffer.readline())
    report = os.fdopen(os.dup(1), "wb", buffering=0)
    _silence(1)
    # The start is settled once it has succeeded or failed. Until then, a starter that leaves ends it.
    settled, starter_gone = threading.Event(), threading.Event()

    def say(**line: Any) -> None:
        with contextlib.suppress(BrokenPipeError):
            report.write(orjson.dumps(line) + b"\n")

    def watch_starter() -> None:
        os.read(0, 1)
        starter_gone.set()
        if not settled.is_set():
            os.kill(os.getpid(), signal.SIGTERM)

    end_on_signals()
    threading.Thread(target=watch_starter, daemon=True).start()
    from afterturn.pipeline.launcher.launcher import Launcher

    try:
        launcher = Launcher(options, lambda stage: say(stage=stage))
    except AfterturnError as error:
        settled.set()
        say(code=error.code, message=str(error))
        return
    with contextlib.closing(launcher):
        launcher.core.ends_with_last_client = True
        settled.set()
        # It showed downloads. Held open, it would make the starter's caller wait for this process.
        _silence(2)
        say(ready=True)
        starter_gone.wait()
        asyncio.run_coroutine_threadsafe(_until_unused(launcher.core), launcher.loop).result()


def end_on_signals() -> None:
    """The first signal unwinds the main thread. Later ones are ignored, so that the clean-up ends."""

    def interrupt(*_: object) -> None:
        _ignore_signals()
        raise KeyboardInterrupt

    for number in _ENDING_SIGNALS:
        # Under nohup, a hang-up is ignored and must stay so.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)


def _ignore_signals() -> None:
    for number in _ENDING_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


async def _until_unused(core: "Core") -> None:
    while core.leases:
        await asyncio.sleep(_POLL_SECONDS)
    core.closing.set()  # on the loop that grants leases, so that none is granted in between


def _silence(descriptor: int) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


if __name__ == "__main__":
    main()
