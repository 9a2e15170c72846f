"""Fits the weights in actors/inference/listening/. Needs PyTorch.

python benchmarks/listening_fit.py DATA [--only kinds clashes cross_encoder] [--cache FOLDER]

It is seeded, and takes about 25 minutes on one core.
"""

import argparse
import random
import shelve
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from listening_changes import Changes
from listening_data import Labelled, Messages
from listening_pairs import Pair, Pairs, Said
from listening_tuning import place_of, tune
from safetensors.numpy import save_file
from torch.nn.functional import binary_cross_entropy_with_logits as logistic_loss

from afterturn.actors.inference.listening import networks
from afterturn.actors.inference.listening.heads import KINDS
from afterturn.actors.inference.recall.bert import Bert
from afterturn.actors.inference.recall.encoder import Encoder, unit
from afterturn.schemas.config import Config

FOLDER = Path(networks.__file__).parent
STATE, HIDDEN, SIGN, COMPARED = 768, 128, 48, 80
KIND_LAYERS = {
    **dict.fromkeys(("token", "whole"), (STATE, HIDDEN)),
    "sentence": (3 * HIDDEN, HIDDEN),
    "sign": (HIDDEN, SIGN),
    "context": (HIDDEN + 3 * SIGN + 5, HIDDEN),
    **dict.fromkeys(("kind", "alone"), (HIDDEN, len(KINDS))),
}
CLASH_LAYERS = {
    "project": (STATE, COMPARED),
    **dict.fromkeys(("new", "old"), (4 * COMPARED + 3, COMPARED)),
    "both": (4 * COMPARED + 4 * SIGN + 3, HIDDEN),
    "clash": (HIDDEN, 1),
    **dict.fromkeys(("new_window", "old_window"), (3 * COMPARED, SIGN)),
    **dict.fromkeys(("new_hint", "old_hint"), (HIDDEN, SIGN)),
    **dict.fromkeys(("new_value", "old_value"), (SIGN, 1)),
}
Weights = dict[str, torch.Tensor]


