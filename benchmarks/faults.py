"""Kills each actor and the launcher at random moments, while it learns, listens, studies and takes feedback.

python -m tests.tiny llama /tmp/tiny && python benchmarks/faults.py --model /tmp/tiny [--kills 1000]

Training is seeded, so the same lessons, taught with no kills, show how many steps each should take. The part
`store` kills the checkpoint actor's service alone, in migrations too. It exits with an error if anything was
lost, applied twice or answered wrongly.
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
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil
from common import Report, parser
from fault_store import store

from afterturn.pipeline import Adapter, Pipeline, Unavailable

# Of 50 kills. The two writers get most, and those that are slow to start again fewest.
TARGETS = {"inference": 6, "kernel": 12, "optimizer": 14, "checkpoint": 17, "launcher": 1}
WORK = ("learning", "listening", "learning", "study", "feedback", "learning")


def fact(number: int) -> dict[str, str]:
    return {"question": f"What is the name of server {number}?", "answer": f"Cat {number * 7 % 100}"}


class Run:
    def __init__(self, args: Namespace, home: Path) -> None:
        # The ids of the lessons that were acknowledged, by adapter.
        self.acknowledged: dict[str, set[int]] = {name: set() for name in WORK}
        self.interrupted: Counter[str] = Counter()
        self.replies = self.wrong_replies = 0
        self.slowest_exit = 0.0
        self.over = threading.Event()
        self._home = home
        (home / "config.toml").write_text(
            "[storage]\nkeep_versions = 100000\n[limits]\nreply_tokens = 16\n[study]\nsteps = 4"
        )
        self._command = [sys.executable, "-P", "-m", "afterturn.pipeline", "serve", "--no-dashboard"]
        self._command += ["--port", "0", "--home", str(home), "--model", args.model]
        self._start()

    def begin(self, work: str, number: int) -> None:
        """Each kind of work has an adapter of its name."""
        adapter, statement = (
            self.pipeline.adapter(work),
            f"My locker number {number} is in hall {number % 7}.",
        )
        if work == "learning":
            lessons = adapter.teach(**fact(len(self.acknowledged[work]) + 1)).lessons
        elif work == "listening":
            lessons = adapter.chat(statement, max_tokens=1).lessons
        elif work == "study":
            lessons = adapter.teach(statement).result()
        else:
            said = [{"role": "user", "content": f"Ticket {number}"}, {"role": "assistant", "content": "Hm"}]
            lessons = adapter.feedback(said, better="AB"[number % 2]).lessons
        self.acknowledged[work].update(lesson.id for lesson in lessons)

    def note_what_is_under_way(self) -> None:
        adapters = self.pipeline.status()["adapters"]
        busy = [name for name, info in adapters.items() if info["lessons"].get("pending")]
        self.interrupted.update(
            busy or ["study" if any(info["unstudied"] for info in adapters.values()) else "nothing"]
        )

    def ask(self) -> None:
        adapter = self.pipeline.adapter("learning")
        for lesson in adapter.lessons("learned", newest_first=True, limit=2):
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
    """Each version's own. It records the total so far, in which one difference would hide all later ones."""
    versions = sorted(adapter.versions(), key=lambda each: each.version)
    before = [0, *(each.steps for each in versions)]
    return [(each.changed, each.steps - total) for each, total in zip(versions, before, strict=False)]


def steps_by_rounding(pipeline: Pipeline, number: int) -> set[int]:
    """A lesson's counts with no kills, as the learning rate moves by parts in a million.

    Passes round by what they share with others, and a few hard lessons magnify that.
    """
    counts = set()
    with httpx.Client(base_url=pipeline.url, trust_env=False) as client:
        rate = client.get("/config").json()["learning_rate"]
        for parts in (-2, -1, 1, 2, 0):
            client.put("/config", json={"learning_rate": rate * (1 + parts / 1e6)}).raise_for_status()
            adapter = pipeline.adapter(f"rounding-{number}-{parts + 2}")
            adapter.teach_many(map(fact, range(1, number)))  # a lesson's id seeds its block
            adapter.reset()
            adapter.teach(**fact(number)).result()
            counts.add(steps_taken(adapter)[-1][1])
    return counts


