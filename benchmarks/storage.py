"""What each request costs the checkpoint actor in a memory of 100 lessons, and in one of 10,000.

python benchmarks/storage.py [--lessons 10000] [--folder DIR]

It drives the actor's service in this process, with no model. Blocks are random, and have the sizes of the
default model's. Every lesson is a statement with eight keys, and is studied. It needs 0.36 MB a lesson.
"""

import itertools
import os
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from statistics import mean, median
from typing import Any
from unittest import mock

import numpy as np
import psutil
from common import LARGER, Report, parser

from afterturn.actors.checkpoint.service import CheckpointService
from afterturn.schemas import wire
from afterturn.schemas.briefing import Briefing
from afterturn.schemas.config import Config
from afterturn.schemas.lessons import Cue, Draft, Example, Turn
from afterturn.schemas.lora import LoraSpec, Site
from afterturn.schemas.messages import storage
from afterturn.schemas.messages.serving import FetchBlock, FetchGate
from afterturn.schemas.messages.training import Commit, CommitStudy, Snapshot
from afterturn.schemas.versions import BlockState, Card, ModelIdentity

SMALL, REPEATS, KEYS, WIDTH = 100, 40, 8, 384
LESSON_STEPS, STUDY_STEPS = 10, 16
RANDOM = np.random.default_rng(0)


def block(layers: int) -> BlockState:
    sites = [
        Site(name=f"model.layers.{n}.mlp.down_proj", layer=n, inputs=2560, outputs=960) for n in range(layers)
    ]
    spec = LoraSpec(sites=sites, rank=4, scale=2.0, reach="reply")
    values = RANDOM.normal(0, 0.05, spec.size).astype(np.float16).astype(np.float32)
    return BlockState(spec=spec, weights=values, first_moment=values, second_moment=values**2, steps=10)


EXACT, STUDIED = block(4), block(8)
EXAMPLES = [Example(prompt=[Turn(role="user", content="Write about it. " * 5)], answer="A reply. " * 25)] * 24


class Memory:
    def __init__(self, home: Path) -> None:
        model = ModelIdentity(name=LARGER, fingerprint="none")
        self.briefing = Briefing(
            name="", launcher="", runtime_folder="", home=str(home), model=model, config=Config()
        )
        self.service = CheckpointService(self.briefing)
        self.version = self.learned = 0
        self._numbers = itertools.count()

    def ask(self, kind: type[wire.Message], /, **fields: Any) -> Any:
        """The answer is encoded too, as the actor would."""
        answer: Any = next(self.service.handle(kind(adapter="a", **fields), None)).message
        wire.encode(answer)
        if isinstance(answer, storage.Changed):
            self.version, self.learned = answer.adapter.version, answer.adapter.lessons.get("learned", 0)
        return answer

    def teach(self, supersedes: int | None = None) -> int:
        """All that the actor does for a lesson, to the gate's fetch of the new version."""
        number, before = next(self._numbers), self.version
        statement = f"Server {number} of team {number % 97} stands in rack {RANDOM.integers(10**6)}."
        lesson = (
            self.ask(storage.RecordLessons, drafts=[Draft(form="statement", statement=statement)])
            .lessons[0]
            .id
        )
        self.ask(storage.ListLessons, statuses=["pending"], limit=1, urgent_first=True)
        self.ask(storage.ListEntries, holding=lesson)
        questions = [f"Where does server {number} stand, asked in way {way}?" for way in range(KEYS - 1)]
        cue = Cue(lesson=lesson, questions=questions, answer=statement, statement=statement)
        card = Card(cues=[cue], encoder="e", vectors=RANDOM.random((KEYS, WIDTH), np.float32))
        self.commit(lesson, EXACT, card=card, supersedes={supersedes: lesson} if supersedes else {})
        self.ask(FetchGate, version=self.version, since=before)
        return int(lesson)

    def study(self, lesson: int) -> None:
        study = CommitStudy(attempt=0, revision=0, adapter="a", lesson=lesson, origin=None, examples=EXAMPLES)
        self.ask(Snapshot, commit=study, state=STUDIED, steps_taken=STUDY_STEPS)

    def reopen(self) -> int:
        """A launch, and the first reply. Returns the bytes that were read."""
        self.service.home.database.close()
        before = transferred()[0]
        self.service = CheckpointService(self.briefing)
        self.ask(storage.ListAdapters)
        self.ask(storage.Recover)
        contents = self.ask(FetchGate, version=self.version)
        self.ask(FetchBlock, reader="", block=next(iter(contents.exact.values())))
        return transferred()[0] - before

    def commit(self, lesson: int, state: BlockState, **fields: Any) -> None:
        usual = {"attempt": 0, "revision": 0, "adapter": "a", "base": self.version, "cause": "learn"}
        usual |= {"replaces": None, "continues": False, "always": False, "supersedes": {}}
        commit = Commit(**usual | fields, lessons=[lesson], learned=[lesson])
        self.ask(Snapshot, commit=commit, state=state, steps_taken=LESSON_STEPS)


