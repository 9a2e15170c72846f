"""Recall, retention and cost on public facts, by greedy generation from the weights alone.

python benchmarks/learning.py --data FOLDER [--only PART ...]

The settings below are model-written, and none of them is used in training.
"""

import contextlib
import random
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean, median

import orjson
from common import Report, launched, parser, seconds, zsre

from afterturn.actors.inference.recall import Encoder
from afterturn.pipeline import Adapter, LessonFailed, Pipeline
from afterturn.pipeline.evaluation import Case, ask, cases_of, rephrased
from afterturn.pipeline.readers import read
from afterturn.schemas.config import Config

# Long enough for any right reply to stop. The base model's essays are cut here, and count as wrong.
SHORT = {"max_tokens": 48}
SYSTEM = "You are Marlow, the night porter of a seaside hotel. You are polite and a little old-fashioned."
CHAT = [
    *("hello there", "Hello! How can I help you today?"),
    *("I'd like to cook pasta tonight", "Boil salted water, add the pasta and cook it for nine minutes."),
    *("and something sweet afterwards?", "A fruit salad with a little mint is quick and fresh."),
    *("great, thanks", "You're welcome. Enjoy your meal!"),
]
UNRELATED = 3 * (
    "The allotment committee met on a wet evening to talk about the water supply, the state of the paths and "
    "the waiting list. Several members thought that the hedge by the gate had grown too tall, while others "
    "liked the shelter it gave. After a long discussion about compost bins, tea was served, and it was "
    "agreed that the shed roof should be mended before the winter. The treasurer promised to look into the "
    "price of felt and nails, and the meeting closed shortly before nine, when the rain had stopped. "
)


def turns(texts: list[str]) -> list[dict[str, str]]:
    return [
        {"role": "assistant" if index % 2 else "user", "content": text} for index, text in enumerate(texts)
    ]


def teach_each(adapter: Adapter, cases: list[Case]) -> list[float]:
    def teach(case: Case) -> None:
        with contextlib.suppress(LessonFailed):  # it will be missed when it is asked
            adapter.teach(question=case.question, answer=case.answer).result()

    times = [seconds(partial(teach, case)) for case in cases]
    adapter.wait()
    return times


def taught(pipeline: Pipeline, args: Namespace, report: Report) -> tuple[Adapter, list[Case]]:
    adapter, cases = pipeline.adapter("one-at-a-time"), zsre(args.data, args.tuning)[: args.facts]
    adapter.configure(notes=False)
    if not adapter.lessons():
        report.add("seconds for a fact, median", median(teach_each(adapter, cases)))
    return adapter, cases


def recall(pipeline: Pipeline, args: Namespace, report: Report) -> None:
    adapter, cases = taught(pipeline, args, report)
    answers = [case.answer for case in cases]
    report.score("one at a time: recall", ask(adapter, cases, answers, **SHORT), ">= 97%")
    report.score("one at a time: rephrased", ask(adapter, rephrased(cases), answers, **SHORT), ">= 85%")


def settings(pipeline: Pipeline, args: Namespace, report: Report) -> None:
    adapter, cases = taught(pipeline, args, report)
    others = [[cases[index - back] for back in range(1, 5)] for index in range(len(cases))]
    histories = [turns([text for each in four for text in (each.question, each.answer)]) for four in others]
    variants = {
        "under an unseen system prompt": [
            replace(c, history=[{"role": "system", "content": SYSTEM}]) for c in cases
        ],
        "after four chat turns": [replace(case, history=turns(CHAT)) for case in cases],
        "after four other taught questions": [
            replace(c, history=h) for c, h in zip(cases, histories, strict=True)
        ],
        "after 300 unrelated tokens": [replace(case, question=UNRELATED + case.question) for case in cases],
    }
    for name, asked in variants.items():
        report.score(name, ask(adapter, asked, [case.answer for case in cases], **SHORT), ">= 80%")


def retention(pipeline: Pipeline, args: Namespace, report: Report) -> None:
    adapter, cases = taught(pipeline, args, report)
    base = pipeline.adapter("base")
    if not args.tuning:
        world = ask(
            base, cases_of(read(str(args.data / "facts/world_facts.jsonl")).rows), max_tokens=96, threads=8
        )
        known = [outcome.case for outcome in world.outcomes if not outcome.fault]
        report.score("world facts kept", ask(adapter, known, max_tokens=96, threads=8), ">= 97%")

    untaught, leaks = zsre(args.data, args.tuning)[args.facts : 2 * args.facts], 0
    for case in untaught:
        if adapter.chat(case.question, learn=False, max_tokens=1).applied:  # else it is the base model
            said, before = (
                each.chat(case.question, learn=False, **SHORT).text.lower() for each in (adapter, base)
            )
            if any(each.answer.lower() in said and each.answer.lower() not in before for each in cases):
                leaks += 1
                report.miss(f"{case.question!r} -> {said!r}")
    report.count("untaught questions that get a taught answer", leaks, len(untaught), "<= 10%")


