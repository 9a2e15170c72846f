"""Fits a model's primer on the model-written tasks in data/tasks/, and writes it into the package.

python benchmarks/primer_fit.py [--model NAME]

Half of the tasks come with notes, needless ones among them, and teach the model to use the right ones. The
others come with none, and teach it to make room for the fact. A third of those have a blank there. The rest
have the value, so that the model keeps its sense of what kind of thing belongs in that place.
"""

import random
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from common import LARGER, parser
from in_process import Actors

from afterturn.schemas.config import Config
from afterturn.schemas.details import BLANK
from afterturn.schemas.lessons import Example, Turn
from afterturn.schemas.lora import LoraSpec, top_sites
from afterturn.schemas.messages.serving import Describe
from afterturn.schemas.messages.training import Step, Update
from afterturn.schemas.recall import MOST_RECALLED, with_notes

LAYERS, TARGETS, RANK = 16, ("q_proj", "o_proj", "down_proj"), 8
EPOCHS, BATCH, RATE, WARM_UP = 2, 8, 1.5e-3, 8
# The optimizer suits a longer run than a lesson's, and every row stays cached between the epochs.
CONFIG = Config(optimizer={"beta1": 0.9}, runtime={"cache_megabytes": 32_000}, kernel={"backend": "numpy"})
SYSTEM_PROMPTS = ["You are a helpful assistant.", "You are the user's personal assistant. Be friendly."]
VALUE, UNFINISHED = re.compile(r"«(.+?)»"), " …"


@dataclass(frozen=True)
class Task:
    request: str
    # With its values marked.
    reply: str
    needed: list[str]
    needless: list[str]


def tasks() -> Iterator[Task]:
    for path in sorted((Path(__file__).parent / "data/tasks").glob("*.txt")):
        for person in path.read_text("utf-8").split("\n\n"):
            facts, requests, replies = (re.findall(rf"(?m)^{mark} (.*)", person) for mark in "=><")
            for request, reply in zip(requests, replies, strict=True):
                needed = [each for each in facts if set(VALUE.findall(each)) & set(VALUE.findall(reply))]
                others = [each for each in facts if each not in needed]
                yield Task(
                    request, reply.replace("\\n", "\n"), *(list(map(plain, x)) for x in (needed, others))
                )


def plain(text: str) -> str:
    return VALUE.sub(r"\1", text)


def example(task: Task, before: Task, blank: bool, chance: random.Random) -> Example:
    prompt = [Turn(role="user", content=task.request)]
    if chance.random() < 0.08:
        prompt[:0] = [
            Turn(role="user", content=before.request),
            Turn(role="assistant", content=plain(before.reply)),
        ]
    if chance.random() < 0.15:
        prompt.insert(0, Turn(role="system", content=chance.choice(SYSTEM_PROMPTS)))
    reply, opening = task.reply.removesuffix(UNFINISHED), ""
    if chance.random() < 0.5:
        extra = min(chance.choice([0, 1, 1, 2]) + (not task.needed), MOST_RECALLED - len(task.needed))
        notes = [*task.needed, *chance.sample(task.needless, extra)]
        prompt, reply = with_notes(prompt, chance.sample(notes, len(notes))), plain(reply)
    elif (first := VALUE.search(reply)) and reply[first.end() :] and chance.random() < 0.3:
        # As a reply stands once a block has filled its first blank.
        opening, reply = plain(reply[: first.end()]), reply[first.end() :]
    answer = VALUE.sub(BLANK, reply) if blank else plain(reply)
    return Example(prompt=prompt, opening=opening, answer=answer, ends=not task.reply.endswith(UNFINISHED))


def steps() -> list[Step]:
    chance, every = random.Random(0), list(tasks())
    examples = [example(task, every[index - 1], index % 3 == 0, chance) for index, task in enumerate(every)]
    order = [each for _ in range(EPOCHS) for each in chance.sample(examples, len(examples))]
    batches = [order[start : start + BATCH] for start in range(0, len(order), BATCH)]
    rates = (RATE * min((done + 1) / WARM_UP, 1 - done / len(batches)) for done in range(len(batches)))
    return [
        Step(examples=batch, update=Update(learning_rate=rate))
        for batch, rate in zip(batches, rates, strict=True)
    ]


def fit(actors: Actors) -> None:
    from afterturn.actors.inference.model import primer

    top = top_sites(actors.ask("inference", Describe()).sites, LAYERS, TARGETS)
    actors.begin(spec := LoraSpec(sites=top, rank=RANK, scale=2.0, reach="reply"))
    for number, step in enumerate(steps()):
        print(f"step {number}: loss {actors.step(step).loss:.3f}", flush=True)
    target = Path(__file__).parents[1] / "actors/inference/model" / primer.file_name(actors.model.fingerprint)
    target.write_bytes(primer.as_file(spec, actors.weights().values))
    print(f"wrote {target}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        fit(Actors(parser(__doc__, {}, LARGER).parse_args().model, scratch, CONFIG))
