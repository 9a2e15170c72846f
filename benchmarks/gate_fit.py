"""Fits the gate's weights by logistic regression, and writes them into the package.

python benchmarks/gate_fit.py --data FOLDER

It reads the first 500 zsRE records, and the model-written gate_cases.txt and gate_world.txt.
"""

import argparse
from importlib import resources
from pathlib import Path

import gate_cases
import numpy as np
import orjson
from gate_cases import Suite

from afterturn.actors.inference.gate import Encoder
from afterturn.schemas.config import Config

# How hard the weights that both kinds of lesson share, and each kind's own, are pulled toward zero.
SHARED_PENALTY, OWN_PENALTY = 0.3, 1.0
# Added to the fitted weights. The base model cannot answer what users ask of their own lives, so there a
# gate that opens wrongly costs less than one that stays closed.
LEANING = {"personal": {"bias": 0.8, "about_own": 1.2}, "world": {"bias": 0.5}}


def suites(data: Path) -> list[Suite]:
    return [
        gate_cases.zsre(data, range(250), range(250, 500)),
        gate_cases.zsre(data, range(250, 500), range(250)),
        gate_cases.news(),
        *gate_cases.users("gate_cases.txt"),
        *gate_cases.users("gate_cases.txt", as_questions=True),
    ]


def examples(suite: Suite, encoder: Encoder) -> list[tuple[dict[str, float], bool, bool]]:
    """Evidence, whether its lesson is personal, and whether that lesson is right."""
    gate, found = suite.gate(encoder), []
    for case in suite.cases:
        for messages in (case.messages, gate_cases.lower_case(case.messages)):
            candidates = gate.candidates(messages)
            # A message may be read in several ways, and only the nearest needs to open the gate.
            right = [each for each in candidates if each.lesson in case.right]
            best = sorted(right, key=lambda each: each.evidence["cosine"])[-1:]
            wrong = [each for each in candidates if each.lesson not in case.right]
            found += [(each.evidence, each.personal, each in best) for each in best + wrong]
    return found


def fit(rows: list[tuple[dict[str, float], bool, bool]]) -> dict[str, dict[str, float]]:
    names = ["bias", *rows[0][0]]
    shared = np.array([[1.0, *evidence.values()] for evidence, _, _ in rows])
    scale = np.array([4.0 if name == "bias" or "cosine" in name else 1.0 for name in names])  # penalised less
    shared *= scale
    personal = np.array([[is_personal] for _, is_personal, _ in rows])
    labels = np.array([label for _, _, label in rows])
    inputs = np.hstack([shared, shared * personal, shared * ~personal])
    penalty = np.repeat([SHARED_PENALTY, OWN_PENALTY, OWN_PENALTY], len(names))
    weights = np.zeros(inputs.shape[1])
    for _ in range(30):  # Newton's method
        chances = 0.5 + 0.5 * np.tanh(inputs @ weights / 2)
        curvature = (inputs.T * (chances * (1 - chances))) @ inputs + np.diag(penalty)
        weights -= np.linalg.solve(curvature, inputs.T @ (chances - labels) + penalty * weights)
    common, *own = weights.reshape(3, -1) * scale
    fitted = {}
    for (kind, leaning), extra in zip(LEANING.items(), own, strict=True):
        extra += [leaning.get(name, 0.0) for name in names]
        fitted[kind] = dict(zip(names, (common + extra).round(2).tolist(), strict=True))
    return fitted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds facts/zsre_1000.json")
    encoder = Encoder(Config().encoder)
    rows = [row for suite in suites(parser.parse_args().data) for row in examples(suite, encoder)]
    target = Path(str(resources.files("afterturn.actors.inference.gate").joinpath("weights.json")))
    target.write_bytes(orjson.dumps(fit(rows), option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
    print(f"fitted to {len(rows)} pairs of a question and a lesson")


if __name__ == "__main__":
    main()
