"""Tunes recall's reranker: a LoRA on a public cross-encoder, and a new head."""

import random
from pathlib import Path

import numpy as np
import torch
from reranker_rows import Row, Rows
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from afterturn.actors.inference.recall import Encoder, reranker
from afterturn.actors.inference.recall.bert import Bert
from afterturn.actors.inference.recall.scorer import Odds
from afterturn.schemas.config import Config

RANK, BATCH, LEARNING_RATE, WARM_UP = 24, 24, 2e-3, 60
# Of each output's loss: those of `Odds`, and whether the texts are English.
LOSS = torch.tensor([*Odds(1.0, 0.6, 0.6, 0.6, 0.3), 0.1])
ATTENTION = "query", "key", "value"

Batch = tuple[torch.Tensor, torch.Tensor, torch.Tensor]


class Tuned:
    """`Bert` again, in PyTorch, with a LoRA on every product of its layers."""

    def __init__(self, bert: Bert) -> None:
        self._bert = bert
        self._frozen = {key: torch.tensor(each) for key, each in bert.weights.items()}
        # The head for `needed` starts as the one for relevance, which is too sure of itself.
        head = torch.randn(len(LOSS), bert.width) * 0.02
        head[0] = 0.3 * torch.tensor(bert.weights["classifier.weight"][0])
        self.weights = {"odds.weight": head, "odds.bias": torch.zeros(len(LOSS))}
        for key, values in bert.weights.items():
            if key.startswith(("encoder.", "pooler.")) and values.ndim == 2:
                site, (outputs, inputs) = key.removesuffix(".weight"), values.shape
                self.weights[f"{site}.a"] = torch.randn(RANK, inputs) / inputs**0.5
                self.weights[f"{site}.b"] = torch.zeros(outputs, RANK)
        for values in self.weights.values():
            values.requires_grad_()

    def __call__(self, states: torch.Tensor, present: torch.Tensor) -> torch.Tensor:
        mask = torch.zeros(present.shape).masked_fill(~present, -1e4)[:, None, None]
        for index in range(self._bert.layers):
            name = f"encoder.layer.{index}"
            wanted = states[:, :1] if index == self._bert.layers - 1 else states
            queries, keys, values = (
                self._linear(f"{name}.attention.self.{part}", x)
                .unflatten(2, (self._bert.heads, -1))
                .transpose(1, 2)
                for part, x in zip(ATTENTION, (wanted, states, states), strict=True)
            )
            # PyTorch's own attention has a slow derivative for so few tokens.
            scores = queries @ keys.transpose(2, 3) / keys.shape[3] ** 0.5 + mask
            mixed = (scores.softmax(3) @ values).transpose(1, 2).flatten(2)
            states = self._added(f"{name}.attention.output", wanted, mixed)
            inner = functional.gelu(self._linear(f"{name}.intermediate.dense", states))
            states = self._added(f"{name}.output", states, inner)
        pooled = self._linear("pooler.dense", states)[:, 0].tanh()
        return functional.linear(pooled, self.weights["odds.weight"], self.weights["odds.bias"])

    def _linear(self, name: str, x: torch.Tensor) -> torch.Tensor:
        rows, (a, b) = x.flatten(0, 1), (self.weights[f"{name}.{each}"] for each in "ab")
        frozen = functional.linear(rows, self._frozen[f"{name}.weight"], self._frozen[f"{name}.bias"])
        return frozen.addmm_(rows @ a.T, b.T).unflatten(0, x.shape[:2])

    def _added(self, name: str, states: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
        scale, shift = (self._frozen[f"{name}.LayerNorm.{each}"] for each in ("weight", "bias"))
        total = states + self._linear(f"{name}.dense", x)
        return functional.layer_norm(total, scale.shape, scale, shift, self._bert.epsilon)


def batches(rows: list[Row], bert: Bert, chance: random.Random) -> list[list[tuple]]:
    """Rows of one length share a batch, so that little is padding."""
    tokenizer = reranker.PairTokenizer(bert)
    pairs = [(*tokenizer.encode(*row[:3]), row.wanted) for row in chance.sample(rows, len(rows))]
    pools = (
        sorted(pairs[at : at + 40 * BATCH], key=lambda each: len(each[0]))
        for at in range(0, len(pairs), 40 * BATCH)
    )
    cut = [pool[at : at + BATCH] for pool in pools for at in range(0, len(pool), BATCH)]
    return chance.sample(cut, len(cut))


def tensors(batch: list[tuple], bert: Bert) -> Batch:
    texts, types, wanted = zip(*batch, strict=True)
    lengths = torch.tensor(list(map(len, texts)))
    states = torch.tensor(bert.embed(texts, [each for row in types for each in row]))
    states = pad_sequence(states.split(lengths.tolist()), batch_first=True)
    return states, torch.arange(states.shape[1]) < lengths[:, None], torch.tensor(wanted, dtype=torch.float32)


def fit(data: Path, encoder: Encoder) -> dict[str, np.ndarray]:
    bert, rows = Bert(Config().reranker), Rows(data, encoder)
    bert.table = bert.table[:]
    steps = batches(rows.epoch(), bert, random.Random(0))
    model, mean = Tuned(bert), torch.zeros(len(LOSS))
    optimizer = torch.optim.AdamW(model.weights.values(), weight_decay=0.02, fused=True)
    for done, batch in enumerate(steps):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min((done + 1) / WARM_UP, 1 - done / len(steps))
        states, present, wanted = tensors(batch, bert)
        losses = functional.binary_cross_entropy_with_logits(
            model(states, present), wanted.nan_to_num(), reduction="none"
        )
        losses = (losses * ~wanted.isnan()).sum(0) / BATCH
        optimizer.zero_grad()
        (losses @ LOSS).backward()
        torch.nn.utils.clip_grad_norm_(model.weights.values(), 1.0)
        optimizer.step()
        mean += losses.detach() / 100
        if done % 100 == 99:
            print(f"step {done + 1} of {len(steps)}: losses {mean.numpy().round(3)}", flush=True)
            mean.zero_()
    tuned = {key: values.detach().numpy().astype(np.float16) for key, values in model.weights.items()}
    return tuned | {"base": bert.rows([0])[0]}
