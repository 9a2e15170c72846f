import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests import isolation

HERE = Path(__file__).parent


def test_two_replicas_answer_over_tcp_and_service_outlives_one(pipeline, tiny_model, tmp_path):
    if reason := isolation.skip_reason():
        pytest.skip(reason)
    nodes = ["unshare", "--map-root-user", "--net", "--mount", "bash", HERE / "two_nodes.sh"]
    if (trial := subprocess.run([*nodes, "true"], capture_output=True, text=True, check=False)).returncode:
        pytest.skip(f"cannot make two nodes: {trial.stderr}")
    command = [*nodes, sys.executable, "-m", "tests.pipeline.two_nodes", tiny_model(), tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=False, cwd=HERE.parents[1])
    assert done.returncode == 0, done.stderr
    # The second node's shared memory has no slot, so its replica got the block as a message.
    assert json.loads(done.stdout) == {
        "answers": ["Storage"],
        "slots": [True, False],
        "after": ["Storage", "6543"],
    }
