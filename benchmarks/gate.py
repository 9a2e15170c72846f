"""Measures the gate alone, with no language model: how often it opens for the right lesson, or stays closed.

python benchmarks/gate.py --data FOLDER [--misses]
"""

import argparse
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import gate_cases
import numpy as np
from gate_cases import Suite, chat

from afterturn.actors.inference.recall import Encoder, Gate
from afterturn.schemas.config import Config
from afterturn.schemas.lessons import Cue, Turn

Setting = Callable[[list[Turn]], list[Turn]]
# Model-written, and about 300 tokens when said four times.
FILLER = 4 * (
    "The rain kept on all afternoon and the market stalls closed early. A delivery van blocked the lane for "
    "an hour, which nobody seemed to mind. Later the clouds broke up and people came out to walk by the "
    "canal, where the old warehouses have been turned into flats. It was the kind of evening when nothing "
    "much happens and everyone is glad of it. "
)


def buried(messages: list[Turn]) -> list[Turn]:
    return [*messages[:-1], *chat(f"{FILLER}{messages[-1].content} {FILLER}")]


def run_on(messages: list[Turn]) -> list[Turn]:
    text = FILLER + messages[-1].content
    return [*messages[:-1], *chat(text.lower().translate(str.maketrans("", "", ".,?")))]


SETTINGS: dict[str, Setting] = {
    "as written": list,
    "lower case": gate_cases.lower_case,
    "typo": gate_cases.with_typo,
    "buried": buried,
    "run-on": run_on,
}


def groups(data: Path) -> Iterator[tuple[str, list[Suite]]]:
    unseen = "gate_unseen_world.txt"
    yield "zsRE, 100 lessons", [gate_cases.zsre(data, range(100), range(100, 500), unseen)]
    yield "zsRE, 500 lessons", [gate_cases.zsre(data, range(500), range(0), unseen)]
    yield "gate_tuning.txt, as questions", gate_cases.users("gate_tuning.txt", as_questions=True)
    yield "gate_tuning.txt", gate_cases.users("gate_tuning.txt")
    yield "gate_unseen.txt", gate_cases.users("gate_unseen.txt", world=unseen)
    yield unseen, [gate_cases.news(unseen)]


def report(name: str, suites: list[Suite], encoder: Encoder, misses: bool, settings=SETTINGS) -> None:
    passed: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for suite in suites:
        gate = suite.gate(encoder)
        for case in suite.cases:
            row = f"{case.row}: {'right lesson' if case.right else 'closed'}"
            for setting, put in settings.items():
                lesson = gate.route(put(case.messages))
                passed[row][setting].append(case.passes(lesson))
                if misses and setting == "as written" and not case.passes(lesson):
                    asked = " > ".join(turn.content for turn in case.messages[::2])
                    print(f"  {case.row}: {asked} -> {lesson and gate.cue(lesson).keys[-1]}")
    for row, results in passed.items():
        shares = " | ".join(f"{statistics.mean(each):.1%}" for each in results.values())
        print(f"| {name} | {row} | {len(results['as written'])} | {shares} |", flush=True)


def time_routes(encoder: Encoder, lessons: int) -> None:
    """Lessons of five keys each. Their vectors are random, which costs a search the same."""
    gate, chance, nouns = Gate(encoder), np.random.default_rng(0), FILLER.split()
    for lesson in range(lessons):
        keys = [
            f"What is the {random.Random(key).choice(nouns)} code for depot {lesson}?" for key in range(5)
        ]
        vectors = chance.standard_normal((5, encoder.width), np.float32) / encoder.width**0.5
        gate.add(Cue(lesson=lesson, questions=keys, answer="Seven."), vectors)
    for label, text in (("first", ""), ("short", ""), ("after 300 tokens", FILLER), ("1 MB", FILLER * 700)):
        times = []
        for number in range(1 if label == "first" else 15):
            encoder.clear()
            start = time.perf_counter()
            gate.route(chat(f"{text}Which code does depot {number} have?"))
            times.append(time.perf_counter() - start)
        print(f"{lessons} lessons, {label}: {1000 * statistics.median(times):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds facts/zsre_1000.json")
    parser.add_argument("--misses", action="store_true", help="list the cases that fail as written")
    options, encoder = parser.parse_args(), Encoder(Config().encoder)
    print(f"| Lessons | Row | Cases | {' | '.join(SETTINGS)} |")
    for name, suites in groups(options.data):
        report(name, suites, encoder, options.misses)
    for lessons in (100, 10_000):
        time_routes(encoder, lessons)


if __name__ == "__main__":
    main()
