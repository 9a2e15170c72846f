"""Tunes listening's LoRA on the cross-encoder. listening_fit.py calls this."""

import random
import re
from dataclasses import replace

import numpy as np
import torch
from bert_lora import BertLora, descend
from listening_cards import card_pairs
from listening_changes import Changes
from listening_pairs import Pair, Pairs, Said
from listening_second_round import second_round
from listening_topics import sections
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from afterturn.actors.inference.listening.cross_encoder import MOST_TOKENS, Joined, joined
from afterturn.actors.inference.recall.bert import Bert
from afterturn.actors.inference.recall.tokenizer import Tokenizer
from afterturn.pipeline.text.languages import language_of
from afterturn.schemas.messages import listening

RANK, BATCH, LEARNING_RATE, WARM_UP = 16, 32, 2e-3, 50
# This share of the templates' pairs is taken, which are many but much alike.
TEMPLATED = 0.14

# With whether it is a change, and the first and last token of the old value and of the new one.
Row = tuple[Joined, bool, list[int]]


class Tuned:
    def __init__(self, bert: Bert) -> None:
        self.lora = BertLora(bert, RANK)
        heads = {"marks.weight": torch.zeros(bert.width, 3), "marks.bias": torch.zeros(bert.width)}
        heads |= {"outputs.weight": torch.randn(5, bert.width) * 0.02, "outputs.bias": torch.zeros(5)}
        self.weights = self.lora.weights | {name: each.requires_grad_() for name, each in heads.items()}

    def __call__(self, rows: list[Joined]) -> torch.Tensor:
        states, present = self.lora.embed(
            [each.tokens for each in rows], [k for each in rows for k in each.types]
        )
        marks = pad_sequence([torch.from_numpy(each.marks) for each in rows], batch_first=True)
        states = states + self._head("marks", marks)
        for index in range(self.lora.bert.layers):
            states = self.lora.layer(index, states, present)
        return self._head("outputs", states).masked_fill(~present[..., None], -1e4)

    def loss(self, batch: list[Row]) -> torch.Tensor:
        rows, labels, places = zip(*batch, strict=True)
        outputs = self(list(rows))
        changes = functional.binary_cross_entropy_with_logits(outputs[:, 0, 0], torch.tensor(labels).float())
        values = functional.cross_entropy(outputs[..., 1:], torch.tensor(places), reduction="sum")
        return torch.stack([changes, 0.1 * values / len(batch)])

    def _head(self, name: str, x: torch.Tensor) -> torch.Tensor:
        return functional.linear(x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])


def tune(bert: Bert, templates: Pairs) -> dict[str, torch.Tensor]:
    torch.manual_seed(0)
    model, first, second = Tuned(bert), random.Random(0), random.Random(1)
    train(model, _pairs(templates, first), first, LEARNING_RATE)
    train(model, list(filter(_is_english, second_round(second))), second, LEARNING_RATE / 2)
    return {name: each.detach() for name, each in model.weights.items()}


def train(model: Tuned, pairs: list[Pair], chance: random.Random, rate: float) -> None:
    steps = _batches(Tokenizer(model.lora.bert.tokenizer_file, MOST_TOKENS), pairs, chance)
    descend(model.weights, steps, model.loss, rate, WARM_UP)


def place_of(said: Said) -> tuple[int, int] | None:
    """Where its value stands."""
    whole = re.search(rf"(?<!\w){re.escape(said.value)}(?!\w)", said.text.lower())
    start = -1 if not said.value else whole.start() if whole else said.text.lower().rfind(said.value)
    return None if start < 0 else (start, start + len(said.value))


def _pairs(templates: Pairs, chance: random.Random) -> list[Pair]:
    written = sections("pairs.txt")
    pairs = [*Changes().epoch(), *Changes(1).close_calls(), *card_pairs(chance)]
    pairs += [each for each in templates.epoch() if chance.random() < TEMPLATED]

    def among_talk(pair: Pair) -> Pair:
        """Or a second sentence would itself be the sign of a change."""
        text, dice = pair.new.text, chance.random()
        text = f"{chance.choice(written['leads'])} {text}" if dice < 0.08 else text
        text = f"{text} {chance.choice(written['tails'])}" if dice > 0.95 else text
        return replace(pair, new=replace(pair.new, text=text))

    return [among_talk(each) for each in pairs if _is_english(each)]


def _is_english(pair: Pair) -> bool:
    return language_of(f"{pair.old.text} {pair.new.text}") == "en"


def _batches(tokenizer: Tokenizer, pairs: list[Pair], chance: random.Random) -> list[list[Row]]:
    """Rows of one length share a batch, so that little is padding."""
    rows = [_row(tokenizer, each) for each in chance.sample(pairs, len(pairs))]
    rows.sort(key=lambda row: len(row[0].tokens))
    cut = [rows[at : at + BATCH] for at in range(0, len(rows), BATCH)]
    return chance.sample(cut, len(cut))


def _row(tokenizer: Tokenizer, pair: Pair) -> Row:
    row = joined(tokenizer, listening.Pair(new=pair.new.text, old=pair.old.text, adjacent=pair.adjacent))
    # "I hate X" after "I love X" brings no value.
    new = replace(pair.new, value="") if pair.new.value == pair.old.value else pair.new
    places = []
    for kind, said in enumerate((pair.old, new)):
        start, end = place_of(said) or (0, 0)
        own = np.flatnonzero(
            [k == kind and a < end and b > start for k, (a, b) in zip(row.types, row.offsets, strict=True)]
        )
        ignored = not pair.replaces or (kind == 0 and not len(own))
        places += [-100, -100] if ignored else [int(own[0]), int(own[-1])] if len(own) else [0, 0]
    return row, pair.replaces, places
