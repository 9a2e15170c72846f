"""What the benchmarks share: their options, a throwaway pipeline, the public data, and a report."""

import argparse
import contextlib
import os
import platform
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import orjson
import psutil

from afterturn.pipeline import Pipeline
from afterturn.pipeline.evaluation import Case, Score

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LARGER = "HuggingFaceTB/SmolLM2-360M-Instruct"

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"


def parser(doc: str | None, parts: dict[str, Any], model: str = SMALL) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=doc, formatter_class=argparse.RawDescriptionHelpFormatter)
    made.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    made.add_argument("--model", default=model)
    made.add_argument("--config", help="a TOML file; the figures in docs/ use none")
    made.add_argument(
        "--home", help="keep the home here; a later run asks again and teaches only what is new"
    )
    made.add_argument("--json", action="store_true")
    made.add_argument("--misses", action="store_true", help="list them")
    return made


@contextlib.contextmanager
def launched(args: argparse.Namespace, **options: Any) -> Iterator[Pipeline]:
    options = {"model": args.model, "config": args.config} | options
    with tempfile.TemporaryDirectory() as home, Pipeline.launch(args.home or home, **options) as pipeline:
        yield pipeline


def zsre(data: Path, tuning: bool = False) -> list[Case]:
    """The first 500 records are for tuning, and the last 500 for reporting."""
    records = orjson.loads((data / "facts/zsre_1000.json").read_bytes())
    half = records[:500] if tuning else records[500:]
    return [Case(each["src"], each["alt"], rephrasings=[each["rephrase"]]) for each in half]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def family() -> list[psutil.Process]:
    """This process and all under it: the whole pipeline, with its Ray."""
    return [psutil.Process(), *psutil.Process().children(recursive=True)]


def megabytes(processes: list[psutil.Process]) -> float:
    """PSS, or where there is none, USS."""
    sizes = [process.memory_full_info() for process in processes]
    return sum(getattr(size, "pss", size.uss) for size in sizes) / 1e6


def hardware() -> str:
    name = platform.processor() or platform.machine()
    with contextlib.suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        name = next(line.split(":")[1].strip() for line in lines if line.startswith("model name"))
    return f"{name}, {os.cpu_count()} cores, {platform.system()}"


class Report:
    """Prints each figure as it comes, or all as JSON at the end."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self._figures: dict[str, Any] = {}
        self.add("hardware", hardware())
        self.add("model", args.model)

    def add(self, name: str, value: Any, target: str = "") -> None:
        self._figures[name] = value
        if not self._args.json:
            shown = f"{value:.4g}" if isinstance(value, float) else value
            print(f"{name:<58} {shown}" + (f"   (target {target})" if target else ""), flush=True)

    def count(self, name: str, found: int, total: int, target: str = "") -> None:
        self.add(name, f"{found}/{total} = {found / max(total, 1):.0%}", target)

    def score(self, name: str, score: Score, target: str = "") -> None:
        self.count(name, len(score.outcomes) - len(score.misses), len(score.outcomes), target)
        for miss in score.misses:
            self.miss(f"{miss.case.question[-90:]!r} -> {miss.reply[:90]!r}, not {miss.case.answer[:60]!r}")

    def miss(self, text: str) -> None:
        if self._args.misses:
            print(f"    {text}", flush=True)

    def finish(self) -> None:
        if self._args.json:
            print(orjson.dumps(self._figures, option=orjson.OPT_INDENT_2).decode())
