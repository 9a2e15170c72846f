"""Tunes recall's reranker: a LoRA on a public cross-encoder, and a new head."""

import random
from pathlib import Path

import numpy as np
import torch
from bert_lora import BertLora, descend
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


class Tuned:
    def __init__(self, bert: Bert) -> None:
        # The head for `needed` starts as the one for relevance, which is too sure of itself.
        head = torch.randn(len(LOSS), bert.width) * 0.02
        head[0] = 0.3 * torch.tensor(bert.weights["classifier.weight"][0])
        self._head = head.requires_grad_(), torch.zeros(len(LOSS), requires_grad=True)
        self._lora = BertLora(bert, RANK, ("encoder.", "pooler."))
        self.weights = dict(zip(("odds.weight", "odds.bias"), self._head, strict=True)) | self._lora.weights
        self._marks = torch.zeros(bert.width, reranker.MARKS), torch.zeros(bert.width)

    def free_marks(self) -> None:
        """They wait for the second round, so that meaning is learned before matching tokens is."""
        names = "marks.weight", "marks.bias"
        self.weights |= {name: each.requires_grad_() for name, each in zip(names, self._marks, strict=True)}

    def losses(self, batch: list[tuple]) -> torch.Tensor:
        lora, (texts, types, marks, labels) = self._lora, zip(*batch, strict=True)
        states, present = lora.embed(texts, [each for row in types for each in row])
        marks = pad_sequence(list(map(torch.tensor, marks)), batch_first=True)
        states = states + functional.linear(marks, *self._marks)
        for index in range(lora.bert.layers):
            states = lora.layer(index, states, present, firsts=index == lora.bert.layers - 1)
        odds = functional.linear(lora.linear("pooler.dense", states)[:, 0].tanh(), *self._head)
        wanted = torch.tensor(labels, dtype=torch.float32)
        losses = functional.binary_cross_entropy_with_logits(odds, wanted.nan_to_num(), reduction="none")
        return (losses * ~wanted.isnan()).sum(0) / BATCH * LOSS


def batches(rows: list[Row], bert: Bert, chance: random.Random) -> list[list[tuple]]:
    """Rows of one length share a batch, so that little is padding."""
    tokenizer = reranker.PairTokenizer(bert)
    pairs = [
        (*tokenizer.encode(row.exchange, row.message, [row.statement])[0], row.wanted)
        for row in chance.sample(rows, len(rows))
    ]
    pools = (
        sorted(pairs[at : at + 40 * BATCH], key=lambda each: len(each[0]))
        for at in range(0, len(pairs), 40 * BATCH)
    )
    cut = [pool[at : at + BATCH] for pool in pools for at in range(0, len(pool), BATCH)]
    return chance.sample(cut, len(cut))


def fit(data: Path, encoder: Encoder) -> dict[str, np.ndarray]:
    bert, rows = Bert(Config().reranker), Rows(data, encoder)
    bert.table = bert.table[:]
    steps = batches(rows.epoch(), bert, random.Random(0))
    model = Tuned(bert)
    descend(model.weights, steps, model.losses, LEARNING_RATE, WARM_UP)
    return second_round(model, bert, rows)


def second_round(model: Tuned, bert: Bert, rows: Rows) -> dict[str, np.ndarray]:
    model.free_marks()
    steps = batches(rows.second_round(), bert, random.Random(1))
    descend(model.weights, steps, model.losses, 0.7 * LEARNING_RATE, WARM_UP)
    tuned = {key: values.detach().numpy().astype(np.float16) for key, values in model.weights.items()}
    return tuned | {"base": bert.rows([0])[0]}
