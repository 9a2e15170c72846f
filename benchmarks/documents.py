"""Teaches one-page documents with `afterturn teach`, and asks what a colleague would ask of them.

python benchmarks/documents.py [--set dev] [--documents 0 2] [--only pending] [--misses]

`pending` asks at once, while the lessons are notes. `learned` asks once `teach` has ended, and again with
`notes = false`. A reply is right if it holds each expected value, as whole words, and ends.
"""

import re
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import orjson
from common import LARGER, Report, launched, parser

from afterturn.pipeline import Adapter, Pipeline
from afterturn.pipeline.readers import read

SETS = {"heldout": "heldout_documents.json", "dev": "documents_dev.json"}
PARTS = {"pending": None, "learned": None}

Asked = list[tuple[Adapter, dict[str, Any]]]


def holds(text: str, question: dict[str, Any]) -> bool:
    """`expect` has the spellings of each value."""

    def has(value: str) -> bool:
        after = r"(?!\d)" if value[-1].isdigit() else r"(?:e?s)?(?!\w)" * value[-1].isalpha()
        return bool(re.search(rf"(?<![^\W_]){re.escape(value)}{after}", text, re.IGNORECASE))

    return all(any(map(has, spellings)) for spellings in question["expect"])


def measure(report: Report, name: str, asked: Asked, target: str = "", **options: Any) -> None:
    def ask(each: tuple[Adapter, dict[str, Any]]) -> Any:
        return each[0].chat(each[1]["ask"], learn=False, max_tokens=160, **options)

    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(ask, asked))
    right = recalled = 0
    for (adapter, question), reply in zip(asked, replies, strict=True):
        used = {each["lesson"] for each in reply.recalled}
        texts = [each.statement or each.answer or "" for each in adapter.lessons() if each.id in used]
        found = holds("\n".join(texts), question)
        recalled += found
        if holds(reply.text, question) and reply.finish_reason == "stop":
            right += 1
        else:
            report.miss(f"{question['ask']!r} -> {reply.text[:200]!r} ({reply.recalled}; held it: {found})")
    report.count(f"{name}: a recalled lesson held the answer", recalled, len(asked))
    report.count(f"{name}: right", right, len(asked), target)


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
    report, asked, paths = Report(args), Asked(), {}
    with tempfile.TemporaryDirectory() as folder, launched(args) as pipeline:
        for number in args.documents or range(len(documents)):
            adapter, document = pipeline.adapter(f"{args.set}{number}"), documents[number]
            (path := Path(folder, document["name"])).write_text(document["text"], "utf-8")
            paths[adapter] = path
            asked += [(adapter, question) for question in document["questions"]]
        if "pending" in args.only:
            for adapter, path in paths.items():
                adapter.teach_many(row.lesson for row in read(path).rows)
            measure(report, "pending", asked)
        if "learned" in args.only:
            start = time.perf_counter()
            for adapter, path in paths.items():
                teach(pipeline, adapter, path)
            report.add("seconds until learned", time.perf_counter() - start)
            lessons = [lesson for adapter in paths for lesson in adapter.lessons()]
            report.count("lessons learned", sum(each.status == "learned" for each in lessons), len(lessons))
            measure(report, "learned", asked, ">= 80%")
            measure(report, "learned, notes = false", asked, notes=False)
    report.finish()


if __name__ == "__main__":
    options = parser(__doc__, PARTS, LARGER)
    options.add_argument("--set", choices=SETS, default="heldout")
    options.add_argument("--documents", nargs="+", type=int, help="their numbers, from 0")
    main(options.parse_args())