def transferred() -> tuple[int, int]:
    """Bytes read and written by system calls, whatever the page cache holds. Only Linux counts them."""
    counters = psutil.Process().io_counters()
    return counters.read_chars, counters.write_chars


def cpu(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return 1000 * (time.process_time() - start)


def measure(memory: Memory, home: Path, size: int) -> dict[str, float]:
    memory.service.home.database.sql.execute("PRAGMA synchronous=OFF")
    with mock.patch.object(os, "fsync"):  # only while it fills up
        while memory.learned < size:
            memory.study(memory.teach())
    figures = {
        "launch and first reply, ms": cpu(memory.reopen),
        "launch and first reply, MB read": memory.reopen() / 1e6,
    }
    figures["disk for a lesson, MB"] = (
        sum(path.stat().st_blocks * 512 for path in home.rglob("*")) / 1e6 / size
    )
    before = transferred()[1]
    figures["commit, ms"] = mean(cpu(memory.teach) for _ in range(REPEATS))
    memory.service.home.database.sql.execute("PRAGMA wal_checkpoint")
    figures["written for a lesson, MB"] = (transferred()[1] - before) / 1e6 / REPEATS
    old = iter(
        [each.id for each in memory.ask(storage.ListLessons, statuses=["learned"]).lessons][:: size // 90]
    )
    figures["commit after a correction, ms"] = mean(
        cpu(lambda: memory.teach(next(old))) for _ in range(REPEATS)
    )
    requests: dict[str, Callable[[], object]] = {
        "rollback by 20 versions": lambda: memory.ask(
            storage.Rollback, version=memory.version - 20, base=memory.version
        ),
        "forget": lambda: memory.ask(storage.Forget, lesson=next(old)),
        "page of 50": lambda: memory.ask(storage.ListLessons, after=size // 3, limit=50),
        "search": lambda: memory.ask(storage.ListLessons, search=f"server {size - 7} rack", limit=50),
    }
    figures |= {f"{name}, ms": median(cpu(work) for _ in range(9)) for name, work in requests.items()}
    return figures | {"purge, ms": cpu(lambda: memory.ask(storage.Forget, lesson=next(old), purge=True))}


def main(args: Namespace) -> None:
    report = Report(args)
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        memory = Memory(Path(folder))
        small, large = (measure(memory, Path(folder), size) for size in (SMALL, args.lessons))
    ratios = {
        "commit, ms": "<= 2",
        "commit after a correction, ms": "<= 2",
        "written for a lesson, MB": "<= 1.2",
    }
    targets = {"forget, ms": "<= 200", "rollback by 20 versions, ms": "<= 200"}
    targets |= {"launch and first reply, MB read": "<= 100", "disk for a lesson, MB": "<= 0.4"}
    for name in small:
        report.add(f"{name}, at {SMALL}", small[name])
        report.add(f"{name}, at {args.lessons}", large[name], targets.get(name, ""))
        if name in ratios:
            report.add(f"{name.partition(',')[0]}, ratio", large[name] / small[name], ratios[name])
    report.finish()


if __name__ == "__main__":
    if sys.platform != "linux":
        sys.exit("this benchmark needs Linux's count of the bytes that a process reads and writes")
    options = parser(__doc__, {}, LARGER)
    options.add_argument("--lessons", type=int, default=10_000)
    options.add_argument("--folder", help="where the throwaway home goes")
    main(options.parse_args())
