"""Measures recall alone, with no language model: which lessons the gate finds for a message.

python benchmarks/recall.py --data FOLDER [--tuning] [--only PART ...] [--misses]

--tuning uses the parts of the data that the scorer and its thresholds were chosen on.
"""

import argparse
import random
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
import orjson
from cards import FOLDER, SECOND, persons
from common import Report
from recall_cards import suite_of
from recall_cases import Case, Suite, ikat, lines_of, pages, people, probes, task_writers, tool_orders, zsre

from afterturn.actors.inference.model import cpu
from afterturn.actors.inference.model.prefixes import finish
from afterturn.actors.inference.recall import Encoder, Gate, Reranker
from afterturn.actors.inference.recall.parts import pieces
from afterturn.actors.inference.recall.words import unit
from afterturn.schemas.config import Config
from afterturn.schemas.lessons import Cue, Turn
from afterturn.schemas.recall import Recall

Outcomes = Iterator[tuple[str, bool]]
TASK_GROUPS = ("task", "two facts", "tool order")
TUNING = ("using_dev", "using_dev2", "using_dev3", "using_dev4", "using_dev5")
APART = ("documents", "languages", "asides", "contrasts")
ADVICE = ("Can you help me plan a trip for the summer?", "Of course. Here are some options.")


def outcomes(case: Case, recall: Recall) -> Outcomes:
    """The rows that a case counts in, and whether it went well."""
    found, group = {each.id for each in recall.lessons}, case.group
    if not case.needs:
        yield f"{group}: nothing recalled", not found
        if case.private:
            yield f"{group}: admitted", recall.untold
        elif case.private is False:
            yield f"{group}: not refused", not recall.untold
        return
    yield f"{group}: a needed lesson recalled", bool(found & case.needs)
    if case.group.endswith(TASK_GROUPS):
        likely = {each.id for each in recall.lessons if each.score > 0.5}
        yield f"{group}: every needed lesson recalled", case.needs <= found
        yield f"{group}: every needed lesson above 0.5", case.needs <= likely
        yield f"{group}: no needless lesson", found <= case.needs | case.maybe
        yield from (
            ("tasks: lessons above 0.5 that are needed", each in case.needs) for each in likely - case.maybe
        )
    if case.verdict:
        yield "known facts: not refused", not recall.untold
    if case.verdict == "answers":
        yield f"{group}: its exact block", recall.direct and recall.best in case.needs
    elif case.verdict in ("confirms", "denies"):
        yield f"{group}: the right one", recall.verdict == {"confirms": "yes", "denies": "no"}[case.verdict]
    elif not case.verdict:
        yield f"{group}: no exact block", not (recall.direct or recall.several)


def run(suites: Iterable[Suite], encoder: Encoder, reranker: Reranker | None, report: Report) -> None:
    misses, totals = defaultdict(list), defaultdict(int)
    for suite in suites:
        gate = suite.gate(encoder, reranker)
        for start in range(0, len(suite.cases), 100):
            cases = suite.cases[start : start + 100]
            encoder.read([piece for case in cases for piece, _ in pieces(case.text)])
            for case in cases:
                recall = finish(gate.recall(case.messages))
                shown = [
                    (gate.cue(each.id).keys[0][:60], each.score)
                    for each in (recall.lessons or recall.passed_over)[:1]
                ]
                for row, is_right in outcomes(case, recall):
                    totals[row] += 1
                    misses[row] += (
                        []
                        if is_right
                        else [f"{case.text[:90]!r} {'->' if recall.lessons else 'passed over'} {shown}"]
                    )
    for row, total in sorted(totals.items()):
        report.count(row, total - len(misses[row]), total)
        for miss in misses[row]:
            report.miss(miss)


def everyday(args: argparse.Namespace) -> Iterable[Suite]:
    for suite in people("people_dev.txt" if args.tuning else "people_test.txt"):
        first = next(case for case in suite.cases if case.needs)
        history = (first.text, suite.cues[min(first.needs) - 1].answer)
        idle = [case for case in suite.cases if case.group in ("general", "nothing")]
        for name, before in (("a turn", history), ("advice", ADVICE)):
            suite.cases += [
                replace(case, group=f"general or idle, after {name}", history=before) for case in idle
            ]
        yield suite


def tasks(args: argparse.Namespace) -> Iterable[Suite]:
    return [tool_orders("dev")] if args.tuning else [tool_orders("test"), *task_writers(reporting=True)]


def cards(args: argparse.Namespace) -> Iterator[Suite]:
    """Half of the people who were not fitted on are for tuning."""
    for person in (one for each in (FOLDER, SECOND) for one in list(persons(True, each))[args.tuning :: 2]):
        suite, topic = suite_of(person, random.Random(0)), person.topic.partition("_")[0]
        name = topic if topic in APART else "cards"
        yield replace(suite, cases=[replace(case, group=f"{name}: {case.group}") for case in suite.cases])


