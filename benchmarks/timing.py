"""What the parts of speed.py share: one clock, one pipeline, and each peer's figures."""

import contextlib
import functools
import json
import resource
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import llama_cpp
import peers
import psutil
from common import family, launched

from afterturn.actors import hub
from afterturn.actors.inference.model.imports import without_pytorch
from afterturn.pipeline import Pipeline

STEP_TOKENS = 64
PROMPT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Go on."}]
# Study would run between the measurements. Its own part asks for it.
QUIET = {"study": {"when_idle": False}}


class Bench(contextlib.ExitStack):
    def __init__(self, args: Namespace) -> None:
        super().__init__()
        self.args = args
        self.folder = hub.locate(args.model)
        self._running: tuple[dict[str, Any], Pipeline] | None = None
        self._pipelines = self.enter_context(contextlib.ExitStack())

    def pipeline(self, model: str | None = None, **settings: Any) -> Pipeline:
        """The one that is running, if it has these settings."""
        options = {"model": model or self.args.model, "config": self.args.config or QUIET | settings}
        if self._running is None or self._running[0] != options:
            self._pipelines.close()
            self._running = options, self._pipelines.enter_context(launched(self.args, **options))
        return self._running[1]

    def clock(self) -> float:
        """With `--cpu-time`, CPU seconds of the actors and the launcher, but not of Ray's own processes."""
        if not self.args.cpu_time:
            return time.perf_counter()
        return time.process_time() + sum(sum(each.cpu_times()[:2]) for each in self._actors(self._running[1]))

    def seconds(self, work: Callable[[], object]) -> float:
        start = self.clock()
        work()
        return self.clock() - start

    def peer(self, name: str, **work: Any) -> dict[str, Any]:
        command = [sys.executable, peers.__file__, name, *["--cpu-time"] * self.args.cpu_time]
        done = subprocess.run(command, input=json.dumps(work), capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(f"the peer {name} failed:\n{done.stderr}")
        return json.loads(done.stdout.splitlines()[-1])

    def tokenized(self, turns: list[dict[str, str]], answer: str) -> tuple[list[int], list[int]]:
        prompt = self.tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
        first, second = (self.tokenizer.encode(text, add_special_tokens=False) for text in (prompt, answer))
        return first, [*second, self.tokenizer.eos_token_id]

    @functools.cached_property
    def tokenizer(self) -> Any:
        without_pytorch()  # it would count in the memory of the pipeline
        from transformers import AutoTokenizer

        return AutoTokenizer.from_pretrained(self.folder)

    @functools.cached_property
    def step_work(self) -> tuple[str, dict[str, Any]]:
        """An answer that makes the model's input 64 tokens, and the same as the peers take it."""
        answer = "and" + " and" * (STEP_TOKENS - len(self.tokenized(PROMPT, "")[0]) - 1)
        prompt, reply = self.tokenized(PROMPT, answer)
        assert len(prompt + reply) - 1 == STEP_TOKENS
        return answer, {"model": str(self.folder), "tokens": prompt + reply, "answer": len(reply)}

    @functools.cached_property
    def peft_step(self) -> float:
        return self.peer("peft_step", **self.step_work[1])["step"]

    def gguf(self, kind: str) -> Path:
        """The model in one of llama.cpp's types, made once."""
        self.args.files.mkdir(parents=True, exist_ok=True)
        whole, path = (
            self.args.files / f"{Path(self.args.model).name}.{each}.gguf" for each in ("F32", kind)
        )
        if not path.exists() and not whole.exists():
            llama_cpp.convert(self.folder, whole)
        if not path.exists():
            subprocess.run(["llama-quantize", whole, path, kind], capture_output=True, check=True)
        return path

    def llama_bench(self, kind: str, prompt: int = 0, reply: int = 0) -> float:
        """Tokens a second, with as many threads as the product has."""
        threads = len(psutil.Process().cpu_affinity()) if sys.platform == "linux" else psutil.cpu_count(False)
        command = [
            "llama-bench",
            "-m",
            self.gguf(kind),
            "-p",
            prompt,
            "-n",
            reply,
            "-t",
            threads,
            "-o",
            "json",
        ]

        def run(repeats: int) -> tuple[list[float], float]:
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            printed = subprocess.check_output(
                [*map(str, command), "-r", str(repeats), "--no-warmup"], stderr=subprocess.DEVNULL
            )
            return json.loads(printed)[0]["samples_ts"], sum(
                resource.getrusage(resource.RUSAGE_CHILDREN)[:2]
            ) - before

        rates, spent = run(3 if reply else 2)
        # Its own clock is the wall's, so CPU time is that of the runs after the first, which loads the model.
        return (
            (len(rates) - 1) * (prompt + reply) / (spent - run(1)[1])
            if self.args.cpu_time
            else median(rates[1:])
        )

    @staticmethod
    @functools.cache
    def _actors(_: Pipeline) -> list[psutil.Process]:
        return [
            each
            for each in family()
            if each.name().startswith("ray::") and "Agent" not in "".join(each.cmdline())
        ]
