"""Fits the blend of recall's scorer and reranker, on the cases that recall.py has for tuning."""

import random
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import recall
import torch
from cards import SECOND, persons
from recall_cases import Case, labels
from scorer_fit import layer_of
from torch.nn.functional import binary_cross_entropy_with_logits

from afterturn.actors.inference.model.prefixes import finish
from afterturn.actors.inference.recall import Encoder, Reranker, rereading
from afterturn.actors.inference.recall.scorer import Judged, Odds
from afterturn.actors.inference.recall.text import has_question_mark
from afterturn.actors.inference.recall.weights import linear
from afterturn.schemas.config import Config

PARTS = ("everyday", "tasks", "cards", "using", "documents", "requests", "unrelated")
HIDDEN, DECAY = 12, 1e-3
# How often a case counts, by the end of its group's name. To give a fact that was not asked for is worse
# than to miss one.
TIMES = {"near_miss": 3, "another subject": 3, "general": 3, "nothing": 3, "IFEval": 3, "untold": 2}
# How many messages of each tag the head that tells questions from tasks is fitted on.
ASKING, GAIN = {"?": 700, "x": 200, "t": 900, "2": 500}, 8.0

Weights = dict[str, np.ndarray]


def fit_asks(encoder: Encoder) -> Weights:
    """A request for two facts is a question if its reply speaks of the user, and a task if nothing asks."""
    chance, every = random.Random(0), [each for person in persons(False) for each in person.requests]
    labelled = {}
    for tag, count in ASKING.items():
        for request in chance.sample([each for each in every if each.tag == tag], count):
            tells = request.reply.startswith("You")
            if tag != "2" or tells or (request.reply and not has_question_mark(request.text)):
                labelled[request.text] = tells if tag == "2" else tag != "t"
    # Orders with no verb look much like terse questions.
    for person in (each for each in persons(False, SECOND) if each.topic == "contrasts"):
        labelled |= {each.text: each.tag == "?" for each in person.requests if each.tag in "?t"}
    features, wanted = GAIN * torch.tensor(encoder.features(list(labelled))), list(labelled.values())
    layer = layer_of("asks", features.shape[1], 1)
    weights = _minimised(
        layer, lambda: linear(layer, "asks", features), torch.tensor(wanted)[:, None].float()
    )
    return weights | {"asks.weight": GAIN * weights["asks.weight"]}


def judged_cases(data: Path, encoder: Encoder) -> Iterator[tuple[Case, list[Judged]]]:
    for suite in (each for name in PARTS for each in recall.PARTS[name](Namespace(data=data, tuning=True))):
        gate = suite.gate(encoder)
        yield from ((case, finish(gate.judge(case.messages))) for case in suite.cases)


def fit_blend(cases: Iterable[tuple[Case, list[Judged]]], reranker: Reranker, asks: Weights) -> Weights:
    rows, wanted = [], []
    for case, judged in cases:
        chosen, seen = finish(rereading.opinions(judged, reranker, asks))
        times = TIMES.get(case.group.rpartition(": ")[2], 1)
        rows += times * list(seen)
        wanted += times * [labels(case, each.lesson, case.text) for each in chosen]
    inputs, outputs = torch.tensor(np.array(rows)), len(Odds._fields)
    weights = layer_of("direct", inputs.shape[1], outputs) | layer_of("hidden", inputs.shape[1], HIDDEN)
    weights |= layer_of("odds", HIDDEN, outputs)
    return _minimised(weights, lambda: rereading.blend(weights, inputs, torch), torch.tensor(wanted).float())


def fit(data: Path, encoder: Encoder) -> Weights:
    asks = fit_asks(encoder)
    return asks | fit_blend(judged_cases(data, encoder), Reranker(Config().reranker), asks)


def _minimised(
    weights: dict[str, torch.Tensor], odds: Callable[[], torch.Tensor], wanted: torch.Tensor
) -> Weights:
    optimizer = torch.optim.LBFGS(weights.values(), max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        losses = binary_cross_entropy_with_logits(odds(), wanted.nan_to_num(), reduction="none")
        size = sum(values.square().sum() for name, values in weights.items() if name.endswith("weight"))
        value = (losses * ~wanted.isnan()).sum(1).mean() + DECAY * size
        value.backward()
        return value

    optimizer.step(loss)
    return {name: values.detach().numpy() for name, values in weights.items()}
