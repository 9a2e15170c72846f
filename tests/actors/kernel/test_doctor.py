import os
from pathlib import Path

import orjson
import pytest

from afterturn.actors.kernel.checks import is_apple_silicon
from afterturn.pipeline.launcher.diagnosis import shapes
from afterturn.schemas.config import LoraConfig
from tests.support import afterturn


def test_it_reports_every_part_and_makes_no_home(tiny_model, tmp_path):
    done = afterturn("doctor", "--home", tmp_path / "home", "--model", tiny_model(), "--json")
    report = orjson.loads(done.stdout)
    assert (done.returncode, report["problems"]) == (0, [])
    assert not (tmp_path / "home").exists()
    assert report["kernel"]["shapes"].startswith("4 sites of 160 to 64, rank ")
    assert report["mlx"]["device"].startswith(("cpu", "gpu"))
    assert report["blas"]["blas"] and report["ray"]["start_seconds"] > 0 and report["memory"]["total_gib"] > 0
    for name in ("numpy", "mlx"):
        assert report["backends"][name]["error"] < 1e-5 and report["backends"][name]["seconds"] > 0
    assert is_apple_silicon() or "Apple silicon" in report["backends"]["ane"]["problem"]


def test_broken_parts_hide_no_others(tmp_path, simulated_children):
    (tmp_path / "mlx").mkdir()
    (tmp_path / "mlx/__init__.py").write_text("raise ImportError('libmlx is damaged')")
    (tmp_path / "file").touch()
    (tmp_path / "bad.toml").write_text("[kernel]\nbackend = 'cuda'")
    env = os.environ | {"HOME": str(tmp_path), "PYTHONPATH": f"{tmp_path}:{simulated_children['PYTHONPATH']}"}
    wrong = ["--home", tmp_path / "file", "--config", tmp_path / "bad.toml", "--model", tmp_path / "none"]
    done = afterturn("doctor", "--quick", *wrong, env=env)
    findings, problems = done.stdout.split("\nproblems")
    assert done.returncode == 1
    assert [line.split()[0] for line in problems.splitlines()] == ["home:", "config:", "model:", "mlx:"]
    assert "libmlx is damaged" in problems and "~/bad.toml" in problems
    assert "ane: Neural Engine (h13), relative error" in findings
    assert str(tmp_path) not in done.stdout
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("kind", ["llama", "llama-4bit"])
def test_shapes_come_from_the_weight_files(tiny_model, kind):
    lora = LoraConfig(rank=5, layers=[0, -1], targets=["q_proj", "mlp.down_proj"])
    found = shapes.workload(Path(tiny_model(kind)), lora)
    assert found.shapes == "2 sites of 64 to 128, 2 sites of 160 to 64, rank 5"
