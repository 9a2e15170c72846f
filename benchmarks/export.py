"""What an export keeps with no gate: recall of public facts, and of what the base model knew.

python benchmarks/export.py --data FOLDER [--only PART ...]

The exported files are imported as a second adapter's always-on origin, and that is what is asked.
"""

import tempfile
import time
from argparse import Namespace
from pathlib import Path

import llama_cpp
from common import Report, launched, parser, zsre

from afterturn.actors import hub
from afterturn.pipeline import Adapter, Pipeline
from afterturn.pipeline.evaluation import Case, ask, cases_of, fault, rephrased
from afterturn.pipeline.readers import read

LLAMA_CPP_FACTS = 5


def taught(pipeline: Pipeline, name: str, cases: list[Case]) -> Adapter:
    adapter = pipeline.adapter(name)
    adapter.teach_many({"question": case.question, "answer": case.answer} for case in cases).result()
    return adapter


def always_on(pipeline: Pipeline, args: Namespace, report: Report, scratch: Path) -> None:
    cases = zsre(args.data, args.tuning)[: args.facts]
    adapter, copy = taught(pipeline, "gated", cases), pipeline.adapter("always-on")
    summed = adapter.export(scratch / "summed", "peft", consolidate=False, min_recall=0)
    report.count("recall, not consolidated", summed.lessons - len(summed.lost), summed.lessons)

    start = time.perf_counter()
    exported = adapter.export(scratch / "peft", "peft", min_recall=0)
    report.add("seconds to consolidate, measure and write", time.perf_counter() - start)
    for name, value in exported.figures().items():
        report.add(f"printed: {name.lower()}", value)
    copy.import_from(scratch / "peft")
    answers, short = [case.answer for case in cases], {"max_tokens": 24, "threads": 8}
    report.score("recall", ask(copy, cases, answers, **short), ">= 90%")
    report.score("rephrased recall", ask(copy, rephrased(cases), answers, **short))
    if not args.tuning:
        world = cases_of(read(args.data / "facts/world_facts.jsonl").rows)
        base = ask(pipeline.adapter("base"), world, max_tokens=96, threads=8)
        known = [outcome.case for outcome in base.outcomes if not outcome.fault]
        report.score("world facts kept", ask(copy, known, max_tokens=96, threads=8), ">= 70%")
    for name, value in copy.export(scratch / "merged", "merged").figures().items():
        report.add(f"merged: {name.lower()}", value)


def in_llama_cpp(pipeline: Pipeline, args: Namespace, report: Report, scratch: Path) -> None:
    if not llama_cpp.SERVER:
        report.add("llama.cpp", f"skipped: {llama_cpp.ABSENT}")
        return
    cases = zsre(args.data, args.tuning)[:LLAMA_CPP_FACTS]
    taught(pipeline, "few", cases).export(scratch / "gguf", "gguf", targets=["all"])
    with llama_cpp.serving(hub.locate(args.model), scratch / "gguf/adapter.gguf") as client:
        right = sum(fault(case, *llama_cpp.answer(client, case.question)) is None for case in cases)
    report.count("recall in llama.cpp, all projections adapted", right, len(cases))


PARTS = {"always-on": always_on, "llama.cpp": in_llama_cpp}


def main() -> None:
    options = parser(__doc__, PARTS)
    options.add_argument("--data", type=Path, required=True)
    options.add_argument("--facts", type=int, default=50)
    options.add_argument("--tuning", action="store_true", help="the first 500 records, and no world facts")
    args = options.parse_args()
    report = Report(args)
    with launched(args) as pipeline, tempfile.TemporaryDirectory() as scratch:
        for part in args.only:
            PARTS[part](pipeline, args, report, Path(scratch))
    report.finish()


if __name__ == "__main__":
    main()