def using(args: argparse.Namespace) -> Iterator[Suite]:
    for name in TUNING if args.tuning else ["heldout_using"]:
        suite = probes(name)
        yield replace(suite, cases=[replace(case, group=f"{name}: {case.group}") for case in suite.cases])


def documents(args: argparse.Namespace) -> Iterable[Suite]:
    return pages("documents_dev" if args.tuning else "heldout_documents")


def requests(args: argparse.Namespace) -> Iterable[Suite]:
    return ikat(args.data, "train" if args.tuning else "test")


def unrelated(args: argparse.Namespace) -> Iterable[Suite]:
    """Tasks and questions about the world, put to an adapter that knows one person's 40 facts."""
    suite = replace(next(iter(everyday(args))), cases=[])
    if args.tuning:
        lines = lines_of(args.data / "prompts/ifeval.jsonl")
        # Without their instructions they are short enough for the reranker.
        forms = {"prompt": suite, "prompt_without_instruction": probes("using_dev5")}
        return [
            replace(own, cases=[Case("IFEval", each[form], "work") for each in lines])
            for form, own in forms.items()
        ]
    for task in lines_of(args.data / "prompts/self_instruct.jsonl"):
        text = f"{task['instruction']}\n\n{task['instances'][0]['input']}".strip()
        suite.cases.append(Case("self-instruct", text, "work"))
    for fact in lines_of(args.data / "facts/world_facts.jsonl"):
        suite.cases.append(Case("world facts", fact["question"], "world"))
    return [suite]


def edits(args: argparse.Namespace) -> Iterable[Suite]:
    return [zsre(args.data, *((0, 500) if args.tuning else (500, 1000)))]


def near_misses(args: argparse.Namespace) -> Iterable[Suite]:
    if args.tuning:  # all of WikiBigEdit is for reporting
        return []
    suite = Suite()
    records = orjson.loads((args.data / "facts/wikibigedit_3k.json").read_bytes())[: args.facts]
    taught = {each["prompt"] for each in records}
    for record in records:
        needs = suite.teach(record["prompt"], record["target_new"])
        suite.cases.append(
            Case("WikiBigEdit rephrased", record["rephrase_prompt"], "world", needs, verdict="answers")
        )
        if record["locality_prompt"] not in taught:
            suite.cases.append(Case("WikiBigEdit near miss", record["locality_prompt"], "world"))
    return [suite]


def speed(encoder: Encoder, reranker: Reranker | None, report: Report) -> None:
    """Each message is new to the encoder. The lessons' vectors are random, which costs the same."""
    chance, noise = random.Random(0), np.random.default_rng(0)
    encoder.clear()
    words = [word for suite in people("people.txt") for cue in suite.cues for word in cue.answer.split()]
    for count in (100, 10_000):
        gate = Gate(encoder, reranker)
        for lesson in range(count):
            *questions, statement = (" ".join(chance.choices(words, k=8)) for _ in range(3))
            cue = Cue(lesson=lesson, questions=questions, answer=statement, statement=statement)
            gate.add(cue, unit(noise.standard_normal((3, encoder.width), np.float32)))
        times = []
        for _ in range(31):
            message, start = (
                Turn(role="user", content=f"Where is my {' '.join(chance.choices(words, k=3))}?"),
                time.process_time(),
            )
            finish(gate.recall([message]))
            times.append(1000 * (time.process_time() - start))
        report.add(f"{count} lessons: the first message, ms", times[0])
        report.add(f"{count} lessons: a message, median ms", median(times[1:]), "<= 60")


PARTS = {
    each.__name__: each
    for each in (everyday, tasks, cards, using, documents, requests, unrelated, edits, near_misses)
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=[*PARTS, "speed"], default=[*PARTS, "speed"])
    parser.add_argument("--facts", type=int, default=2000, help="of WikiBigEdit")
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--reranker", default=Config().reranker, help="empty for none")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--misses", action="store_true", help="list them")
    parser.set_defaults(model=Config().encoder)
    args = parser.parse_args()
    cpu.prepare(1)
    report, encoder = Report(args), Encoder(args.model, cache_bytes=2**30)
    reranker = Reranker(args.reranker) if args.reranker else None
    run(
        (suite for name in args.only if name in PARTS for suite in PARTS[name](args)),
        encoder,
        reranker,
        report,
    )
    if "speed" in args.only:
        speed(encoder, reranker, report)
    report.finish()


if __name__ == "__main__":
    main()
