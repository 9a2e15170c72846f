"""A short run of the fault benchmark: each actor and the launcher is killed once, during teaching."""

import json
import subprocess
import sys
from pathlib import Path


def test_nothing_acknowledged_is_lost(tiny_model):
    script = Path(__file__).parents[1] / "benchmarks" / "faults.py"
    command = [sys.executable, script, "--model", tiny_model(), "--kills", "5", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    figures = json.loads(done.stdout)
    assert figures["lessons acknowledged"] >= 3 and figures["replies during the kills"]
