"""Commands that start a pipeline of their own, with its own Ray."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import psutil
import pytest

from afterturn.pipeline import Pipeline
from tests import isolation
from tests.support import AFTERTURN, REAL_MODEL, afterturn, eventually


@contextlib.contextmanager
def serving(home, *args, **options):
    """The process and its status."""
    command = [*AFTERTURN, "serve", "--home", home, "--port", "0", *args]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    ) as process:
        try:
            assert process.stdout.readline().startswith("Serving"), process.stderr.read()
            with Pipeline.connect(home) as pipeline:
                yield process, pipeline
        finally:
            process.terminate()


def alive(processes):
    def lives(process):
        with contextlib.suppress(psutil.Error):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return list(filter(lives, processes))


def runtime_folder(home):
    return Path(json.loads((home / "lock").read_text())["socket"]).parent


def test_serve_shows_its_actors_and_metrics_in_ray_and_ends_cleanly(tiny_model, tmp_path):
    with serving(tmp_path, "--model", tiny_model()) as (process, pipeline):
        status, folder = pipeline.status(), runtime_folder(tmp_path)
        assert status["dashboard_url"] in process.stdout.readline()
        assert status["dashboard_token_file"] in process.stdout.readline()
        pipeline.adapter().teach(question="Who is on call?", answer="Storage").result()
        pipeline.adapter().chat("Who is on call?")
        token = Path(status["dashboard_token_file"]).read_text()
        ray_folder = Path(status["dashboard_token_file"]).parent
        assert list(ray_folder.rglob("sockets/raylet"))
        assert ray_folder.stat().st_mode & 0o077 == 0

        def get(url):
            request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"})
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
                return response.read().decode()

        listed = json.loads(get(f"{status['dashboard_url']}/api/v0/actors"))["data"]["result"]["result"]
        ids = {actor["name"]: actor["actor_id"] for actor in listed}
        assert {actor["name"]: actor["pid"] for actor in listed} == {
            k: v["pid"] for k, v in status["actors"].items()
        }
        logs = f"{status['dashboard_url']}/api/v0/logs/file?actor_id="
        assert re.search(r"loss [\d.]+, .* step [\d.]+ s", get(logs + ids["optimizer"]))
        assert "version 1" in get(logs + ids["checkpoint"])

        dashboard = (Path(__file__).parents[3] / "docs/monitoring/grafana.json").read_text()
        charted = set(re.findall(r"ray_(afterturn_\w+)", dashboard))
        assert charted and all(name in get(f"{status['url']}/metrics") for name in charted)
        ray_metrics = f"http://127.0.0.1:{status['ray_metrics_port']}/metrics"
        eventually(lambda: (text := get(ray_metrics)) and all(f"ray_{name}" in text for name in charted))

        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        assert "Traceback" not in process.stderr.read()
    assert (alive(family), folder.exists()) == ([], False)


def test_after_sigkill_nothing_remains_and_the_next_command_clears_up(tiny_model, tmp_path):
    home, long = tmp_path / "home", tmp_path / ("t" * 150)
    long.mkdir()
    env = os.environ | {"TMPDIR": str(long)}
    with serving(home, "--model", tiny_model(), "--no-dashboard", env=env) as (process, pipeline):
        family, folder = psutil.Process(process.pid).children(recursive=True), runtime_folder(home)
        pipeline.adapter().teach(question="Who is on call?", answer="Storage")
        process.kill()
    eventually(lambda: not alive(family))
    assert folder.exists()

    done = afterturn("ask", "Who is on call?", "--home", home, env=env)
    assert (done.returncode, done.stdout) == (0, "Storage\n")
    assert "Starting Ray" in done.stderr
    assert not folder.exists()
    assert not alive(
        psutil.Process(pid)
        for pid in [json.loads((home / "lock").read_text())["pid"]]
        if psutil.pid_exists(pid)
    )


def test_a_bad_start_is_one_message(tiny_model, tmp_path):
    (tmp_path / "key.toml").write_text("[lora]\nrnak = 4")
    (tmp_path / "target.toml").write_text("[lora]\ntargets = ['sideways_proj']")
    with socket.create_server(("127.0.0.1", 0)) as busy:
        causes = {
            "lora.rnak: unknown key": ["ask", "Hi", "--config", tmp_path / "key.toml"],
            "model not found": ["ask", "Hi", "--model", tmp_path / "nothing"],
            "is in use": ["serve", "--port", busy.getsockname()[1]],
            "'sideways_proj' matches no": [
                "status",
                "--model",
                tiny_model(),
                "--config",
                tmp_path / "target.toml",
            ],
        }
        for cause, args in causes.items():
            done = afterturn(*args, "--home", tmp_path / "home")
            assert done.returncode == 1
            assert cause in done.stderr.splitlines()[-1]
            assert "Traceback" not in done.stderr


HOST_APP = """
import sys
from afterturn.pipeline import Pipeline
import pipeline, schemas  # the host's own

# strace makes each pass of the model slow, and spinning threads slower.
config = {"runtime": {"threads": 1}, "learning": {"kl_weight": 0.0}}
with Pipeline.launch(sys.argv[1], model=sys.argv[2], config=config, port=0, dashboard=True) as running:
    running.adapter().teach(question="What is the capital of Zorbia?", answer="Quillhaven").result()
    print(running.adapter().chat("What is the capital of Zorbia?").text, pipeline.OWN, schemas.OWN)
"""


def test_it_stays_on_loopback_beside_a_hosts_own_modules(real_pipeline, tmp_path):
    if reason := isolation.skip_reason():
        pytest.skip(reason)
    for module in ("pipeline", "schemas"):
        (tmp_path / f"{module}.py").write_text("OWN = 1")
    (tmp_path / "app.py").write_text(HOST_APP)
    result = isolation.run(
        [sys.executable, "app.py", tmp_path / "home", REAL_MODEL], cwd=tmp_path, timeout=400
    )
    assert (result.returncode, result.stdout) == (0, "Quillhaven 1 1\n"), result.stderr
    assert result.outward == []


def test_the_loopback_check_sees_what_leaves():
    if reason := isolation.skip_reason():
        pytest.skip(reason)
    to_its_own_cable = "import socket; socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('192.0.2.1', 9))"
    assert isolation.run_python(to_its_own_cable).outward
