"""A command attaches to the pipeline that runs on its home, or else starts one."""

import contextlib
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson
import psutil

from afterturn.pipeline.cli import output
from afterturn.pipeline.cli.options import Target
from afterturn.pipeline.client.pipeline import NotRunning, Pipeline
from afterturn.pipeline.launcher.home_lock import holder
from afterturn.pipeline.launcher.options import Options
from afterturn.pipeline.launcher.settings import home_folder, load_config
from afterturn.schemas.errors import AfterturnError, Conflict, Unavailable, error_from_code

_STOP_SECONDS = 30
_STARTS = 20


@contextlib.contextmanager
def attached(target: Target) -> Iterator[Pipeline]:
    home = home_folder(target.home)
    options = Options(
        home=str(home), config=load_config(target.config, home), model=target.model, relearn=target.relearn
    )
    with contextlib.ExitStack() as cleanup:
        pipeline = _connect(options)
        cleanup.callback(_leave, pipeline)
        status = pipeline.status()
        _check_matches(target, options, status)
        for warning in status["warnings"]:
            output.note(f"warning: {warning}", "yellow")
        yield pipeline


def _connect(options: Options) -> Pipeline:
    """One that another command started may end, with that command, before this one has attached."""
    with contextlib.suppress(NotRunning):
        return Pipeline.connect(options.home)
    for _ in range(_STARTS - 1):
        with contextlib.suppress(NotRunning), _daemon(options):
            return Pipeline.connect(options.home)
    with _daemon(options):
        return Pipeline.connect(options.home)


@contextlib.contextmanager
def _daemon(options: Options) -> Iterator[None]:
    """Starts one, and keeps it alive until the block has attached."""
    command = [sys.executable, "-P", "-m", "afterturn.pipeline.launcher.daemon"]
    # In a session of its own, so that Ctrl-C here does not end it for its other clients.
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
    assert process.stdin is not None and process.stdout is not None
    ready = False
    try:
        with process.stdin as pipe, process.stdout as lines:
            pipe.write(options.model_dump_json().encode() + b"\n")
            pipe.flush()
            try:
                _follow(lines)
                ready = True
            except Conflict as error:
                if "is held by" not in str(error):  # else another command started one first
                    raise
            yield
    finally:
        if not ready:
            process.wait()


def _follow(lines: Iterator[bytes]) -> None:
    with output.stages() as show:
        for line in map(orjson.loads, lines):
            if "stage" in line:
                show(line["stage"])
            elif "code" in line:
                raise error_from_code(line["code"], line["message"])
            else:
                return
    raise AfterturnError("the pipeline ended as it started; `afterturn serve` shows its log")


def _check_matches(target: Target, options: Options, status: dict[str, Any]) -> None:
    model = target.model or (target.config and options.config.model)
    if model and status["model"] not in (model, str(Path(model).expanduser().resolve())):
        raise Conflict(f"process {status['pid']} runs this home with {status['model']}, not {model}")
    if target.config and options.config.model_dump() | {"model": None} != status["config"] | {"model": None}:
        raise Conflict(
            f"process {status['pid']} runs this home with another config: end it, or leave out --config"
        )


def _leave(pipeline: Pipeline) -> None:
    """The last client waits for the pipeline's end, so that a finished command leaves nothing running."""
    try:
        status = pipeline.status()
    except Unavailable:
        return
    finally:
        pipeline.close()
    if not status["ends_with_last_client"] or status["clients"] > 1:
        return
    deadline = time.monotonic() + _STOP_SECONDS
    with contextlib.suppress(psutil.Error):
        process, closing_by = psutil.Process(status["pid"]), time.monotonic() + 1
        while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
            still = holder(Path(status["home"]))
            if time.monotonic() > closing_by and still is not None and still.socket:
                return  # another client came just in time
            time.sleep(0.05)
