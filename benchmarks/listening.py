"""What conversation teaches, through the public API. DATA is the folder of public data.

python benchmarks/listening.py DATA [--only PART ...] [--set dev] [--every N] [--lessons FILE]
"""

from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

import listening_data as public
import orjson
from common import LARGER, Report, launched, parser, seconds

from afterturn.pipeline import Adapter, Pipeline
from afterturn.pipeline.text.words import names_and_figures, words

FOLDER = Path(__file__).parent / "data"
SETS = {"heldout": "heldout_listening.json", "dev": "listening_dev.json"}


def converse(adapter: Adapter, said: Sequence[str]) -> None:
    """A statement's reply plays no part, so only a question's is written out."""
    history: list[dict[str, str]] = []
    for text in said:
        history.append({"role": "user", "content": text})
        reply = adapter.chat(history, max_tokens=24 if text.endswith("?") else 1)
        history.append({"role": "assistant", "content": reply.text if text.endswith("?") else "I see."})
        adapter.wait()


def holds(reply: str, values: str | Sequence[str]) -> bool:
    values = [values] if isinstance(values, str) else values
    return any(value.casefold() in reply.casefold() for value in values)


def asked_anew(adapter: Adapter, cases: list[dict[str, Any]], name: str, target: str, report: Report) -> None:
    """All are told before any is asked, each in a new conversation."""
    for case in [] if adapter.lessons() else cases:
        converse(adapter, case["say"])
    right = from_weights = found = 0
    texts = {each.id: each.statement or each.answer or "" for each in adapter.lessons()}
    for case in cases:
        reply = adapter.chat(case["ask"], learn=False, max_tokens=48)
        recalled = "\n".join(texts[each["lesson"]] for each in reply.recalled)
        found += all(holds(recalled, spellings) for spellings in case["expect"])
        wanted = [holds(reply.text, spellings) for spellings in case["expect"]]
        if all(wanted) and not any(holds(reply.text, each) for each in case.get("avoid", [])):
            right += 1
            from_weights += all(each["from"] == "weights" for each in reply.recalled)
        else:
            report.miss(f"{case['say']} {case['ask']!r} -> {reply.text!r} {reply.recalled}")
    report.count(name, right, len(cases), target)
    report.count("  with no note", from_weights, len(cases))
    report.count("  a recalled lesson held the answer", found, len(cases))


def kept(pipeline: Pipeline, args: Namespace, report: Report) -> None:
    adapter = pipeline.adapter("nobody")

    def unique(people: list[list[str]]) -> list[str]:
        return sorted({fact for person in people for fact in person})

    for name, texts, target in (
        ("iKAT 2023 test facts", unique(public.ikat(args.data, "test")), ">= 92%"),
        ("French persona facts", unique(public.personas(args.data, "fr")), ">= 80%"),
        ("Chinese persona facts", unique(public.personas(args.data, "zh")), ">= 80%"),
        ("Arena prompts", public.arena(args.data, tuning=False), "<= 4%"),
        ("turns with nothing to learn", args.cases["nothing"], ""),
    ):
        texts = texts[:: args.every]
        found = [[draft.statement for draft in adapter.preview(text)] for text in texts]
        report.count(f"{name} that make a lesson", sum(map(bool, found)), len(texts), target)
        for text, statements in zip(texts, found, strict=True):
            if bool(statements) != name.endswith("facts"):
                report.miss(str(statements or text)[:200])


def statements(pipeline: Pipeline, args: Namespace, report: Report) -> None:
    for part, target in (("plain", ">= 88%"), ("roundabout", ">= 80%")):
        cases = args.cases[part][:: args.every]
        asked_anew(pipeline.adapter(part), cases, f"{part} statements, asked anew", target, report)


def corrections(pipeline: Pipeline, args: Namespace, report: Report) -> None:
    cases = args.cases["corrections"][:: args.every]
    asked_anew(
        pipeline.adapter("corrections"), cases, "corrections: the new value, not the old", ">= 90%", report
    )


def languages(pipeline: Pipeline, args: Namespace, report: Report) -> None:
    cases = args.cases["languages"][:: args.every]
    asked_anew(
        pipeline.adapter("languages"), cases, "told and asked in German, Spanish or French", ">= 70%", report
    )


