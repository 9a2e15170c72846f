"""The parts of speed.py that have no peer: latency, concurrency, memory and idling."""

import random
import time
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from statistics import median, quantiles
from typing import Any

from common import Report, family, launched, megabytes, seconds, zsre
from peers import NEW_TOKENS

from afterturn.actors import hub
from afterturn.pipeline import Adapter, Pipeline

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


def latency(args: Namespace, report: Report) -> None:
    with launched(args) as pipeline:
        adapter, chance = taught(pipeline), random.Random(0)

        def sample(label: str) -> tuple[float, float]:
            replies = []
            for number in range(40):
                time.sleep(chance.uniform(0.1, 0.3))
                replies.append(
                    timed_reply(adapter, f"{number} {label} things, please", 16 if number % 4 == 0 else 2)
                )
            return quantiles([first for first, _ in replies], n=20)[-1], median(
                rate for _, rate in replies[::4]
            )

        idle = sample("idle")
        busy = pipeline.adapter("busy")
        busy.teach_many({"question": case.question, "answer": case.answer} for case in zsre(args.data))
        training, steps = sample("busy"), _step_seconds(pipeline)
        busy.delete()
        report.add("first token, p95 seconds: idle", idle[0])
        report.add("first token, p95 seconds: while training", training[0])
        report.add(
            "first token while training, against idle plus a step", training[0] / (idle[0] + steps), "<= 1"
        )
        report.add("decoding while training, against idle", training[1] / idle[1], ">= 0.85")
        _long_conversation(adapter, report)

        agents = [adapter.copy(f"agent{number}") for number in range(8)]
        one = median(seconds(lambda n=n: timed_reply(adapter, f"Story {n}.")) for n in range(3))
        with ThreadPoolExecutor(8) as pool:
            eight = median(
                seconds(
                    lambda n=n: list(
                        pool.map(lambda each: timed_reply(each, f"Tale {each.name[-1]}{n}."), agents)
                    )
                )
                for n in range(3)
            )
        report.add("eight chats on eight adapters, against one", 8 * one / eight, ">= 3")


def _step_seconds(pipeline: Pipeline) -> float:
    """The median of the steps that are seen over the next few seconds."""
    seen = set()
    while len(seen) < 20:
        seen.add(pipeline.status()["metrics"]["step_seconds.inference"])
        time.sleep(0.05)
    return median(seen)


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


def footprint(args: Namespace, report: Report) -> None:
    weights = 2 * sum(path.stat().st_size for path in hub.locate(args.model).glob("model*.safetensors")) / 1e6
    start = time.perf_counter()
    with launched(args) as pipeline:
        report.add("seconds from launch to ready", time.perf_counter() - start)
        adapter = pipeline.adapter()
        for index, case in enumerate(zsre(args.data)[:20]):
            start = time.perf_counter()
            adapter.teach(question=case.question, answer=case.answer).result()
            assert adapter.chat(case.question).text == case.answer
            if index in (0, 19):
                report.add(
                    f"seconds from teach to a right answer, fact {index + 1}", time.perf_counter() - start
                )
        report.add("MB over the float32 weights", megabytes(family()) - weights, "<= 2000")
        processes = family()
        before = sum(sum(process.cpu_times()[:2]) for process in processes)
        time.sleep(20)
        report.add(
            "idle cores", (sum(sum(each.cpu_times()[:2]) for each in processes) - before) / 20, "<= 0.15"
        )