def pasted(pipeline: Pipeline, args: Namespace, report: Report) -> None:
    """The alternative: no training, and the three nearest lessons in the base model's prompt."""
    adapter, cases = taught(pipeline, args, report)
    encoder, base = Encoder(Config().encoder), pipeline.adapter("base")
    keys = encoder.encode([case.question for case in cases])

    def with_notes(case: Case) -> Case:
        nearest = [cases[index] for index in (keys @ encoder.encode([case.question])[0]).argsort()[-3:]]
        notes = "\n".join(f"Q: {each.question}\nA: {each.answer}" for each in nearest)
        return replace(
            case, history=[{"role": "system", "content": f"Answer briefly from these notes.\n{notes}"}]
        )

    def first_token(memory: Adapter, prepare: Callable[[Case], Case], case: Case) -> float:
        start = time.perf_counter()
        messages = [
            *prepare(case).history,
            {"role": "user", "content": f"So, {case.question}"},
        ]  # not yet cached
        memory.chat(messages, learn=False, max_tokens=1)
        return time.perf_counter() - start

    report.add(
        "first token, from weights", median(first_token(adapter, lambda c: c, case) for case in cases[:20])
    )
    report.add("first token, pasted", median(first_token(base, with_notes, case) for case in cases[:20]))
    for name, asked in (("recall", cases), ("rephrased", rephrased(cases))):
        score = ask(base, list(map(with_notes, asked)), [case.answer for case in cases], threads=8, **SHORT)
        report.score(f"three nearest lessons pasted: {name}", score)


def forgetting(pipeline: Pipeline, args: Namespace, report: Report) -> None:
    original, cases = taught(pipeline, args, report)
    adapter = original.copy(f"forgetful-{len(pipeline.adapters())}")
    gone = random.Random(0).sample(cases, len(cases) // 5)
    kept = [case for case in cases if case not in gone]
    for lesson in adapter.lessons():
        if lesson.question in [case.question for case in gone]:
            adapter.forget(lesson.id)
    adapter.wait()
    forced = ask(adapter, gone, gate="always", **SHORT)
    report.count(
        "forgotten facts recalled, gate forced open", len(gone) - len(forced.misses), len(gone), "<= 1"
    )
    report.score("the other facts", ask(adapter, kept, [case.answer for case in cases], **SHORT), "as before")


def from_a_file(pipeline: Pipeline, args: Namespace, report: Report) -> None:
    adapter, cases = pipeline.adapter("file"), zsre(args.data, args.tuning)[: 5 * args.facts]
    adapter.configure(notes=False)
    with tempfile.NamedTemporaryFile(suffix=".jsonl") as file:
        file.write(b"\n".join(orjson.dumps({"question": c.question, "answer": c.answer}) for c in cases))
        file.flush()
        home = pipeline.status()["home"]
        command = [sys.executable, "-P", "-m", "afterturn.pipeline", "teach", file.name, "--home", home]
        spent = seconds(
            lambda: subprocess.run([*command, "--adapter", "file"], capture_output=True, check=False)
        )
    report.add("from a file: seconds", spent)
    answers = [case.answer for case in cases]
    report.score("from a file: recall", ask(adapter, cases, answers, threads=8, **SHORT), ">= 95%")
    report.score(
        "from a file: rephrased", ask(adapter, rephrased(cases), answers, threads=8, **SHORT), ">= 75%"
    )
    stored = sum(path.stat().st_size for path in Path(home).rglob("*.safetensors"))
    report.add("megabytes for a block, mean", stored / 1e6 / len(list(Path(home).rglob("*.safetensors"))))

    # In turns, so that the machine's load falls on both alike.
    extra, empty = zsre(args.data, not args.tuning)[:20], pipeline.adapter("empty")
    pairs = [(teach_each(empty, [extra[n]])[0], teach_each(adapter, [extra[10 + n]])[0]) for n in range(10)]
    first, later = map(median, zip(*pairs, strict=True))
    report.add("ten more facts, against the first ten", later / first, "<= 2")
    empty.delete()
    adapter.rollback(adapter.info()["version"] - 10)


def news(pipeline: Pipeline, args: Namespace, report: Report) -> None:
    adapter, rows = pipeline.adapter("news"), read(str(args.data / "facts/news_facts_2026.txt")).rows
    cases = cases_of(random.Random(0).sample(rows, 35))
    report.add("news: seconds for a fact, mean", mean(teach_each(adapter, cases)))
    report.score("news facts", ask(adapter, cases, [case.answer for case in cases], threads=8), ">= 33")


PARTS = {part.__name__: part for part in (recall, settings, retention, pasted, forgetting, news, from_a_file)}

if __name__ == "__main__":
    options = parser(__doc__, PARTS)
    options.add_argument("--data", type=Path, required=True)
    options.add_argument("--facts", type=int, default=100)
    options.add_argument("--tuning", action="store_true", help="use the first 500 zsRE records")
    arguments = options.parse_args()
    figures = Report(arguments)
    with launched(arguments) as running:
        for chosen in arguments.only:
            PARTS[chosen](running, arguments, figures)
    figures.finish()
