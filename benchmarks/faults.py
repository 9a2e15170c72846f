"""Kills each actor and the launcher at random moments while lessons are taught and asked.

python -m tests.tiny llama /tmp/tiny && python benchmarks/faults.py --model /tmp/tiny [--kills 100]

Training is seeded, so the same lessons, taught with no kills, show how many steps each should take.
It exits with an error if anything was lost, applied twice or answered wrongly.
"""

import contextlib
import itertools
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from common import Report, parser

from afterturn.pipeline import Adapter, Pipeline, Unavailable

TARGETS = ("inference", "kernel", "optimizer", "checkpoint", "launcher")


def fact(number: int) -> dict[str, str]:
    return {"question": f"What is the name of server {number}?", "answer": f"Cat {number * 7 % 100}"}


class Run:
    def __init__(self, args: Namespace, home: Path) -> None:
        self.acknowledged: list[int] = []
        self.replies = self.wrong_replies = 0
        self.slowest_exit = 0.0
        self.over = threading.Event()
        self._home = home
        (home / "config.toml").write_text("[storage]\nkeep_versions = 100000\n[limits]\nreply_tokens = 16")
        self._command = [sys.executable, "-P", "-m", "afterturn.pipeline", "serve", "--no-dashboard"]
        self._command += ["--port", "0", "--home", str(home), "--model", args.model]
        self._start()

    def teach(self) -> None:
        """Keeps a few lessons waiting, and repeats each until it is acknowledged."""
        adapter = self.pipeline.adapter()
        if adapter.info()["lessons"].get("pending", 0) < 3:
            self.acknowledged.append(adapter.teach(**fact(len(self.acknowledged) + 1)).lessons[0].id)

    def ask(self) -> None:
        adapter = self.pipeline.adapter()
        for lesson in adapter.lessons("learned")[-2:]:
            text = adapter.chat(lesson.question or "").text
            self.replies += 1
            self.wrong_replies += text != lesson.answer

    def repeat(self, work: Callable[[], None], pause: float) -> None:
        while not self.over.wait(pause):
            with contextlib.suppress(Unavailable):
                work()

    def kill(self, target: str) -> None:
        """Returns once it is back."""
        if target == "launcher":
            family, start = psutil.Process(self.process.pid).children(recursive=True), time.monotonic()
            self.process.kill()
            self.process.wait()
            while any(map(_lives, family)):
                time.sleep(0.1)
            self.slowest_exit = max(self.slowest_exit, time.monotonic() - start)
            self.pipeline.close()
            self._start()
            return
        pid = self.pipeline.status()["actors"][target]["pid"]
        os.kill(pid, signal.SIGKILL)
        while (actor := self.pipeline.status()["actors"][target])["pid"] == pid or not actor["ready"]:
            time.sleep(0.1)

    def close(self) -> None:
        self.over.set()
        self.pipeline.close()
        self.process.terminate()
        self.process.wait()

    def _start(self) -> None:
        self.process = subprocess.Popen(self._command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert self.process.stdout is not None and self.process.stdout.readline(), "serve did not start"
        self.pipeline = Pipeline.connect(self._home)


def _lives(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def steps_taken(adapter: Adapter) -> list[tuple[list[int], int]]:
    return [(version.changed, version.steps) for version in adapter.versions()]


def main(args: Namespace) -> bool:
    report, chance = Report(args), random.Random(args.seed)
    rounds = (target for _ in itertools.count() for target in chance.sample(TARGETS, len(TARGETS)))
    with tempfile.TemporaryDirectory() as home, contextlib.closing(Run(args, Path(home))) as run:
        with ThreadPoolExecutor() as pool:
            workers = [pool.submit(run.repeat, run.teach, 0.02), pool.submit(run.repeat, run.ask, 0.2)]
            try:
                for target in itertools.islice(rounds, args.kills):
                    time.sleep(chance.uniform(0.05, 1.5))
                    run.kill(target)
            finally:
                run.over.set()
            for worker in workers:
                worker.result()
        adapter, calm = run.pipeline.adapter(), run.pipeline.adapter("calm")
        adapter.wait()
        lessons = {lesson.id: lesson for lesson in adapter.lessons("learned")}
        right = {
            each.id for each in lessons.values() if adapter.chat(each.question or "").text == each.answer
        }
        calm.teach_many(fact(number) for number in range(1, len(adapter.lessons()) + 1)).result()
        pairs = itertools.zip_longest(steps_taken(adapter), steps_taken(calm))
        faults = {
            "acknowledged lessons lost": len(set(run.acknowledged) - right),
            "versions whose steps differ from a run with no kills": sum(one != other for one, other in pairs),
            "wrong replies": run.wrong_replies,
        }
    report.add("kills", args.kills)
    report.add("lessons acknowledged", len(run.acknowledged))
    report.add("replies during the kills", run.replies)
    report.add("seconds until a killed launcher's processes are gone, most", run.slowest_exit, "<= 30")
    for name, count in faults.items():
        report.add(name, count, "0")
    report.finish()
    return not any(faults.values())


if __name__ == "__main__":
    options = parser(__doc__, {})
    options.add_argument("--kills", type=int, default=100)
    options.add_argument("--seed", type=int, default=0)
    sys.exit(not main(options.parse_args()))
