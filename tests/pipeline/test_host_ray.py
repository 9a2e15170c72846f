import os
import subprocess
import sys

from huggingface_hub import constants

HOST_APP = """
import sys, psutil, ray
from afterturn.pipeline import Pipeline

ray.init(num_cpus=1, include_dashboard=False, object_store_memory=80 * 2**20, log_to_driver=False)
with Pipeline.launch(sys.argv[1], model=sys.argv[2]) as pipeline:
    pipeline.adapter().teach(question="Who is on call?", answer="Storage").result()
    print(pipeline.adapter().chat("Who is on call?").text)
    print(*sorted(each["name"] for each in ray.util.list_named_actors(all_namespaces=True)))
    actors = [psutil.Process(actor["pid"]) for actor in pipeline.status()["actors"].values()]
left = psutil.wait_procs(actors, timeout=60)[1]
print(len(left), "left;", ray.get(ray.remote(lambda: "Ray goes on").remote()))
"""


def test_it_joins_the_hosts_ray_and_leaves_it_running(pipeline, tiny_model, tmp_path):
    # These keep the host's own Ray on loopback, with no probes of metadata addresses and no usage reports.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    env = os.environ | {
        "HOME": str(tmp_path),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_ADDRESS": "local",
        "HF_HUB_CACHE": constants.HF_HUB_CACHE,
    }
    command = [sys.executable, "-P", "-c", HOST_APP, tmp_path / "home", tiny_model()]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [
        "Storage",
        "checkpoint inference kernel optimizer",
        "0 left; Ray goes on",
    ]
