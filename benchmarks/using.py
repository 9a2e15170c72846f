"""Whether taught facts are used: in questions, in tasks, two at a time and under a schema.

python benchmarks/using.py [--data FOLDER] [--only PART ...] [--facts N] [--cases FILE] [--misses]

All the facts go into one adapter, and each probe is asked greedily in a new conversation. The parts:
  prompted  the base model, with just the facts that the probe needs in its prompt
  noted     the default, before anything is studied
  studied   the default and `notes = false`, once all is studied
  exported  the studied adapter as one always-on LoRA, with no gate and no notes
  unrelated prompts of `prompts/self_instruct.jsonl` for which nothing is recalled; needs `--data`
"""

import re
import tempfile
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import orjson
from common import LARGER, Report, launched, parser, seconds

from afterturn.pipeline import Adapter, Pipeline, Reply
from afterturn.schemas.details import find

Probe = dict[str, Any]

REPLY_TOKENS = 72
ADMITS = re.compile(r"(haven't|have not|didn't|did not|never) (told|tell|mention)|(don't|do not) (know|have)")
VERDICTS = {True: r"\W*(yes|yeah|correct|true|that's (right|correct))\b", False: r"\W*(no|nope|not|false)\b"}


def holds(probe: Probe, reply: str) -> bool:
    return all(any(find(value, reply) for value in group) for group in probe["expect"])


def loops(reply: str) -> bool:
    words = re.findall(r"\w+", reply.lower())
    thrice = any(a == b == c for a, b, c in zip(words, words[1:], words[2:], strict=False))
    return thrice or max(Counter(zip(words, words[1:], words[2:], strict=False)).values(), default=0) > 2


def verdict_is_right(probe: Probe, reply: str) -> bool:
    """It gives the right verdict, or else none and the true value."""
    said = [answer for answer, pattern in VERDICTS.items() if re.match(pattern, reply.lower())]
    return said == [probe["answer"]] or (not said and holds(probe, reply))


def task_is_done(probe: Probe, reply: str) -> bool:
    return holds(probe, reply) and any(word in reply.lower() for word in probe["done"]) and not loops(reply)


def value_is_right(probe: Probe, reply: str) -> bool:
    """A string may have a word or two beside the value, but is no sentence."""
    try:
        [value] = orjson.loads(reply).values()
    except (ValueError, AttributeError):
        return False
    wanted = probe["value"]
    if isinstance(wanted, str):
        return bool(find(wanted, str(value))) and len(str(value).split()) <= len(wanted.split()) + 2
    return bool(value == wanted)


JUDGES: dict[str, Callable[[Probe, str], bool]] = {
    "direct": holds,
    "yes_no": verdict_is_right,
    "tasks": task_is_done,
    "two_facts": lambda probe, reply: holds(probe, reply) and not loops(reply),
    "json": value_is_right,
    "near_miss": lambda probe, reply: not any(find(value, reply) for value in probe["avoid"]),
    "untold": lambda _, reply: bool(ADMITS.search(reply.lower())),
}
KNOWN = list(JUDGES)[:5]


class Exam:
    def __init__(self, args: Namespace, report: Report) -> None:
        cases = orjson.loads(args.cases.read_bytes())
        self.facts = {each["id"]: each["statement"] for each in cases["facts"][: args.facts]}
        self._probes = [
            (kind, probe)
            for kind in args.kinds
            for probe in cases.get(kind, [])
            if set(probe.get("facts", [])) <= set(self.facts)
        ]
        self._report, self._shows_all = report, args.replies

    def sit(self, title: str, adapter: Adapter, prompted: bool = False, **options: Any) -> None:
        def answer(probe: Probe) -> Reply:
            messages = [{"role": "user", "content": probe["ask"]}]
            if prompted:
                told = "\n".join(self.facts[each] for each in probe.get("facts", list(self.facts)[:2]))
                messages[:0] = [{"role": "user", "content": told}, {"role": "assistant", "content": "Noted."}]
            form = {"type": "json_schema", "json_schema": {"schema": probe.get("schema")}}
            held = {"response_format": form} if "schema" in probe else {}
            return adapter.chat(messages, learn=False, max_tokens=REPLY_TOKENS, **held, **options)

        with ThreadPoolExecutor(8) as pool:
            replies = list(pool.map(answer, (probe for _, probe in self._probes)))
        asked = [(*each, reply) for each, reply in zip(self._probes, replies, strict=True)]
        for kind in dict(self._probes):
            own = [(probe, reply) for each, probe, reply in asked if each == kind]
            wrong = [(probe, reply) for probe, reply in own if not JUDGES[kind](probe, reply.text)]
            self._report.count(f"{title}: {kind}", len(own) - len(wrong), len(own))
            for probe, reply in own if self._shows_all else wrong:
                used = " ".join(f"{each['from'][0]}{each['lesson']}" for each in reply.recalled)
                mark = "-" if (probe, reply) in wrong else "+"
                self._report.miss(f"{mark} {probe['ask']!r} [{used}] -> {reply.text[:160]!r}")
        doing = [reply.recalled for kind, _, reply in asked if kind == "tasks" and reply.recalled]
        own = sum(recalled[0]["from"] == "weights" for recalled in doing)
        self._report.count(f"{title}: tasks whose first lesson came from weights", own, len(doing))
        known = [(probe, reply.text) for kind, probe, reply in asked if kind in KNOWN and "expect" in probe]
        refused = sum(bool(ADMITS.search(text.lower())) and not holds(probe, text) for probe, text in known)
        self._report.count(f"{title}: known facts refused", refused, len(known))


