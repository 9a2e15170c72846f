"""Fits recall's scorer."""

import random
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from recall_cases import Case, Suite, labels
from recall_training import suites

from afterturn.actors.inference.model.prefixes import finish
from afterturn.actors.inference.recall import Encoder, Gate, scorer
from afterturn.actors.inference.recall.evidence import Evidence, Pair, evidence
from afterturn.actors.inference.recall.parts import pieces
from afterturn.actors.inference.recall.scorer import Kinds, Odds

MEANING, ROLE, DIFFERENCE, WORD, PAIR, CONTEST = 20, 20, 16, 48, 64, 24
# A batch counts parts, each with its lessons.
NETWORKS, EPOCHS, BATCH, LEARNING_RATE, DECAY = 2, 8, 32, 5e-3, 0.08
# Of a message's wrong lessons, the nearest few are kept, and a few of the others.
HARD, EASY = 4, 1
# The shares of parts whose lessons are skimmed, whose right lesson was taught twice, and never.
SKIMMED, TWICE, UNTAUGHT = 0.2, 0.05, 0.15
# The scale of the encoder's unit vectors while fitting. It is folded into the weights afterwards.
GAIN = {"kinds": 8.0, "meaning": 4.0, "role": 4.0, "difference": 3.0}
NOISE = 0.03


def lineups(case: Case, pairs: list[Pair], gate: Gate, chance: random.Random) -> Iterator[list[Pair]]:
    """The pairs of one part to fit on: as they are, and at times as another adapter would have them."""
    right = [pair for pair in pairs if pair.cue.lesson in case.needs]
    wrong = [pair for pair in pairs if pair.cue.lesson not in case.needs]
    shared = gate.sharing(pairs[0].part.text, 2)
    wrong.sort(key=lambda pair: pair.cue.lesson not in shared)
    wrong = wrong[:HARD] + chance.sample(wrong[HARD:], min(EASY + bool(right), len(wrong[HARD:])))
    yield right + wrong + (right[:1] if chance.random() < TWICE else [])
    # The best of some wrong lessons is still wrong.
    if right and wrong and chance.random() < UNTAUGHT:
        yield right[1:] + wrong[:HARD]


def batches(found: list[Suite], encoder: Encoder) -> list[tuple[Evidence, torch.Tensor]]:
    chance, rows = random.Random(0), []
    for suite in found:
        gate = suite.gate(encoder)
        for case in suite.cases:
            for pairs in filter(None, finish(gate.shortlists(case.messages, case.speaker))):
                for lineup in lineups(case, pairs, gate, chance):
                    # Pairs are rivals if they have the very same part.
                    part, skim = replace(pairs[0].part), chance.random() < SKIMMED
                    kept = [replace(_skimmed(pair) if skim else pair, part=part) for pair in lineup]
                    rows.append([(pair, labels(case, pair.cue.lesson, pair.part.text)) for pair in kept])
    # Messages and lessons of one length share a batch, so that little is padding.
    chance.shuffle(rows)
    rows.sort(key=_size)
    cut = [list(chain(*rows[start : start + BATCH])) for start in range(0, len(rows), BATCH)]
    return [
        (
            _tensors(evidence([pair for pair, _ in each], encoder.words)),
            torch.tensor([odds for _, odds in each], dtype=torch.float32),
        )
        for each in cut
    ]


