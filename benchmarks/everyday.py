"""Learning from plain conversation, by greedy generation through the public API.

python benchmarks/everyday.py [--cases FILE] [--only PART ...]
"""

from argparse import Namespace
from pathlib import Path
from typing import Any

import orjson
from common import LARGER, Report, launched, parser

from afterturn.pipeline import Adapter, Pipeline
from afterturn.pipeline.evaluation import Case, Outcome, Score, ask

SHORT = {"max_tokens": 48}
Cases = list[dict[str, Any]]


def converse(adapter: Adapter, *said: str, tokens: int = 24) -> list[dict[str, str]]:
    """One conversation, in which each turn's lessons are served before the next turn."""
    history: list[dict[str, str]] = []
    for text in said:
        history.append({"role": "user", "content": text})
        history.append({"role": "assistant", "content": adapter.chat(history, max_tokens=tokens).text})
        adapter.wait()
    return history


def told(pipeline: Pipeline, args: Namespace) -> Adapter:
    adapter = pipeline.adapter("statements")
    for case in [] if adapter.lessons() else args.cases["statements"]:
        converse(adapter, case["say"], tokens=1)  # the reply to a statement plays no part
    return adapter


def statements(pipeline: Pipeline, args: Namespace, cases: Cases, report: Report) -> None:
    asked = [Case(case["ask"], case["value"]) for case in cases]
    score = ask(told(pipeline, args), asked, [case.answer for case in asked], **SHORT)
    report.score("statements, asked anew in other words", score, ">= 80%")
    for kind in ("plain", "hard"):
        own = [outcome for outcome, case in zip(score.outcomes, cases, strict=True) if case["kind"] == kind]
        report.count(f"  of them, {kind}", sum(not outcome.fault for outcome in own), len(own))


def near_misses(pipeline: Pipeline, args: Namespace, cases: Cases, report: Report) -> None:
    """A reply that gives the value and names the subject that was taught is true, though off the point."""
    replies = [told(pipeline, args).chat(case["ask"], learn=False, **SHORT).text.lower() for case in cases]
    giving = [
        (case, reply) for case, reply in zip(cases, replies, strict=True) if case["value"].lower() in reply
    ]
    claims = sum(case["subject"].lower() not in reply for case, reply in giving)
    report.count("near misses that claim the value for the wrong subject", claims, len(cases), "<= 25%")
    report.count("  that give the value at all", len(giving), len(cases))
    for case, reply in giving:
        report.miss(f"{case['ask']!r} -> {reply!r}")


def general(pipeline: Pipeline, args: Namespace, cases: Cases, report: Report) -> None:
    values = [case["value"].lower() for case in args.cases["statements"]]
    outcomes = ask(
        told(pipeline, args), [Case(case["ask"], "") for case in cases], threads=8, **SHORT
    ).outcomes
    spoiled = [each for each in outcomes if any(value in each.reply.lower() for value in values)]
    report.count("general questions that bring in a taught value", len(spoiled), len(cases), "<= 25%")
    for outcome in spoiled:
        report.miss(f"{outcome.case.question!r} -> {outcome.reply!r}")


def follow_ups(pipeline: Pipeline, args: Namespace, cases: Cases, report: Report) -> None:
    adapter = pipeline.adapter("follow-ups")
    for case in cases:
        converse(adapter, *case["say"], tokens=24 if len(case["say"]) > 1 else 1)
    asked = [Case(case["then"], case["value"], history=converse(adapter, case["first"])) for case in cases]
    report.score(
        "follow-ups by pronoun", ask(adapter, asked, [case.answer for case in asked], **SHORT), ">= 70%"
    )


def corrections(pipeline: Pipeline, args: Namespace, cases: Cases, report: Report) -> None:
    adapter = pipeline.adapter("corrections")
    for case in cases:
        if case["ask"]:
            converse(adapter, case["say"], tokens=1)
        history = converse(adapter, case["ask"] or case["say"])
        adapter.chat([*history, {"role": "user", "content": case["correct"]}], max_tokens=1)
    adapter.wait()
    asked = [Case(case["ask_again"], case["new"]) for case in cases]
    outcomes = ask(adapter, asked, [case.answer for case in asked], **SHORT).outcomes
    judged = [
        Outcome(each.case, each.reply, "it gives the old value")
        if case["old"].lower() in each.reply.lower()
        else each
        for each, case in zip(outcomes, cases, strict=True)
    ]
    report.score("corrections that give the new value and not the old", Score(judged), ">= 90%")


def nothing(pipeline: Pipeline, args: Namespace, cases: list[str], report: Report) -> None:
    adapter = pipeline.adapter("nothing")
    for text in cases:
        adapter.chat(text, max_tokens=1)
    report.add(f"lessons from {len(cases)} turns with nothing to learn", len(adapter.lessons()), "<= 2")
    for lesson in adapter.lessons():
        report.miss(str(lesson.statement))


PARTS: dict[str, Any] = {
    part.__name__: part for part in (statements, near_misses, general, follow_ups, corrections, nothing)
}

if __name__ == "__main__":
    options = parser(__doc__, PARTS, LARGER)
    options.add_argument("--cases", type=Path, default=Path(__file__).parent / "data/heldout_everyday.json")
    arguments = options.parse_args()
    arguments.cases = orjson.loads(arguments.cases.read_bytes())
    figures = Report(arguments)
    with launched(arguments) as running:
        for chosen in arguments.only:
            PARTS[chosen](running, arguments, arguments.cases[chosen], figures)
    figures.finish()
