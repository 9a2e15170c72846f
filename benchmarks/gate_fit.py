"""Fits the gate's weights by logistic regression, and writes them into the package.

python benchmarks/gate_fit.py --data FOLDER

It reads the first 500 zsRE records, and the model-written gate_cases.txt, gate_world.txt, gate_chat.txt
and everyday_dev*.json.
"""

import argparse
from importlib import resources
from pathlib import Path

import gate_cases
import gate_everyday
import numpy as np
import orjson
from gate_cases import Suite

from afterturn.actors.inference.recall import Encoder
from afterturn.schemas.config import Config

# How hard the weights that both kinds of lesson share, and each kind's own, are pulled toward zero.
SHARED_PENALTY, OWN_PENALTY = 0.3, 1.0
# Added to the fitted weights. The base model cannot answer what users ask of their own lives, so there a
# gate that opens wrongly costs less than one that stays closed.
LEANING = {
    "personal": {"bias": 0.8, "about_own": 1.2, "recalls": 2.0, "wants_other": -1.2},
    "world": {"bias": 1.3},
}
# These may only count for a lesson, and all others only against it, whatever the cases happen to suggest.
FAVOURABLE = {
    *("cosine", "mean_cosine", "question_covered", "nothing_extra", "topic_covered", "name_shared", "named"),
    *("aspect_shared", "wants_same", "about_own", "recalls", "adds_value", "subject_shared", "rarest_shared"),
    *("statement_cosine", "definite"),
}


def suites(data: Path, encoder: Encoder) -> list[Suite]:
    files = sorted(gate_cases.DATA.glob("everyday_dev*.json"))
    everyday = [gate_everyday.suite(orjson.loads(file.read_bytes()), encoder) for file in files]
    for suite in everyday:
        suite.cases += gate_cases.general_questions("gate_chat.txt")
    return [
        *everyday,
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
    scale = np.array([4.0 if name == "bias" or "cosine" in name else 1.0 for name in names])  # penalised less
    values = np.array([[1.0, *evidence.values()] for evidence, _, _ in rows]) * scale
    personal = np.array([[is_personal] for _, is_personal, _ in rows])
    labels = np.array([label for _, _, label in rows])
    inputs = np.hstack([values * personal, values * ~personal])
    penalty = np.kron(np.linalg.inv(1 / SHARED_PENALTY + np.eye(2) / OWN_PENALTY), np.eye(len(names)))
    signs = np.tile([1 if name in FAVOURABLE else -1 for name in names], 2)
    weights, free = np.zeros(len(signs)), np.ones(len(signs), bool)
    while True:
        weights[free] = _regress(inputs[:, free], labels, penalty[np.ix_(free, free)])
        if min(weights * signs) >= 0:
            break
        worst = np.argmin(weights * signs)
        weights[worst], free[worst] = 0.0, False
    return {
        kind: {
            name: round(weight + leaning.get(name, 0.0), 2) for name, weight in zip(names, own, strict=True)
        }
        for (kind, leaning), own in zip(
            LEANING.items(), (weights.reshape(2, -1) * scale).tolist(), strict=True
        )
    }


def _regress(inputs: np.ndarray, labels: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    weights = np.zeros(inputs.shape[1])
    for _ in range(14):  # Newton's method
        chances = 0.5 + 0.5 * np.tanh(inputs @ weights / 2)
        curvature = (inputs.T * (chances * (1 - chances))) @ inputs + penalty
        weights -= np.linalg.solve(curvature, inputs.T @ (chances - labels) + penalty @ weights)
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds facts/zsre_1000.json")
    encoder = Encoder(Config().encoder)
    rows = [row for suite in suites(parser.parse_args().data, encoder) for row in examples(suite, encoder)]
    target = Path(str(resources.files("afterturn.actors.inference.recall").joinpath("weights.json")))
    target.write_bytes(orjson.dumps(fit(rows), option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
    print(f"fitted to {len(rows)} pairs of a question and a lesson")


if __name__ == "__main__":
    main()