class States:
    """Each text's token states, ids and offsets. They are nearly all of the cost, so they are kept."""

    def __init__(self, shelf: shelve.Shelf) -> None:
        self._shelf, self._encoder = shelf, Encoder(networks.ENCODER)
        self.of: dict[str, Any] = {}

    def load(self, texts: Iterable[str]) -> None:
        wanted = sorted(set(texts) - set(self.of))
        missing = [text for text in wanted if text not in self._shelf]
        for start in range(0, len(missing), 64):
            batch = missing[start : start + 64]
            for text, each in zip(batch, self._encoder.read(batch), strict=True):
                self._shelf[text] = networks.states(each).astype(np.float16), each.tokens, each.offsets
        self.of |= {text: self._shelf[text] for text in wanted}

    def vectors(self, texts: list[str]) -> np.ndarray:
        self.load(texts)
        return unit(np.array([self.of[text][0][:, STATE // 2 :].mean(0, np.float32) for text in texts]))

    def tensors(self, texts: Sequence[str], dropout: float) -> tuple[torch.Tensor, torch.Tensor]:
        values, mask = map(torch.from_numpy, networks.padded([self.of[text][0] for text in texts]))
        kept = torch.nn.functional.dropout(torch.ones(len(texts), 1, STATE), dropout)
        return values.float() * kept, mask


def fit(
    layers: dict[str, tuple[int, int]], epochs: int, losses: Callable[[Weights], Iterator[torch.Tensor]]
) -> Weights:
    """Returns the running mean of the weights, which is steadier than their last value."""
    torch.manual_seed(0)
    random.seed(0)
    weights = {f"{name}.weight": torch.randn(shape) / (2 * shape[0]) ** 0.5 for name, shape in layers.items()}
    weights |= {f"{name}.bias": torch.zeros(shape[1]) for name, shape in layers.items()}
    mean = {name: each.clone() for name, each in weights.items()}
    optimizer = torch.optim.AdamW(
        [each.requires_grad_() for each in weights.values()], weight_decay=0.1, fused=True
    )
    for epoch in range(epochs):
        optimizer.param_groups[0]["lr"], seen = 2e-3 * (1 - epoch / epochs), []
        for loss in losses(weights):
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights.values(), 2.0)
            optimizer.step()
            torch._foreach_lerp_(list(mean.values()), [each.detach() for each in weights.values()], 0.005)
            seen.append(loss.item())
        print(f"epoch {epoch + 1}: loss {np.mean(seen):.3f}", flush=True)
    return mean


def batches(rows: list[Any], size: Callable[[Any], float], count: int) -> list[list[Any]]:
    """Of roughly one size each, since padding is most of the work otherwise."""
    rows = sorted(rows, key=lambda row: size(row) * random.uniform(0.6, 1.4))
    found = [rows[start : start + count] for start in range(0, len(rows), count)]
    return random.sample(found, len(found))


def kinds(data: Path, states: States) -> Weights:
    messages = Messages(data)

    def loss(weights: Weights, batch: list[list[Labelled]]) -> torch.Tensor:
        texts = [text.rstrip("\n") for message in batch for text, _ in message]
        order = sorted(range(len(texts)), key=lambda index: len(states.of[texts[index]][1]))
        parts = [[texts[index] for index in order[start : start + 32]] for start in range(0, len(order), 32)]
        vectors = torch.cat(
            [networks.sentence_vectors(torch, weights, *states.tensors(each, 0.25)) for each in parts]
        )
        vectors = torch.nn.functional.dropout(vectors[np.argsort(order)], 0.15).split(
            [len(each) for each in batch]
        )
        places, mask = networks.padded([networks.layout([text for text, _ in message]) for message in batch])
        sentences = torch.nn.utils.rnn.pad_sequence(list(vectors), batch_first=True)
        logits = networks.kind_logits(torch, weights, sentences, torch.from_numpy(places))[mask[..., 0] > 0]
        right = torch.tensor(
            [[kind in (own or KINDS) for kind in KINDS] for each in batch for _, own in each]
        )
        shares = torch.tensor([len(each) ** -0.5 for each in batch for _ in each])
        logs = logits.log_softmax(-1)
        each = -logs.masked_fill(~right, -1e4).logsumexp(-1) - 0.01 * logs.mean(-1)
        return (each * shares).sum() / len(batch)

    def losses(weights: Weights) -> Iterator[torch.Tensor]:
        rows = messages.epoch()
        states.load(text.rstrip("\n") for message in rows for text, _ in message)
        random.shuffle(rows)
        return (loss(weights, rows[start : start + 64]) for start in range(0, len(rows), 64))

    return fit(KIND_LAYERS, 5, losses)


def clashes(data: Path, states: States) -> Weights:
    pairs, changes = Pairs(data, states.vectors), Changes()

    @cache
    def value_tokens(said: Said) -> np.ndarray:
        start, end = place_of(said) or (0, 0)
        return np.array([first < end and last > start for first, last in states.of[said.text][2]], np.float32)

    def loss(weights: Weights, batch: list[Pair]) -> torch.Tensor:
        said, sides = ([each.new for each in batch], [each.old for each in batch]), []
        # The same channels drop out on both sides, or equal words would not look equal.
        kept = torch.nn.functional.dropout(torch.ones(len(batch), 1, STATE), 0.3) * 0.7**0.5
        for texts in ([each.text for each in side] for side in said):
            values, mask = states.tensors(texts, 0)
            ids, _ = networks.padded([np.array(states.of[text][1]) for text in texts])
            sides.append((values * kept, mask, torch.from_numpy(ids)))
        adjacent, labels = torch.tensor([(each.adjacent, each.replaces) for each in batch]).float().T
        logits, *values = networks.clash_logits(torch, weights, *sides, adjacent)
        total = logistic_loss(logits, labels * 0.98 + 0.005)
        for side, found, (_, mask, _) in zip(said, values, sides, strict=True):
            wanted = torch.from_numpy(networks.padded([value_tokens(each) for each in side])[0])
            counted = mask[..., 0] * (labels * wanted.amax(1))[:, None]
            total = total + 0.3 * logistic_loss(found, wanted, counted, reduction="sum") / len(batch)
        return total

    def losses(weights: Weights) -> Iterator[torch.Tensor]:
        # There are more of the templates' pairs, but they are less varied.
        rows = [pair for pair in pairs.epoch() if random.random() < 0.5] + changes.epoch()
        states.load(said.text for pair in rows for said in (pair.new, pair.old))
        sized = batches(rows, lambda pair: max(len(pair.new.text), len(pair.old.text)), 64)
        return (loss(weights, batch) for batch in sized)

    return fit(CLASH_LAYERS, 5, losses)


def cross_encoder(data: Path, states: States) -> Weights:
    bert = Bert(Config().reranker)
    bert.table = bert.table[:]
    return tune(bert, Pairs(data, states.vectors))


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    parts = {"kinds": kinds, "clashes": clashes, "cross_encoder": cross_encoder}
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("data", type=Path)
    options.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options.add_argument("--cache", type=Path, help="keep the encoder's states here for the next fit")
    arguments = options.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        shelve.open(Path(arguments.cache or scratch) / "states") as kept,
    ):
        for part in arguments.only:
            fitted = parts[part](arguments.data, States(kept))
            halved = {name: each.numpy().astype(np.float16) for name, each in fitted.items()}
            save_file(halved, FOLDER / f"{part}.safetensors")
