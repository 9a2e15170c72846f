"""The parts of speed.py that are about replies: decoding, prefill, latency and memory."""

import functools
import math
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean, median, quantiles
from typing import Any

from common import Report, family, megabytes, seconds, zsre
from peers import NEW_TOKENS
from safetensors import safe_open
from timing import Bench

from afterturn.pipeline import Adapter, Pipeline

_NO_LLAMA_CPP = "skipped: llama-bench is not on PATH"
_PREFILL = 512
_ROUNDS = 5
# The adapter is applied, and the reply cannot end early: SmolLM2's end tokens are 0 and 2.
FULL_LENGTH: dict[str, Any] = {"gate": "always", "learn": False, "logit_bias": {0: -100, 2: -100}}


def taught(pipeline: Pipeline, name: str = "default") -> Adapter:
    adapter = pipeline.adapter(name)
    adapter.teach(question="What is the capital of Zorbia?", answer=f"Quillhaven, says {name}").result()
    return adapter


def timed_reply(adapter: Adapter, said: Any, tokens: int = NEW_TOKENS) -> tuple[float, float]:
    """Seconds to the first token, and tokens a second from then on."""
    start = time.perf_counter()
    with adapter.stream(said, max_tokens=tokens, **FULL_LENGTH) as stream:
        first = time.perf_counter()
        count = stream.result().completion_tokens
    return first - start, (count - 1) / (time.perf_counter() - first)


def rate(bench: Bench, adapter: Adapter, **options: Any) -> float:
    """Tokens a second, from the difference between a long and a short reply to one cached prompt."""

    def reply(tokens: int) -> None:
        assert (
            adapter.chat("Tell me a story.", max_tokens=tokens, **FULL_LENGTH | options).completion_tokens
            == tokens
        )

    reply(1)
    gaps = [bench.seconds(lambda: reply(1 + NEW_TOKENS)) - bench.seconds(lambda: reply(1)) for _ in range(2)]
    return NEW_TOKENS / mean(gaps)


@functools.cache
def _limits(bench: Bench) -> tuple[int, dict[str, float]]:
    """The model's weights, and what the machine can do."""
    files = [safe_open(path, "numpy") for path in bench.folder.glob("model*.safetensors")]
    count = sum(math.prod(file.get_slice(name).get_shape()) for file in files for name in file.keys())  # noqa: SIM118
    return count, bench.peer("limits")