def both_stand(pipeline: Pipeline, args: Namespace, report: Report) -> None:
    """The first is taught. The second is previewed, which decides what it replaces and trains nothing."""
    cases, wrong = args.cases["both_stand"][:: args.every], Counter[str]()
    for index, case in enumerate(cases):
        adapter, (first, second) = pipeline.adapter(f"both-{index}"), case["say"]
        adapter.teach(first)
        turns = zip(("user", "assistant", "user"), (first, "I see.", second), strict=True)
        history = [{"role": role, "content": text} for role, text in turns]
        for name, messages in (("in a later conversation", history[-1:]), ("in the next turn", history)):
            if gone := [each for each in adapter.preview(messages) if each.replaces or each.corrects]:
                report.miss(f"{case['say']} {name} -> {gone[0].statement!r}")
            wrong[name] += bool(gone)
        adapter.delete()
    for name, count in wrong.items():
        report.count(f"true lessons wrongly superseded {name}", count, len(cases), "<= 2%")


def secrets(pipeline: Pipeline, args: Namespace, report: Report) -> None:
    cases, adapter = args.cases["secrets"][:: args.every], pipeline.adapter("nobody")
    stored = [case for case in cases if case["secret"] in str(adapter.preview(case["say"]))]
    report.count("secrets said in passing that would be stored", len(stored), len(cases), "0")
    for case in stored:
        report.miss(case["say"])


def rewrites(pipeline: Pipeline, args: Namespace, report: Report) -> None:
    """Whether a lesson says what the user did not is for a reader to judge, from --lessons."""
    everyday = orjson.loads((FOLDER / "heldout_everyday.json").read_bytes())
    said = [[case["say"]] for case in everyday["statements"]] + [
        case["say"] for case in everyday["follow_ups"]
    ]
    said += [case["say"] for part in ("plain", "roundabout") for case in args.cases[part]]
    said += [case["say"][1:] for case in args.cases["both_stand"]]
    rows, altered = [], 0
    for texts in said[:: args.every]:
        history: list[dict[str, str]] = []
        for text in texts:
            history.append({"role": "user", "content": text})
            for draft in pipeline.adapter("nobody").preview(history):
                rows.append({"said": texts, "lesson": draft.statement})
                new = set(names_and_figures(draft.statement or "")) - set(words(" ".join(texts)))
                altered += bool(new)
                if new:
                    report.miss(f"{texts} -> {draft.statement!r}")
            history.append({"role": "assistant", "content": "I see."})
    report.count("lessons with a name or figure that was not said, dates included", altered, len(rows), "0")
    if args.lessons:
        args.lessons.write_bytes(b"".join(orjson.dumps(row) + b"\n" for row in rows))


def first_token(pipeline: Pipeline, args: Namespace, report: Report) -> None:
    """Each text is new to the caches, and is sent to two empty adapters, of which one listens."""
    texts = [row["say"] for row in public.everyday(checked=True) if row["part"] in ("nothing", "hard")]
    times: dict[bool, list[float]] = {False: [], True: []}
    for index, text in enumerate(["I swim tomorrow.", *texts[:: 4 * args.every]]):
        for learn in sorted(times, reverse=bool(index % 2)):
            adapter, marked = pipeline.adapter(f"timed-{learn}"), f"{'Hi' if learn else 'Hey'}, {text}"
            times[learn].append(seconds(lambda: adapter.chat(marked, learn=learn, max_tokens=1)))  # noqa: B023
            adapter.reset()
            adapter.wait()
    added = median(heard - deaf for deaf, heard in zip(times[False][1:], times[True][1:], strict=True))
    report.add("ms to the first token, not listening", 1000 * median(times[False][1:]))
    report.add("ms that listening adds", 1000 * added, "<= 60, or a tenth")


PARTS = {
    part.__name__: part
    for part in (kept, statements, corrections, languages, both_stand, secrets, rewrites, first_token)
}

if __name__ == "__main__":
    options = parser(__doc__, PARTS, LARGER)
    options.add_argument("data", type=Path)
    options.add_argument("--set", choices=SETS, default="heldout")
    options.add_argument("--every", type=int, default=1, help="take only every Nth case")
    options.add_argument("--lessons", type=Path, help="write the lessons of `rewrites` here")
    arguments = options.parse_args()
    arguments.cases = orjson.loads((FOLDER / SETS[arguments.set]).read_bytes())
    figures = Report(arguments)
    with launched(arguments, config=arguments.config or {"study": {"when_idle": False}}) as running:
        for chosen in arguments.only:
            PARTS[chosen](running, arguments, figures)
    figures.finish()
