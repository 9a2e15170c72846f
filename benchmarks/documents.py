"""Teaches one-page documents with `afterturn teach`, and asks what a colleague would ask of them.

python benchmarks/documents.py [--set dev] [--documents 0 2] [--only pending] [--misses]

`pending` asks at once, while the lessons are notes. `learned` asks once `teach` has ended, and again with
`notes = false`. A reply is right if it holds each expected value, as whole words, and ends.
"""

import re
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import orjson
from common import LARGER, Report, launched, parser, seconds

from afterturn.pipeline import Adapter, Pipeline
from afterturn.pipeline.readers import read

SETS = {"heldout": "heldout_documents.json", "dev": "documents_dev.json"}
PARTS = {"pending": None, "learned": None}

Question = dict[str, Any]


def holds(text: str, question: Question) -> bool:
    """`expect` has the spellings of each value."""

    def has(value: str) -> bool:
        after = r"(?!\d)" if value[-1].isdigit() else r"(?:e?s)?(?!\w)" * value[-1].isalpha()
        return bool(re.search(rf"(?<![^\W_]){re.escape(value)}{after}", text, re.IGNORECASE))

    return all(any(map(has, spellings)) for spellings in question["expect"])


def judged(report: Report, adapter: Adapter, questions: list[Question], **options: Any) -> Counter[str]:
    with ThreadPoolExecutor(8) as pool:
        replies = list(
            pool.map(
                lambda each: adapter.chat(each["ask"], learn=False, max_tokens=160, **options), questions
            )
        )
    texts, counts = (
        {each.id: each.statement or each.answer or "" for each in adapter.lessons()},
        Counter[str](),
    )
    for question, reply in zip(questions, replies, strict=True):
        recalled = holds("\n".join(texts[each["lesson"]] for each in reply.recalled), question)
        right = holds(reply.text, question) and reply.finish_reason == "stop"
        counts.update(asked=1, recalled=recalled, right=right)
        if not right:
            report.miss(f"{question['ask']!r} -> {reply.text[:200]!r} (recalled: {recalled})")
    return counts


def teach(pipeline: Pipeline, adapter: Adapter, path: Path) -> None:
    command = [sys.executable, "-P", "-m", "afterturn.pipeline", "teach", str(path)]
    done = subprocess.run(
        [*command, "--home", pipeline.status()["home"], "--adapter", adapter.name],
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        print(done.stderr, file=sys.stderr)


def main(args: Namespace) -> None:
    documents = orjson.loads((Path(__file__).parent / "data" / SETS[args.set]).read_bytes())["documents"]
    report, totals = Report(args), defaultdict[str, Counter[str]](Counter)

    def measure(name: str, adapter: Adapter, questions: list[Question], **options: Any) -> None:
        counts = judged(report, adapter, questions, **options)
        totals[name].update(counts)
        report.count(f"{adapter.name}, {name}: right", counts["right"], counts["asked"])

    with tempfile.TemporaryDirectory() as folder, launched(args) as pipeline:
        for number in args.documents or range(len(documents)):
            adapter, document = pipeline.adapter(f"{args.set}{number}"), documents[number]
            (path := Path(folder, document["name"])).write_text(document["text"], "utf-8")
            if "pending" in args.only:
                adapter.teach_many(row.lesson for row in read(path).rows)
                measure("pending", adapter, document["questions"])
            if "learned" not in args.only:
                adapter.delete()  # or its learning would slow the next document's replies
                continue
            report.add(
                f"{adapter.name}: seconds until learned", seconds(partial(teach, pipeline, adapter, path))
            )
            report.count(f"{adapter.name}: learned", len(adapter.lessons("learned")), len(adapter.lessons()))
            measure("learned", adapter, document["questions"])
            measure("learned, notes = false", adapter, document["questions"], notes=False)
    for name, counts in totals.items():
        report.count(f"{name}: a recalled lesson held the answer", counts["recalled"], counts["asked"])
        report.count(
            f"{name}: right", counts["right"], counts["asked"], ">= 80%" if name == "learned" else ""
        )
    report.finish()


if __name__ == "__main__":
    options = parser(__doc__, PARTS, LARGER)
    options.add_argument("--set", choices=SETS, default="heldout")
    options.add_argument("--documents", nargs="+", type=int, help="their numbers, from 0")
    main(options.parse_args())
