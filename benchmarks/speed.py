"""The product and its peers in turn, on the same work. Run it on an idle machine, or with --cpu-time.

python benchmarks/speed.py --data FOLDER [--model NAME] [--only PART ...] [--facts N] [--files FOLDER]

It needs the dev extra, for PyTorch and PEFT. Comparisons with llama.cpp need `llama-bench` and
`llama-quantize` on PATH, from a build for this CPU; docs/performance.md says why.
"""

import asyncio
import contextlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

import in_process
import peers
import serving
from common import LARGER, Report, parser, zsre
from timing import PROMPT, Bench

from afterturn.pipeline import Adapter
from afterturn.pipeline.evaluation import Case, ask
from afterturn.pipeline.launcher.launcher import Launcher
from afterturn.pipeline.launcher.options import Options
from afterturn.pipeline.training.attempt import Attempt
from afterturn.pipeline.training.examples import expand
from afterturn.schemas.config import Config
from afterturn.schemas.messages.training import FrozenAdapter

# Model-written. The first is not timed: it fills the caches that all lessons share.
STATEMENTS = [
    Case("Where do I keep the spare key?", "shed", rephrasings=["I keep the spare key in the shed."]),
    Case("Which city does my brother live in?", "Tartu", rephrasings=["My brother lives in Tartu."]),
    Case("What is my bike lock's code?", "5182", rephrasings=["The code for my bike lock is 5182."]),
    Case("When is our team's stand-up?", "9:40", rephrasings=["Our team's stand-up is at 9:40."]),
    Case("What is my cat's name?", "Marlow", rephrasings=["My cat is called Marlow."]),
    Case("What am I allergic to?", "walnuts", rephrasings=["I am allergic to walnuts."]),
]
_WEIGHTS_ONLY = {"max_tokens": 32, "threads": 8, "notes": False}


def teach_all(adapter: Adapter, cases: list[Case]) -> None:
    adapter.teach_many({"question": case.question, "answer": case.answer} for case in cases).result()


def lessons(bench: Bench, report: Report) -> None:
    """From `teach` until the weights serve it."""
    adapter, cases = bench.pipeline().adapter("lessons"), zsre(bench.args.data)
    alone, many = cases[:9], cases[9 : 9 + bench.args.facts]
    said = [bench.seconds(lambda c=c: adapter.teach(c.rephrasings[0]).result()) for c in STATEMENTS]
    asked = [bench.seconds(lambda c=c: teach_all(adapter, [c])) for c in alone]
    one, each = sum(asked[1:]) / len(asked[1:]), bench.seconds(lambda: teach_all(adapter, many)) / len(many)
    report.add("a PEFT step, seconds", bench.peft_step)
    report.add("a statement, seconds", median(said[1:]))
    report.add("a statement, in PEFT steps", median(said[1:]) / bench.peft_step, "<= 3")
    report.add("a question and answer, seconds", one)
    report.add("a question and answer, in PEFT steps", one / bench.peft_step, "<= 1.5")
    report.add(f"{len(many)} facts from a file, each against one alone", each / one, "<= 0.5")
    report.score("statements: recall from weights", ask(adapter, STATEMENTS, **_WEIGHTS_ONLY))
    report.score("facts: recall from weights", ask(adapter, [*alone, *many], **_WEIGHTS_ONLY), ">= 97%")


def export(bench: Bench, report: Report) -> None:
    adapter = bench.pipeline().adapter("export")
    teach_all(adapter, zsre(bench.args.data)[:50])
    with tempfile.TemporaryDirectory() as scratch:
        start = bench.clock()
        exported = adapter.export(Path(scratch, "peft"), "peft", min_recall=0)
        spent = bench.clock() - start
    report.add("exporting 50 facts, seconds", spent)
    report.add("exporting 50 facts, in PEFT steps", spent / bench.peft_step, "<= 130 on the 135M model")
    for name, value in exported.figures().items():
        report.add(f"exported: {name.lower()}", value)


def step(bench: Bench, report: Report) -> None:
    """The PEFT step's own work, through the actors."""
    lora = {"rank": peers.RANK, "alpha": float(peers.ALPHA), "targets": peers.TARGETS, "layers": "all"}
    example = {"messages": [*PROMPT, {"role": "assistant", "content": bench.step_work[0]}]}
    with bench.pipeline(lora=lora).adapter().trainer() as trainer:
        ours = peers.typical(
            lambda: (trainer.forward_backward([example]), trainer.optim_step(1e-4)), 7, bench.clock
        )
    report.add("step, seconds", ours)
    report.add("step: against PEFT", ours / bench.peft_step, "<= 1.2")


def other_libraries(bench: Bench, report: Report) -> None:
    work = bench.step_work[1]
    report.add("transformers", bench.peer("transformers_decoding", **work))
    report.add("mlx-lm as installed", bench.peer("mlx_lm", **work, our_blas=False))
    report.add("mlx-lm in float32 on our BLAS", bench.peer("mlx_lm", **work, our_blas=True))


def peft_loop(bench: Bench, report: Report) -> None:
    """50 facts to 98% recall, against one LoRA at the best of several learning rates."""
    adapter = bench.pipeline().adapter("loop")
    ours = bench.seconds(lambda: teach_all(adapter, zsre(bench.args.data)[:50]))
    # All but the last, whose vague question would have 50 answers in one LoRA.
    examples = [expand(lesson, alone=True).examples[:-1] for lesson in adapter.lessons()]
    taught = [
        [bench.tokenized([turn.model_dump() for turn in each.prompt], each.answer or "") for each in own]
        for own in examples
    ]
    reached = list[float]()
    for rate in bench.args.peft_rates:
        loop = bench.peer(
            "peft_facts", model=str(bench.folder), lessons=taught, rate=rate, limit=min(reached, default=3600)
        )
        report.add(f"50 facts: PEFT at a rate of {rate}", loop)
        if loop["recall"] >= 0.98:
            reached.append(loop["seconds"])
    ratio = min(reached) / ours if reached else "PEFT did not reach 98%"
    report.add("50 facts: times faster than PEFT", ratio, ">= 2.5")


def transport(bench: Bench, report: Report) -> None:
    args = bench.args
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


# Those that share a pipeline come together.
_SHARING = (serving.decoding, serving.prefill, lessons, serving.memory, serving.studying, serving.latency)
PARTS = {
    part.__name__: part
    for part in (*_SHARING, export, peft_loop, serving.quantized, step, transport, other_libraries)
}

if __name__ == "__main__":
    options = parser(__doc__, PARTS, LARGER)
    options.add_argument("--data", type=Path, required=True)
    options.add_argument("--facts", type=int, default=200, help="in the file that `lessons` teaches")
    options.add_argument("--replies", type=int, default=40, help="behind each 95th percentile")
    options.add_argument("--files", type=Path, help="keep the converted and quantized models here")
    options.add_argument("--cpu-time", action="store_true", help="for a busy machine; pin it to one core")
    options.add_argument("--peft-rates", type=float, nargs="+", default=[1e-3, 2e-3, 4e-3])
    arguments = options.parse_args()
    figures = Report(arguments)
    with Bench(arguments) as shared:
        arguments.files = arguments.files or Path(shared.enter_context(tempfile.TemporaryDirectory()))
        for chosen in arguments.only:
            PARTS[chosen](shared, figures)
    figures.finish()
