"""The product and its peers in turn, on the same work. Run it on an idle machine.

python benchmarks/speed.py --data FOLDER [--only PART ...] [--gguf FILE] [--json]

It needs the dev extra, for PyTorch and PEFT. `--gguf` is the same model for llama.cpp's `llama-bench`.
"""

import asyncio
import contextlib
import functools
import json
import math
import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path
from statistics import median
from typing import Any

import in_process
import peers
import serving
from common import Report, launched, parser, seconds, zsre
from safetensors import safe_open
from transformers import AutoTokenizer

from afterturn.actors import hub
from afterturn.pipeline.evaluation import ask
from afterturn.pipeline.launcher.launcher import Launcher
from afterturn.pipeline.launcher.options import Options
from afterturn.pipeline.training.attempt import Attempt
from afterturn.pipeline.training.examples import expand
from afterturn.schemas.config import Config
from afterturn.schemas.messages.training import FrozenAdapter

STEP_TOKENS = 64
PROMPT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Go on."}]


def peer(name: str, **work: Any) -> dict[str, Any]:
    command = [sys.executable, peers.__file__, name]
    done = subprocess.run(command, input=json.dumps(work), capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"the peer {name} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def tokenized(model: str, turns: list[dict[str, str]], answer: str) -> tuple[list[int], list[int]]:
    tokenizer = _tokenizer(model)
    prompt = tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
    first, second = (tokenizer.encode(text, add_special_tokens=False) for text in (prompt, answer))
    return first, [*second, tokenizer.eos_token_id]


@functools.cache
def _tokenizer(model: str) -> Any:
    return AutoTokenizer.from_pretrained(hub.locate(model))


@functools.cache
def step_work(model: str) -> tuple[str, dict[str, Any]]:
    """An answer that makes the model's input 64 tokens, and the same as the peers take it."""
    answer = "and" + " and" * (STEP_TOKENS - len(tokenized(model, PROMPT, "")[0]) - 1)
    prompt, reply = tokenized(model, PROMPT, answer)
    assert len(prompt + reply) - 1 == STEP_TOKENS
    return answer, {"model": str(hub.locate(model)), "tokens": prompt + reply, "answer": len(reply)}


@functools.cache
def peer_figures(model: str, name: str, **options: bool) -> dict[str, Any]:
    return peer(name, **step_work(model)[1], **options)


def step(args: Namespace, report: Report) -> None:
    lora = {"rank": peers.RANK, "alpha": float(peers.ALPHA), "targets": peers.TARGETS, "layers": "all"}
    example = {"messages": [*PROMPT, {"role": "assistant", "content": step_work(args.model)[0]}]}
    with launched(args, config={"lora": lora}) as pipeline, pipeline.adapter().trainer() as trainer:
        ours = peers.typical(lambda: (trainer.forward_backward([example]), trainer.optim_step(1e-4)), 15)
    peft = peer_figures(args.model, "peft_step")["step"]
    installed, on_our_blas = (peer_figures(args.model, "mlx_lm", our_blas=each) for each in (False, True))
    report.add("MLX's device", installed["device"])
    figures = {
        "afterturn": ours,
        "PEFT": peft,
        "mlx-lm": installed["step"],
        "mlx-lm, our BLAS": on_our_blas["step"],
    }
    for name, value in figures.items():
        report.add(f"step, seconds: {name}", value)
    report.add("step: against PEFT", ours / peft, "<= 1.2")
    report.add("step: times faster than mlx-lm as installed", installed["step"] / ours, ">= 12")


def facts(args: Namespace, report: Report) -> None:
    cases = zsre(args.data)[:50]
    with launched(args) as pipeline:
        adapter = pipeline.adapter()
        times = [
            seconds(lambda c=c: adapter.teach(question=c.question, answer=c.answer).result()) for c in cases
        ]
        report.score("50 facts: recall", ask(adapter, cases, max_tokens=48), ">= 98%")
        # All but the last, whose vague question would have 50 answers in one LoRA.
        examples = [expand(lesson, alone=True).examples[:-1] for lesson in adapter.lessons()]
    report.add("one fact, seconds", median(times))
    report.add(
        "one fact, in PEFT steps", median(times) / peer_figures(args.model, "peft_step")["step"], "<= 8"
    )
    lessons = [
        [
            tokenized(args.model, [turn.model_dump() for turn in each.prompt], each.answer or "")
            for each in own
        ]
        for own in examples
    ]
    reached, folder = list[float](), str(hub.locate(args.model))
    for rate in args.peft_rates:
        loop = peer("peft_facts", model=folder, lessons=lessons, rate=rate, limit=min(reached, default=3600))
        report.add(f"50 facts: PEFT at a rate of {rate}", loop)
        if loop["recall"] >= 0.98:
            reached.append(loop["seconds"])
    report.add("50 facts, seconds: afterturn", sum(times))
    ratio = min(reached) / sum(times) if reached else "PEFT did not reach 98%"
    report.add("50 facts: times faster than PEFT", ratio, ">= 2.5")


def transport(args: Namespace, report: Report) -> None:
    command, pipe = [sys.executable, in_process.__file__, args.model], subprocess.PIPE
    with contextlib.ExitStack() as cleanup:
        home = cleanup.enter_context(tempfile.TemporaryDirectory())
        alone = cleanup.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))
        launcher = Launcher(Options(home=home, model=args.model, config=Config()), lambda _: None)
        core = cleanup.enter_context(contextlib.closing(launcher)).core
        attempt = Attempt(core.link, core.metrics, FrozenAdapter(adapter="a"), core.spec)

        def run(work: Any) -> None:
            asyncio.run_coroutine_threadsafe(work, launcher.loop).result()

        run(attempt.__aenter__())
        pairs = []
        for _ in range(12):  # in turns, so that the machine's drift falls on both
            print(8, file=alone.stdin, flush=True)
            pairs.append(
                (
                    json.loads(alone.stdout.readline()),
                    peers.typical(lambda: run(attempt.step(in_process.STEP)), 7),
                )
            )
    together, apart = map(median, zip(*pairs, strict=True))
    report.add("default step, seconds: through the actors", apart)
    report.add("default step, seconds: in one process", together)
    report.add("default step: share of transport and hand-offs", (apart - together) / apart, "<= 0.1")


