"""With this folder on PYTHONPATH, a process's Neural Engine is the interpreter, or a faulty one."""

import os
import signal

import mil_interpreter
from aneforge._runtime import E5RT


def _crash(*_, **__):
    os.kill(os.getpid(), signal.SIGKILL)


E5RT.compile = mil_interpreter.Engine().compile
match os.environ.get("SIMULATED_FAULT"):
    case "crash":
        E5RT.compile = _crash
    case "zeros":
        mil_interpreter.ALIGNMENT = 10**6
