"""A daemon that could not start has told its starter why, and must add nothing on its way out."""

import json
import signal
import subprocess
import sys

import pytest

from afterturn.pipeline.launcher.options import Options
from afterturn.schemas.config import Config

# Holds the process in its exit, which is otherwise over too soon to meet a signal but by chance.
SLOW_TO_EXIT = """
import atexit, runpy, sys, time

@atexit.register
def linger():
    print("exiting", file=sys.stderr, flush=True)
    time.sleep(1)

runpy.run_module("afterturn.pipeline.launcher.daemon", run_name="__main__")
"""


@pytest.mark.parametrize("number", [None, signal.SIGTERM, signal.SIGINT])
def test_its_exit_is_silent_when_the_starter_leaves_or_a_signal_comes(tmp_path, number):
    options = Options(home=str(tmp_path / "home"), config=Config(), model=str(tmp_path / "nothing"))
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-P", "-c", SLOW_TO_EXIT], text=True, **pipes) as daemon:
        print(options.model_dump_json(), file=daemon.stdin, flush=True)
        assert daemon.stderr.readline() == "exiting\n"
        if number:
            daemon.send_signal(number)
        said, complaints = daemon.communicate(timeout=60)
    assert "model not found" in json.loads(said.splitlines()[-1])["message"]
    assert (daemon.returncode, complaints) == (0, "")
