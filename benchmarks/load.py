"""Memory and errors under sustained use.

python benchmarks/load.py [--only adapters clients steps]
"""

import itertools
import random
import time
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import psutil
from common import Report, launched, megabytes, parser, seconds

from afterturn.pipeline import AfterturnError, Pipeline

QUESTION = "What is my team's code word?"
WORDS = "amber birch cedar dune ember fjord grove heath iris jade kelp larch moss nest opal pine".split()  # noqa: SIM905


def actors_megabytes(pipeline: Pipeline) -> float:
    pids = [actor["pid"] for actor in pipeline.status()["actors"].values()]
    return megabytes([psutil.Process(), *map(psutil.Process, pids)])


def adapters(pipeline: Pipeline, args: Namespace, report: Report) -> None:
    sizes, resident, wrong = [], 0, 0
    answers = {f"agent{number}": f"{WORDS[number % 16]} {number}" for number in range(200)}
    for name, answer in answers.items():
        pipeline.adapter(name).teach(question=QUESTION, answer=answer).result()
        sizes.append(actors_megabytes(pipeline) if len(sizes) % 100 == 99 else 0)
    for name in random.Random(0).sample(list(answers), len(answers)):
        wrong += pipeline.adapter(name).chat(QUESTION).text != answers[name]
        resident = max(resident, pipeline.status()["actors"]["inference"]["resident_adapters"])
    report.add("200 adapters: wrong answers", wrong, "0")
    report.add("200 adapters: most resident", resident, "<= 16")
    report.add("200 adapters: MB after 100", sizes[99])
    report.add("200 adapters: MB after 200, all asked", actors_megabytes(pipeline), "flat")


def clients(pipeline: Pipeline, args: Namespace, report: Report) -> None:
    for word in WORDS:
        pipeline.adapter(word).teach(question=QUESTION, answer=f"It is {word}.").result()
    end = time.monotonic() + 60 * args.minutes

    def chat(word: str) -> list[str]:
        replies = []
        while time.monotonic() < end:
            try:
                replies.append(pipeline.adapter(word).chat(QUESTION).text)
            except AfterturnError as error:
                replies.append(f"error: {error}")
        return replies

    with ThreadPoolExecutor(len(WORDS)) as pool:
        chats, times = {word: pool.submit(chat, word) for word in WORDS}, []
        for number in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count()):
            adapter, lesson = pipeline.adapter(WORDS[number % 16]), f"Which floor is room {number} on?"
            times.append(seconds(adapter.teach(question=lesson, answer=f"Floor {number % 9}").result))
        replies = [(word, reply) for word, each in chats.items() for reply in each.result()]
    report.add("16 clients: replies", len(replies))
    report.add("16 clients: errors", sum(reply.startswith("error: ") for _, reply in replies), "0")
    report.add("16 clients: replies that are not their own", sum(r != f"It is {w}." for w, r in replies), "0")
    report.add("16 clients: lessons learned meanwhile", len(times))
    report.add("16 clients: seconds to learn, median", median(times))


def steps(pipeline: Pipeline, args: Namespace, report: Report) -> None:
    chance = random.Random(0)
    with pipeline.adapter("steps").trainer() as trainer:
        for step in range(1, 1001):
            question, answer = (" ".join(chance.choices(WORDS, k=chance.randint(1, 12))) for _ in range(2))
            trainer.forward_backward([{"question": question, "answer": answer}])
            trainer.optim_step(1e-4)
            if step % 250 == 0:
                report.add(f"variable-length steps: MB after {step}", actors_megabytes(pipeline), "flat")


PARTS = {part.__name__: part for part in (adapters, clients, steps)}

if __name__ == "__main__":
    options = parser(__doc__, PARTS)
    options.add_argument("--minutes", type=float, default=5)
    arguments = options.parse_args()
    figures = Report(arguments)
    for chosen in arguments.only:
        with launched(arguments) as running:
            PARTS[chosen](running, arguments, figures)
    figures.finish()