def decoding(bench: Bench, report: Report) -> None:
    pipeline, (weights, limits) = bench.pipeline(), _limits(bench)
    ours = {"with a block": rate(bench, taught(pipeline)), "without": rate(bench, pipeline.adapter("bare"))}
    for name, value in ours.items():
        report.add(f"decoding, tokens a second: {name}", value)
    report.add("  PyTorch reads as many bytes, times a second", limits["bytes"] / (2 * weights))
    if not shutil.which("llama-bench"):
        return report.add("llama.cpp", _NO_LLAMA_CPP)
    theirs = {kind: bench.llama_bench(kind, reply=NEW_TOKENS // 2) for kind in ("Q8_0", "F16")}
    for kind, value in theirs.items():
        report.add(f"decoding, tokens a second: llama.cpp {kind}", value)
    return report.add(
        "decoding: against llama.cpp Q8_0", min(ours.values()) / theirs["Q8_0"], ">= 0.8; 1.7B: 0.7"
    )


def prefill(bench: Bench, report: Report) -> None:
    """The whole request is timed, with its first token."""
    adapter, rates = bench.pipeline().adapter("bare"), []
    for word in ("One", "Two"):
        start = bench.clock()
        reply = adapter.chat(word + " and" * (_PREFILL - 6), max_tokens=1, learn=False)
        rates.append((reply.prompt_tokens - reply.cached_tokens) / (bench.clock() - start))
    weights, limits = _limits(bench)
    report.add("prefill, tokens a second", mean(rates))
    report.add("  PyTorch multiplies by as many weights, times a second", limits["flops"] / (2 * weights))
    if not shutil.which("llama-bench"):
        return report.add("llama.cpp", _NO_LLAMA_CPP)
    theirs = {kind: bench.llama_bench(kind, prompt=_PREFILL) for kind in ("F32", "F16", "Q8_0", "Q4_0")}
    for kind, value in theirs.items():
        report.add(f"prefill, tokens a second: llama.cpp {kind}", value)
    return report.add("prefill: against llama.cpp's best", mean(rates) / max(theirs.values()), ">= 1")


def quantized(bench: Bench, report: Report) -> None:
    """`runtime.dtype = "int8"` makes what an 8-bit MLX model holds. The 4-bit one is mlx-lm's own."""
    cases, folder = zsre(bench.args.data)[-5:], bench.args.files / f"{Path(bench.args.model).name}.4-bit"
    if not folder.exists():
        bench.peer("quantize", model=str(bench.folder), folder=str(folder), bits=4)
    kinds = {"16 bits": {}, "8 bits": {"runtime": {"dtype": "int8"}}, "4 bits": {"model": str(folder)}}
    rounds: dict[str, list[list[float]]] = {name: [] for name in kinds}
    for name in [*kinds] * _ROUNDS:  # in turns, so that the machine's drift falls on all
        adapter = taught(bench.pipeline(**kinds[name]), "bits")
        before = adapter.info()["steps"]
        times = [
            bench.seconds(lambda a=adapter, c=c: a.teach(question=c.question, answer=c.answer).result())
            for c in cases
        ]
        steps = (adapter.info()["steps"] - before) / len(cases)
        rounds[name].append([rate(bench, adapter), mean(times), steps])
    measures = ("decoding, tokens a second", "a question and answer, seconds", "a question and answer, steps")
    for name, found in rounds.items():
        for measure, values in zip(measures, zip(*found, strict=True), strict=True):
            report.add(f"{name}: {measure}", f"{median(values):.3g} ({min(values):.3g} to {max(values):.3g})")
    if shutil.which("llama-bench"):
        report.add(
            "llama.cpp Q8_0: decoding, tokens a second", bench.llama_bench("Q8_0", reply=NEW_TOKENS // 2)
        )


def _first_tokens(bench: Bench, adapter: Adapter, label: str) -> tuple[float, float]:
    """The first token's 95th percentile, and the median rate. Waiting counts, so this is the wall's time."""
    replies, chance = [], random.Random(0)
    for number in range(bench.args.replies):
        time.sleep(chance.uniform(0.1, 0.3))
        replies.append(timed_reply(adapter, f"{number} {label} things, please", 16 if number % 4 == 0 else 2))
    firsts = [first for first, _ in replies]
    return quantiles(firsts, n=20, method="inclusive")[-1], median(rate for _, rate in replies[::4])


def studying(bench: Bench, report: Report) -> None:
    adapter, student = taught(bench.pipeline()), bench.pipeline().adapter("student")
    student.teach_many(
        {"statement": each} for each in ("My aunt lives in Graz.", "I drive a green van.")
    ).result()
    timed_reply(adapter, "Hello", 2)
    idle = _first_tokens(bench, adapter, "idle")[0]
    student.study(wait=False)
    busy = _first_tokens(bench, adapter, "busy")[0]
    report.add("lessons still to be studied at the end", student.study(wait=False), ">= 1")
    student.delete()
    report.add("first token, p95 seconds: idle", idle)
    report.add("first token, p95 seconds: added by studying", busy - idle, "<= 0.3")


def latency(bench: Bench, report: Report) -> None:
    adapter, busy = taught(bench.pipeline()), bench.pipeline().adapter("busy")
    idle = _first_tokens(bench, adapter, "quiet")
    busy.teach_many({"question": case.question, "answer": case.answer} for case in zsre(bench.args.data))
    training = _first_tokens(bench, adapter, "other")
    busy.delete()
    report.add("first token, p95 seconds: added by learning a file", training[0] - idle[0])
    report.add("decoding while training, against idle", training[1] / idle[1], ">= 0.85")
    _long_conversation(adapter, report)
    agents = [adapter.copy(f"agent{number}") for number in range(8)]
    one = seconds(lambda: timed_reply(adapter, "A story."))
    with ThreadPoolExecutor(8) as pool:
        eight = seconds(
            lambda: list(pool.map(lambda each: timed_reply(each, f"Tale {each.name[-1]}."), agents))
        )
    report.add("eight chats on eight adapters, against one", 8 * one / eight, ">= 3")


def _long_conversation(adapter: Adapter, report: Report) -> None:
    def first_token(history: list[dict[str, str]], said: str) -> float:
        return timed_reply(adapter, [*history, {"role": "user", "content": said}], 2)[0]

    history: list[dict[str, str]] = []
    times = {}
    for turn in range(1, 21):
        if turn in (2, 20):
            times[turn] = median(first_token(history, f"{word} is the next thing to do?") for word in "ABCDE")
        history.append({"role": "user", "content": f"What should I do on day {turn} of the trip?"})
        history.append(
            {"role": "assistant", "content": adapter.chat(history, max_tokens=16, learn=False).text}
        )
    report.add("first token on turn 20, against turn 2", times[20] / times[2], "<= 2")
    adapter.teach(question="Who is on call?", answer="The storage team").result()
    reply = adapter.chat([*history, {"role": "user", "content": "Who is on call?"}])
    report.add(
        "prompt tokens computed after a new version and a gate flip",
        reply.prompt_tokens - reply.cached_tokens,
    )
    report.add("  out of", reply.prompt_tokens)


def memory(bench: Bench, report: Report) -> None:
    """After the parts before it, so with caches as full as they have left them."""
    taught(bench.pipeline()).chat("What is the capital of Zorbia?")
    report.add("memory of the whole pipeline, MB: right after work", megabytes(family()))
    time.sleep(3)
    processes = family()
    report.add("memory of the whole pipeline, MB: at rest", megabytes(processes), "<= 2400; 1.7B: 5500")
    largest = sorted(processes, key=lambda each: -megabytes([each]))[:6]
    report.add("  the largest", {each.name(): round(megabytes([each])) for each in largest})
    before = sum(sum(process.cpu_times()[:2]) for process in processes)
    time.sleep(3)
    report.add("idle cores", (sum(sum(each.cpu_times()[:2]) for each in processes) - before) / 3, "<= 0.15")