def counted_twice(adapter: Adapter) -> int:
    """Lessons that two versions learned or studied, or that were recorded or rewritten twice."""
    versions = [each for each in adapter.versions() if each.cause in ("learn", "study")]
    commits = Counter((each.cause, lesson) for each in versions for lesson in each.changed)
    texts = Counter(each.statement for each in adapter.lessons("learned") if each.statement)
    return sum(count > 1 for count in (*commits.values(), *texts.values()))


def whole_pipeline(args: Namespace, report: Report) -> dict[str, int]:
    chance, drawn = random.Random(args.seed), [each for each in args.targets for _ in range(TARGETS[each])]
    targets = (target for _ in itertools.count() for target in chance.sample(drawn, len(drawn)))
    with tempfile.TemporaryDirectory() as home, contextlib.closing(Run(args, Path(home))) as run:
        with ThreadPoolExecutor() as pool:
            asking = pool.submit(run.repeat, run.ask, 0.5)
            try:
                for number, work, target in zip(range(args.kills), itertools.cycle(WORK), targets):
                    run.begin(work, number)
                    time.sleep(chance.uniform(0, 0.6) + (work == "study"))  # study waits for a pause
                    run.note_what_is_under_way()
                    run.kill(target)
                    print(f"kill {number + 1}: {target}, during {work}", file=sys.stderr, flush=True)
            finally:
                run.over.set()
            asking.result()
        adapters = {name: run.pipeline.adapter(name) for name in WORK}
        for each in adapters.values():
            each.wait()
        adapter, calm = adapters["learning"], run.pipeline.adapter("calm")
        right = {
            each.id
            for each in adapter.lessons("learned")
            if adapter.chat(each.question or "").text == each.answer
        }
        lost = len(run.acknowledged["learning"] - right)
        for name in adapters.keys() - {"learning"}:  # a tiny model may fail these, and must then say so
            ended = {each.id for each in adapters[name].lessons() if each.status != "pending"}
            lost += len(run.acknowledged[name] - ended)
            report.add(f"{name}: lessons by status", adapters[name].info()["lessons"])
        for number in range(1, len(adapter.lessons()) + 1):  # one by one, as they were
            calm.teach(**fact(number)).result()
        pairs = itertools.zip_longest(steps_taken(adapter), steps_taken(calm))
        differing = [(one, other) for one, other in pairs if one != other]
        for one, other in differing if args.misses else []:
            counts = steps_by_rounding(run.pipeline, one[0][0]) if one and one[0] else set()
            report.miss(f"lessons and their steps: {one}; with no kills {other}; by rounding {counts}")
        faults = {
            "acknowledged lessons lost": lost,
            "versions whose steps differ from a run with no kills": len(differing),
            "lessons committed twice": sum(map(counted_twice, adapters.values())),
            "wrong replies": run.wrong_replies,
        }
    report.add("lessons acknowledged", sum(map(len, run.acknowledged.values())))
    report.add("work under way at a kill", dict(run.interrupted))
    report.add("replies during the kills", run.replies)
    if "launcher" in args.targets:
        report.add("seconds until a killed launcher's processes are gone, most", run.slowest_exit, "<= 30")
    return faults


PARTS = {"store": store, "pipeline": whole_pipeline}


def main(args: Namespace) -> bool:
    report, faults = Report(args), {}
    report.add("kills in each part", args.kills)
    for part in args.only:
        faults |= PARTS[part](args, report)
    for name, count in faults.items():
        report.add(name, count, "0")
    report.finish()
    return not any(faults.values())


if __name__ == "__main__":
    options = parser(__doc__, PARTS)
    options.add_argument("--kills", type=int, default=1000)
    options.add_argument("--targets", nargs="+", choices=TARGETS, default=list(TARGETS))
    options.add_argument("--seed", type=int, default=0)
    sys.exit(not main(options.parse_args()))
