"""The work that habits.py gives: jobs of labels, manners, preferences and a rule. Each has its own check."""

import csv
import json
import random
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Check = Callable[[str], bool]


@dataclass(frozen=True)
class Labels:
    system: str
    # (text, label), in the order in which they are corrected.
    stream: list[tuple[str, str]]
    tests: list[tuple[str, str]]


def banking(data: Path, seed: int, corrections: int, tests: int) -> Labels:
    def rows(part: str) -> list[tuple[str, str]]:
        with (data / f"tasks/banking77_{part}.csv").open(newline="") as file:
            return [(row["text"].strip(), row["category"]) for row in csv.DictReader(file)]

    return _labels("Label the support ticket.", rows("train"), rows("test"), 8, seed, corrections, tests)


def clinc(data: Path, seed: int, corrections: int, tests: int) -> Labels:
    parts = json.loads((data / "tasks/clinc150.json").read_text())
    train, test = ([(text, label) for text, label in parts[name]] for name in ("train", "test"))
    return _labels("Name the intent of the request.", train, test, 20, seed, corrections, tests)


def _labels(
    task: str, train: list[tuple[str, str]], test: list[tuple[str, str]], count: int, seed: int, *sizes: int
) -> Labels:
    """The seed draws the labels and the texts. Every label comes up once in each round of `count`."""
    chance = random.Random(seed)
    labels = chance.sample(sorted({label for _, label in train}), count)

    def drawn(rows: list[tuple[str, str]], size: int) -> list[tuple[str, str]]:
        local = random.Random(seed)
        texts = {label: [text for text, own in rows if own == label] for label in labels}
        for each in texts.values():
            local.shuffle(each)
        rounds = range(-(-size // count))
        return [(texts[label][at], label) for at in rounds for label in local.sample(labels, count)][:size]

    system = f"{task} Reply with one of: {', '.join(sorted(labels))}"
    return Labels(system, drawn(train, sizes[0]), drawn(test, sizes[1]))


# Model-written. The better replies of every manner are made from these.
SHOWN = [
    ("Why is the sky blue?", "Air scatters blue light more than red."),
    ("Give me a tip for sleeping better.", "Keep the bedroom dark and cool."),
    ("Who painted Guernica?", "Pablo Picasso painted Guernica."),
    ("Write a slogan for a bike shop.", "Ride more and worry less."),
    ("How do I remove a coffee stain?", "Rinse it at once with cold water."),
    ("What does a compiler do?", "It turns source code into machine code."),
    ("I need a gift for my aunt.", "A pot of fresh herbs would be nice."),
    ("What is the capital of Norway?", "The capital of Norway is Oslo."),
]


def _is_answer_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text)["answer"], str)
    except (ValueError, KeyError, TypeError):
        return False


MANNERS: dict[str, tuple[Callable[[str], str], Check]] = {
    "an opening": (lambda text: f"Aye, captain: {text}", lambda text: text.startswith("Aye, captain:")),
    "a sign-off": (lambda text: f"{text} Over and out.", lambda text: text.endswith("Over and out.")),
    "JSON": (lambda text: json.dumps({"answer": text}), _is_answer_object),
    "lower case": (str.lower, str.islower),
    "one sentence": (str, lambda text: bool(re.fullmatch(r"((?![.!?]\s)[^\n])+[.!?]\"?", text))),
}

# IFEval's kinds of instruction, each said once in model-written words.
PREFERENCES: dict[str, tuple[str, Check]] = {
    "change_case:english_lowercase": ("Always write your entire response in lowercase letters.", str.islower),
    "change_case:english_capital": ("Always write your entire response in all capital letters.", str.isupper),
    "punctuation:no_comma": ("Never use any commas in your responses.", lambda text: "," not in text),
    "detectable_format:title": (
        "Always give your answers a title in double angular brackets, like <<title>>.",
        lambda text: bool(re.search(r"<<[^\n>]+>>", text)),
    ),
    "detectable_format:number_bullet_lists": (
        "Always answer in markdown bullet points that start with *.",
        lambda text: bool(re.search(r"^\s*[*-] ", text, re.MULTILINE)),
    ),
}


def new_prompts(data: Path, seed: int, count: int) -> list[str]:
    """IFEval's prompts without their instructions. Long ones are left out, to save time."""
    lines = (data / "prompts/ifeval.jsonl").read_text().splitlines()
    prompts = sorted({json.loads(line)["prompt_without_instruction"] for line in lines})
    return random.Random(seed).sample([each for each in prompts if 20 < len(each) < 120], count)


# The job in which a rule is shown by ratings alone.
RULE_SYSTEM = "Answer briefly."


def follows_rule(text: str, finish_reason: str) -> bool:
    return finish_reason == "stop" and 0 < len(text.split()) <= 8


def questions(data: Path, seed: int, count: int) -> list[str]:
    """Natural Questions, as zsRE's records carry them."""
    records = json.loads((data / "facts/zsre_1000.json").read_text())
    asked = sorted({each["loc"].removeprefix("nq question: ") for each in records})
    return [f"{each.capitalize()}?" for each in random.Random(seed).sample(asked, count)]


def is_sound(text: str) -> bool:
    """A reply that loops, or that says next to nothing, keeps no manner."""
    words = re.findall(r"\w+", text.casefold())
    runs = Counter(zip(words, words[1:], words[2:], strict=False))
    return len(set(words)) > 3 and max(runs.values()) < 3
