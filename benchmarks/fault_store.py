"""The `store` part of faults.py: the checkpoint actor's service alone, so that a kill takes milliseconds.

A forked child records, rewrites, commits and studies lessons and feedback, or migrates the format 1 fixture,
and is killed at a random moment. There is no model: blocks are random.
"""

import multiprocessing
import os
import random
import shutil
import sqlite3
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from common import Report
from storage import EXACT, LESSON_STEPS, STUDY_STEPS, Memory

from afterturn.actors.checkpoint.database import Database, stored_label
from afterturn.schemas.lessons import Draft
from afterturn.schemas.messages import storage

FORMAT_1 = Path(__file__).parents[1] / "tests" / "homes" / "format-1"


def one_piece_of_work(memory: Memory) -> bool:
    """What the coach would do next, if there is anything."""
    for lesson in memory.ask(storage.ListLessons, statuses=["pending"], limit=1).lessons:
        if lesson.kind == "example":
            held = memory.ask(storage.ListEntries, role="habit", brief=True).entries
            memory.commit(lesson.id, EXACT, role="habit", job="job", continues=bool(held))
        elif lesson.said is None:
            parts = [
                Draft(form="statement", statement=f"{lesson.statement}, part {n}", said="-") for n in (1, 2)
            ]
            memory.ask(storage.Refine, lesson=lesson.id, drafts=parts)
        else:
            memory.commit(lesson.id, EXACT)
        return True
    for lesson in memory.ask(storage.ListLessons, unstudied=True, limit=1).lessons:
        memory.study(lesson.id)
        return True
    return False


def work(home: Path, acknowledged: Path, started: Callable[[], None]) -> None:
    memory = Memory(home)
    memory.ask(storage.Configure, settings={})
    started()
    with acknowledged.open("ab", buffering=0) as log:
        while True:
            if not one_piece_of_work(memory):
                number = acknowledged.stat().st_size
                draft = Draft(
                    kind="fact" if number % 2 else "example", form="statement", statement=f"Item {number}"
                )
                memory.ask(storage.RecordLessons, drafts=[draft])
                log.write(b".")


def migrate(home: Path, started: Callable[[], None] = lambda: None) -> None:
    label = stored_label(home)
    assert label and label.model
    started()
    Database(home, label.model).close()


def killed(job: Callable[[Callable[[], None]], None], seconds: float) -> None:
    reading, writing = os.pipe()
    child = multiprocessing.get_context("fork").Process(target=job, args=[partial(os.write, writing, b".")])
    child.start()
    os.close(writing)
    assert os.read(reading, 1), "the home did not open"
    os.close(reading)
    time.sleep(seconds)
    child.kill()
    child.join()
    assert child.exitcode in (0, -9), "the work failed"


def tables(home: Path) -> list[list[object]]:
    with closing(sqlite3.connect(home / "afterturn.db")) as sql:
        names = ("adapters", "lessons", "versions", "entries", "members", "cues", "totals")
        return [sql.execute(f"SELECT * FROM {name}").fetchall() for name in names]


def migrations(folder: Path, kills: int, chance: random.Random, report: Report) -> int:
    calm, start = shutil.copytree(FORMAT_1, folder / "calm"), time.monotonic()
    migrate(calm)
    seconds, wrong, unfinished = time.monotonic() - start, 0, 0
    for number in range(kills):
        home = shutil.copytree(FORMAT_1, folder / str(number))
        killed(partial(migrate, home), chance.uniform(0, seconds))
        unfinished += getattr(stored_label(home), "format", 0) == 1
        migrate(home)
        wrong += tables(home) != tables(calm)
        shutil.rmtree(home)
    report.add("store: kills that came before a migration had ended", unfinished)
    return wrong


def store(args: Namespace, report: Report) -> dict[str, int]:
    chance = random.Random(args.seed)
    with tempfile.TemporaryDirectory() as name:
        home, acknowledged = Path(name, "home"), Path(name, "acknowledged")
        home.mkdir()
        differing = migrations(Path(name), args.kills // 5, chance, report)
        for _ in range(args.kills - args.kills // 5):
            killed(partial(work, home, acknowledged), chance.uniform(0, 0.06))
        memory = Memory(home)
        memory.ask(storage.Recover)
        while one_piece_of_work(memory) or not memory.ask(storage.Audit).done:
            pass
        lessons, info = memory.ask(storage.ListLessons).lessons, memory.ask(storage.Recover).adapter
        numbers = range(acknowledged.stat().st_size)
        wanted = {
            f"Item {n}{part}" for n in numbers for part in ([", part 1", ", part 2"] if n % 2 else [""])
        }
        texts = [each.statement for each in lessons if each.status == "learned"]
        steps = LESSON_STEPS * len(lessons) + STUDY_STEPS * sum(each.studied for each in lessons)
        report.add("store: lessons", len(lessons))
        return {
            "store: acknowledged lessons lost": len(wanted - set(texts)),
            "store: steps counted twice or lost": abs(info.steps - steps),
            "store: damaged versions": len(memory.service.report()["warnings"]),
            "store: migrations that differ from one with no kill": differing,
        }