def fit_kinds(found: list[Suite], encoder: Encoder) -> dict[str, torch.Tensor]:
    """Logistic regression, in which a message's label is the set of kinds that it may be."""
    cases = {case.text: case.kinds for suite in found for case in suite.cases if len(case.text) < 240}
    cases |= {cue.statement: "remark" for suite in found[::3] for cue in suite.cues if cue.statement}
    features = torch.tensor(encoder.features(list(cases)))
    allowed = torch.tensor([[name in kinds.split() for name in Kinds._fields] for kinds in cases.values()])
    rare = (allowed.float() / allowed.sum(1, keepdim=True)).sum(0) ** -0.5
    share = (allowed * rare).sum(1) / allowed.sum(1)
    layer = layer_of("kinds", features.shape[1], len(Kinds._fields))
    optimizer = torch.optim.LBFGS(layer.values(), max_iter=150, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        likelihood = (scorer.kinds(_scaled(layer), features, torch) * allowed).sum(1)
        value = -(share * likelihood.log()).sum() / share.sum() + 1e-4 * layer["kinds.weight"].square().sum()
        value.backward()
        return value

    optimizer.step(loss)
    return {name: values.detach() for name, values in layer.items()}


def fit_odds(
    data: list[tuple[Evidence, torch.Tensor]], kinds: dict[str, torch.Tensor], chance: random.Random
) -> dict[str, torch.Tensor]:
    first = data[0][0]
    width = first.meanings.shape[1]
    shapes = {
        "meaning": (width, MEANING),
        "role": (width, ROLE),
        "difference": (width, DIFFERENCE),
        "asked": (first.asked.features.shape[2] + 2 * MEANING + ROLE, WORD),
        "asked_2": (WORD, WORD),
        "told": (first.told.features.shape[2] + 2 * MEANING, WORD),
        "told_2": (WORD, WORD),
        "pair": (4 * WORD + DIFFERENCE + len(Kinds._fields) + first.overall.shape[1], PAIR),
        "pair_2": (PAIR, PAIR),
        "odds": (PAIR, len(Odds._fields)),
        "contest": (2 * WORD, CONTEST),
        "beside": (2 * PAIR + 2 * CONTEST, PAIR),
        "beside_2": (PAIR, len(Odds._fields)),
    }
    weights = {
        key: values for name, shape in shapes.items() for key, values in layer_of(name, *shape).items()
    }
    optimizer = torch.optim.AdamW(weights.values(), weight_decay=DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, LEARNING_RATE, EPOCHS * len(data), pct_start=0.1
    )
    for epoch in range(EPOCHS):
        total = 0.0
        for seen, wanted in chance.sample(data, len(data)):
            # Noise keeps it from learning the training set's words by heart.
            noisy = {name: _noisy(getattr(seen, name)) for name in ("meanings", "states", "differences")}
            odds = torch.stack(scorer.passes(_scaled(weights | kinds), seen._replace(**noisy), torch))
            losses = torch.nn.functional.binary_cross_entropy_with_logits(
                odds, wanted.nan_to_num().expand_as(odds), reduction="none"
            ).mean(0)
            loss = (losses * ~wanted.isnan() * torch.tensor(Odds(1, 1, 1, 1, 0.3))).sum(1).mean()
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
            optimizer.step()
            schedule.step()
            total += loss.item()
        print(f"epoch {epoch + 1}: loss {total / len(data):.3f}", flush=True)
    return weights


def fit(data: Path, encoder: Encoder) -> dict[str, np.ndarray]:
    found = suites(data)
    encoder.read([piece for suite in found for case in suite.cases for piece, _ in pieces(case.text)])
    kinds = fit_kinds(found, encoder)
    pairs = batches(found, encoder)
    networks = [_scaled(kinds | fit_odds(pairs, kinds, random.Random(seed))) for seed in range(NETWORKS)]
    return {
        name: np.stack([each[name].detach().numpy() for each in networks]).astype(np.float16)
        for name in networks[0]
    }


def _skimmed(pair: Pair) -> Pair:
    states = pair.reading.states * np.array([0, 0, 1], np.float32)[:, None, None]
    return replace(pair, reading=replace(pair.reading, states=states))


def _size(rows: list[tuple[Pair, Odds]]) -> tuple[int, int]:
    return len(rows[0][0].part.reading.words) // 5, max(len(pair.words) for pair, _ in rows) // 4


def layer_of(name: str, inputs: int, outputs: int) -> dict[str, torch.Tensor]:
    weight = torch.randn(inputs, outputs) / inputs**0.5
    return {
        f"{name}.weight": weight.requires_grad_(),
        f"{name}.bias": torch.zeros(outputs, requires_grad=True),
    }


def _scaled(weights: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return weights | {
        f"{name}.weight": gain * weights[f"{name}.weight"]
        for name, gain in GAIN.items()
        if f"{name}.weight" in weights
    }


def _noisy(values: torch.Tensor) -> torch.Tensor:
    return values + NOISE * torch.randn_like(values)


def _tensors(values: Any) -> Any:
    return type(values)(*map(_tensors, values)) if isinstance(values, tuple) else torch.tensor(values)
