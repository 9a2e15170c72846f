"""Runs inside two_nodes.sh: starts a Ray node in each namespace, and a pipeline across them."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from afterturn.pipeline import Pipeline
from tests.support import eventually

QUESTION = "Who is on call?"
HEAD, SECOND = "192.0.2.1", "192.0.2.2"


def end(process):
    with contextlib.suppress(psutil.Error):
        for each in [process, *process.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                each.kill()


def start_node(cleanup, folder, address, *args, enter=()):
    """With the settings that keep Ray from probing metadata addresses and from reporting usage."""
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    env = os.environ | {
        "HOME": str(folder),
        "RAY_enable_worker_prestart": "0",
        "RAY_prestart_worker_first_driver": "0",
    }
    command = [*enter, sys.executable, "-P", "-m", "ray.scripts.scripts", "start", "--block", *args]
    command += [
        "--node-ip-address",
        address,
        "--resources",
        '{"model": 1}',
        "--object-store-memory",
        "80000000",
    ]
    node = subprocess.Popen(
        command, env=env | {"PYTHONUNBUFFERED": "1"}, stdout=subprocess.PIPE, text=True, cwd=folder
    )
    cleanup.callback(end, psutil.Process(node.pid))
    assert any("Ray runtime started" in line for line in node.stdout), "the node did not start"
    return psutil.Process(node.pid)


def main(model, home):
    from huggingface_hub import constants

    os.environ |= {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",
        "RAY_AUTH_MODE": "disabled",
    }
    os.environ["HF_HUB_CACHE"] = constants.HF_HUB_CACHE  # the nodes have another HOME
    with contextlib.ExitStack() as cleanup:
        folder = Path(
            cleanup.enter_context(tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True))
        )
        start_node(cleanup, folder, HEAD, "--head", "--include-dashboard=false", "--temp-dir", str(folder))
        enter = [
            "nsenter",
            "--target",
            os.environ["SECOND_NODE"],
            "--net",
            "--mount",
            "--preserve-credentials",
        ]
        second = start_node(cleanup, folder, SECOND, "--address", f"{HEAD}:6379", enter=enter)
        config = {"cluster": {"inference_replicas": 2, "inference_resources": {"model": 1.0}}}
        config |= {"kernel": {"backend": "numpy"}}
        pipeline = cleanup.enter_context(
            Pipeline.launch(home, model=model, config=config, ray_address=f"{HEAD}:6379")
        )
        adapter = pipeline.adapter()

        def replicas():
            actors = pipeline.status()["actors"]
            here = actors["optimizer"]["node"]
            return {
                actor["node"] == here: actor for name, actor in actors.items() if name.startswith("inference")
            }

        def both_hold_the_block():
            with ThreadPoolExecutor(4) as pool:
                answers.update(reply.text for reply in pool.map(adapter.chat, [QUESTION] * 8))
            return [each["resident_blocks"] for each in replicas().values()] == [1, 1]

        answers = set()
        adapter.teach(question=QUESTION, answer="Storage").result()
        eventually(both_hold_the_block)
        remote = Path(f"/proc/{replicas()[False]['pid']}/root/dev/shm")
        slots = [len(list(shm.rglob("*.slot"))) > 0 for shm in (Path("/dev/shm"), remote)]
        end(second)
        after = adapter.chat(QUESTION).text
        adapter.teach(question="Which port?", answer="6543").result()
        seen = {
            "answers": sorted(answers),
            "slots": slots,
            "after": [after, adapter.chat("Which port?").text],
        }
        print(json.dumps(seen))


if __name__ == "__main__":
    main(*sys.argv[1:])
