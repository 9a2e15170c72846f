"""What a Mac does otherwise, as far as it can be arranged anywhere."""

import os
import resource
import signal
import time
from pathlib import Path
from types import SimpleNamespace

import mlx.core as mx
import psutil
import pytest

from afterturn.actors.inference.model.loading import load_model
from afterturn.pipeline.launcher import default_model
from tests import templates, tiny
from tests.pipeline.cli.test_lifetime import runtime_folder, serving
from tests.support import eventually

QUESTION, ANSWER = "Who is on call?", "The storage team"
OWN_TYPE = {"runtime": {"dtype": "model"}, "limits": {"reply_tokens": 8}}


def test_a_lesson_is_learned_in_float16_on_a_recurrent_thinking_model(launch, tmp_path):
    model = tiny.build("qwen3_5", tmp_path / "model", templates.THINKING, "float16")
    adapter = launch(model=model, config=OWN_TYPE).adapter()
    adapter.teach(question=QUESTION, answer=ANSWER).result()
    first = adapter.chat(QUESTION, notes=False)
    assert first.text == ANSWER
    turns = [
        {"role": role, "content": text}
        for role, text in (("user", QUESTION), ("assistant", ANSWER), ("user", "Hi"))
    ]
    assert adapter.chat(turns, notes=False).cached_tokens >= first.prompt_tokens - 8
    thought = adapter.chat(QUESTION, chat_template_kwargs={"enable_thinking": True})
    assert (thought.text, bool(thought.reasoning), thought.recalled[0]["from"]) == ("", True, "note")


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="it reads other processes' limits")
def test_serve_in_bfloat16_survives_few_open_files_and_a_cleared_temporary_folder(tmp_path):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    model, home = tiny.build("llama", tmp_path / "model", templates.CHANNELS, "bfloat16"), tmp_path / "home"
    (tmp_path / "own.toml").write_text('[runtime]\ndtype = "model"')
    options = ["--model", model, "--config", tmp_path / "own.toml", "--no-dashboard"]
    with serving(home, *options, preexec_fn=few_files) as (process, pipeline):
        family = psutil.Process(process.pid).children(recursive=True)
        assert min(each.rlimit(psutil.RLIMIT_NOFILE)[0] for each in family) > 256
        adapter = pipeline.adapter()
        adapter.teach(question="Why?", answer="No").result()

        ray_folder = Path(next(each for each in family if "node.py" in " ".join(each.cmdline())).cwd())
        token = ray_folder / "auth_token"
        secret = token.read_text()
        eventually(lambda: token.stat().st_mtime > time.time() + 7 * 86_400)
        for folder in (ray_folder, runtime_folder(home)):
            for path in [path for path in folder.rglob("*") if path.is_file()]:
                path.unlink(missing_ok=True)
        os.kill(pipeline.status()["actors"]["kernel"]["pid"], signal.SIGKILL)
        adapter.teach(question=QUESTION, answer=ANSWER).result()
        assert adapter.chat(QUESTION, notes=False).text == ANSWER
        assert eventually(lambda: token.exists() and token.read_text()) == secret


def test_the_weights_are_wired_as_mlx_lm_wires_them(tiny_model, monkeypatch):
    limits = []
    monkeypatch.setattr(mx, "device_info", lambda *_: {"max_recommended_working_set_size": 2**33})
    monkeypatch.setattr(mx, "set_wired_limit", limits.append)
    load_model(tiny_model(), "auto")
    assert limits == [2**33]


@pytest.mark.parametrize(
    ("system", "chip", "gib", "free_video_mib", "expected"),
    [
        ("darwin", "arm64", 16, None, "1.7B-Instruct, the default for Apple silicon with 16 GiB (3.4 GB"),
        ("darwin", "arm64", 8, None, "360M"),
        ("linux", "x86_64", 64, None, "360M-Instruct, the default for a CPU (0.7 GB"),
        ("linux", "x86_64", 64, 12_000, "1.7B"),
        ("linux", "x86_64", 64, 3000, "360M"),
    ],
)
def test_the_default_model_suits_the_machine(
    monkeypatch, tmp_path, system, chip, gib, free_video_mib, expected
):
    monkeypatch.setattr(default_model, "sys", SimpleNamespace(platform=system))
    monkeypatch.setattr(default_model.platform, "machine", lambda: chip)
    monkeypatch.setattr(default_model.psutil, "virtual_memory", lambda: SimpleNamespace(total=gib * 2**30))
    monkeypatch.setattr(default_model, "_CUDA_BUILDS", ["mlx"] * bool(free_video_mib))
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho {free_video_mib or 80_000}")
    (tmp_path / "nvidia-smi").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert expected in str(default_model.default_model())
