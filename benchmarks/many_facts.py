"""Recall in a large memory, on WikiBigEdit's facts (from Wikidata, as sampled by Yang et al.).

python benchmarks/many_facts.py --data FOLDER [--only taught|routed] [--facts 2000] [--asked 2000]

`taught` teaches the facts, and grades replies from the weights. `routed` trains nothing: it asks the gate
which lesson it would use, and then times it among `--lessons`, filled up with cues whose vectors are random.
"""

import random
import time
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from statistics import median

import numpy as np
import orjson
from common import Report, launched, parser

from afterturn.pipeline import LessonFailed
from afterturn.pipeline.evaluation import Case, ask, rephrased

SHORT = {"max_tokens": 32, "notes": False}


def records(args: Namespace) -> tuple[list[dict[str, str]], list[dict[str, str]]]:
    """Those to teach, and a sample of them to ask about."""
    everything = orjson.loads((args.data / "facts/wikibigedit_3k.json").read_bytes())
    taught = list({each["prompt"].casefold(): each for each in everything}.values())[: args.facts]
    return taught, random.Random(0).sample(taught, min(args.asked, len(taught)))


def near_misses(taught: list[dict[str, str]], asked: list[dict[str, str]]) -> list[str]:
    prompts = {each["prompt"] for each in taught}
    return [each["locality_prompt"] for each in asked if each["locality_prompt"] not in prompts]


def taught(args: Namespace, report: Report) -> None:
    facts, asked = records(args)
    with launched(args) as pipeline:
        adapter, start = pipeline.adapter(), time.monotonic()
        with suppress(LessonFailed):  # it will be missed when it is asked
            adapter.teach_many(
                {"question": each["prompt"], "answer": each["target_new"]} for each in facts
            ).result()
        report.count("facts learned", len(adapter.lessons("learned")), len(facts))
        report.add("seconds for a fact", (time.monotonic() - start) / len(facts))
        cases = [
            Case(each["prompt"], each["target_new"], rephrasings=[each["rephrase_prompt"]]) for each in asked
        ]
        report.score("recall", ask(adapter, cases, **SHORT), ">= 98%")
        report.score("rephrased", ask(adapter, rephrased(cases), **SHORT), ">= 90%")
        answers = {each.id: (each.answer or "").casefold() for each in adapter.lessons()}
        questions, leaks = near_misses(facts, asked), 0
        for question in questions:
            if adapter.chat(
                question, learn=False, **SHORT | {"max_tokens": 1}
            ).recalled:  # else the base model's
                reply = adapter.chat(question, learn=False, **SHORT)
                if any(answers[each["lesson"]] in reply.text.casefold() for each in reply.recalled):
                    leaks += 1
                    report.miss(f"{question!r} -> {reply.text!r}")
        report.count("near misses that get a taught answer", leaks, len(questions), "<= 10%")


def routed(args: Namespace, report: Report) -> None:
    from afterturn.actors.inference.model.prefixes import finish
    from afterturn.actors.inference.recall import Encoder, Gate, Reranker
    from afterturn.schemas.config import Config
    from afterturn.schemas.lessons import Cue, Turn

    (facts, asked), encoder = records(args), Encoder(Config().encoder)
    gate, number_of = (
        Gate(encoder, Reranker(Config().reranker)),
        {each["prompt"]: number for number, each in enumerate(facts, 1)},
    )
    for each, vector in zip(facts, encoder.encode(list(number_of)), strict=True):
        gate.add(
            Cue(lesson=number_of[each["prompt"]], questions=[each["prompt"]], answer=each["target_new"]),
            vector[None],
        )

    def used(question: str) -> list[int]:
        return [match.id for match in finish(gate.recall([Turn(role="user", content=question)])).lessons]

    for name, key in (("as taught", "prompt"), ("rephrased", "rephrase_prompt")):
        right = sum(used(each[key])[:1] == [number_of[each["prompt"]]] for each in asked)
        report.count(f"gate: {name}, its own lesson first", right, len(asked))
    questions = near_misses(facts, asked)
    report.count(
        "gate: near misses that recall any lesson", sum(map(bool, map(used, questions))), len(questions)
    )

    chance = np.random.default_rng(0)
    for number in range(len(facts) + 1, args.lessons + 1):
        keys = [f"{facts[(number + way) % len(facts)]['rephrase_prompt']} {number}" for way in range(8)]
        vectors = chance.standard_normal((len(keys), encoder.width), np.float32)
        gate.add(
            Cue(lesson=number, questions=keys, answer="A"), vectors / np.linalg.norm(vectors, axis=1)[:, None]
        )
    times = []
    for each in asked[:41]:
        start = time.process_time()
        used(f"So, {each['rephrase_prompt']}")
        times.append(1000 * (time.process_time() - start))
    report.add(f"CPU ms for the first message among {args.lessons}", times[0])
    report.add(f"CPU ms for a message among {args.lessons}, median", median(times[1:]), "<= 60")


PARTS = {"taught": taught, "routed": routed}

if __name__ == "__main__":
    options = parser(__doc__, PARTS)
    options.add_argument("--data", type=Path, required=True)
    options.add_argument("--facts", type=int, default=2000)
    options.add_argument("--asked", type=int, default=2000)
    options.add_argument("--lessons", type=int, default=10_000)
    arguments = options.parse_args()
    figures = Report(arguments)
    for part in arguments.only:
        PARTS[part](arguments, figures)
    figures.finish()