def decoding(args: Namespace, report: Report) -> None:
    with launched(args) as pipeline:
        adapter = serving.taught(pipeline)
        ours = median(serving.timed_reply(adapter, f"Tell me of {number}.")[1] for number in range(3))
    figures = {"afterturn": ours, "transformers": peer_figures(args.model, "peft_step")["decoding"]}
    for name, our_blas in (("mlx-lm", False), ("mlx-lm, our BLAS", True)):
        figures[name] = peer_figures(args.model, "mlx_lm", our_blas=our_blas)["decoding"]
    files = [safe_open(path, "numpy") for path in hub.locate(args.model).glob("model*.safetensors")]
    floats = sum(math.prod(file.get_slice(name).get_shape()) for file in files for name in file.keys())  # noqa: SIM118
    figures["the bandwidth limit in float32"] = peer("bandwidth", floats=floats)["decoding"]
    if args.gguf:
        command = ["llama-bench", "-m", args.gguf, "-p", "0", "-n", str(peers.NEW_TOKENS), "-o", "json"]
        figures["llama.cpp"] = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))[0][
            "avg_ts"
        ]
    for name, value in figures.items():
        report.add(f"tokens a second: {name}", value)
    report.add("decoding: against transformers", ours / figures["transformers"], ">= 1.3")
    report.add("decoding: against mlx-lm as installed", ours / figures["mlx-lm"], ">= 2.5")


PARTS = {
    part.__name__: part for part in (step, facts, transport, decoding, serving.latency, serving.footprint)
}

if __name__ == "__main__":
    options = parser(__doc__, PARTS)
    options.add_argument("--data", type=Path, required=True)
    options.add_argument("--gguf")
    options.add_argument(
        "--peft-rates",
        type=float,
        nargs="+",
        default=[1e-3, 2e-3, 4e-3],
        help="for PEFT's 50 facts; the fastest counts",
    )
    arguments = options.parse_args()
    figures = Report(arguments)
    for chosen in arguments.only:
        PARTS[chosen](arguments, figures)
    figures.finish()
