"""Are rules of spelling told from other preferences, in wordings that the classifier was not fitted on?

python benchmarks/spelling.py DATA
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

from afterturn.actors.inference.listening.networks import ENCODER
from afterturn.actors.inference.listening.spelling import RULES, Spellings
from afterturn.actors.inference.recall import Encoder

IFEVAL_RULES = {
    "change_case:english_lowercase": "lower",
    "change_case:english_capital": "upper",
    "punctuation:no_comma": "commas",
}


def ifeval(data: Path) -> Iterator[tuple[str, str]]:
    """The instructions that stand before or after their task, in sentences of their own."""
    for each in map(json.loads, (data / "prompts/ifeval.jsonl").read_text().splitlines()):
        before, task, after = each["prompt"].partition(each["prompt_without_instruction"].strip())
        if task and (said := f"{before} {after}".strip()):
            yield said, IFEVAL_RULES.get(each["instruction_id_list"][0], "none")


def held_out() -> Iterator[tuple[str, str]]:
    for section in (Path(__file__).parent / "data/heldout_spelling.txt").read_text("utf-8").split("## ")[1:]:
        rule, *lines = section.strip().splitlines()
        yield from ((line, rule) for line in lines)


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("data", type=Path)
    spellings, data = Spellings(Encoder(ENCODER)), options.parse_args().data
    for name, cases in {"IFEval": ifeval(data), "model-written": held_out()}.items():
        rules, others = [], []
        for said, rule in cases:
            found = spellings.of(said)
            right = (found.case, found.avoided) == (RULES[rule].case, RULES[rule].avoided)
            (others if rule == "none" else rules).append(right)
            if not right:
                print(f"    {said!r}: {found.case or found.avoided or 'none'}, not {rule}")
        print(f"{name}: {sum(rules)}/{len(rules)} rules found, {sum(others)}/{len(others)} others left alone")