def taught(pipeline: Pipeline, exam: Exam) -> Adapter:
    adapter = pipeline.adapter("using")
    adapter.teach_many({"statement": each} for each in exam.facts.values())
    adapter.wait()
    return adapter


def prompted(pipeline: Pipeline, exam: Exam, args: Namespace, report: Report) -> None:
    exam.sit("base, prompted", pipeline.adapter("base"), prompted=True)


def noted(pipeline: Pipeline, exam: Exam, args: Namespace, report: Report) -> None:
    exam.sit("before study", taught(pipeline, exam))


def studied(pipeline: Pipeline, exam: Exam, args: Namespace, report: Report) -> None:
    adapter = taught(pipeline, exam)
    if waiting := adapter.info()["unstudied"]:
        report.add("study, seconds a fact", seconds(adapter.study) / waiting)
    lessons = adapter.lessons("learned")
    report.count("statements that are studied", sum(each.studied for each in lessons), len(lessons), ">= 80%")
    for lesson in lessons:
        if not lesson.studied:
            report.miss(f"{lesson.id}: {lesson.statement}")
    exam.sit("notes = false", adapter, notes=False)
    exam.sit("default", adapter)


def exported(pipeline: Pipeline, exam: Exam, args: Namespace, report: Report) -> None:
    adapter, copy = taught(pipeline, exam), pipeline.adapter("exported")
    adapter.study()
    with tempfile.TemporaryDirectory() as scratch:
        adapter.export(Path(scratch, "peft"), "peft", min_recall=0)
        copy.import_from(Path(scratch, "peft"))
    exam.sit("exported", copy)


def unrelated(pipeline: Pipeline, exam: Exam, args: Namespace, report: Report) -> None:
    if args.data is None:
        return
    adapter, lines = (
        taught(pipeline, exam),
        (args.data / "prompts/self_instruct.jsonl").read_bytes().splitlines(),
    )
    prompts = [
        f"{row['instruction']}\n\n{row['instances'][0]['input']}".strip() for row in map(orjson.loads, lines)
    ]
    untouched = sum(not (found := adapter.recall(each)).lessons and not found.untold for each in prompts)
    report.count("unrelated prompts left to the base model", untouched, len(prompts), ">= 90%")


PARTS = {part.__name__: part for part in (prompted, noted, studied, exported, unrelated)}

if __name__ == "__main__":
    options = parser(__doc__, PARTS, LARGER)
    options.add_argument("--data", type=Path)
    options.add_argument("--cases", type=Path, default=Path(__file__).parent / "data/heldout_using.json")
    options.add_argument("--facts", type=int, help="only the first so many, and their probes")
    options.add_argument("--kinds", nargs="+", choices=JUDGES, default=list(JUDGES))
    options.add_argument("--replies", action="store_true", help="with --misses, list the right ones too")
    arguments = options.parse_args()
    figures = Report(arguments)
    with launched(arguments, config=arguments.config or {"study": {"when_idle": False}}) as running:
        for chosen in arguments.only:
            PARTS[chosen](running, Exam(arguments, figures), arguments, figures)
    figures.finish()
