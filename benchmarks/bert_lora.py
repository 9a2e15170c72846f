"""`Bert` again, in PyTorch, with a LoRA on every product of its layers."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from afterturn.actors.inference.recall.bert import Bert

ATTENTION = "query", "key", "value"
Batch = TypeVar("Batch")


class BertLora:
    def __init__(self, bert: Bert, rank: int, sites: tuple[str, ...] = ("encoder.",)) -> None:
        self.bert, self.weights = bert, {}
        self._frozen = {key: torch.tensor(each) for key, each in bert.weights.items()}
        for key, values in bert.weights.items():
            if key.startswith(sites) and values.ndim == 2:
                site, (outputs, inputs) = key.removesuffix(".weight"), values.shape
                self.weights[f"{site}.a"] = (torch.randn(rank, inputs) / inputs**0.5).requires_grad_()
                self.weights[f"{site}.b"] = torch.zeros(outputs, rank, requires_grad=True)

    def embed(
        self, texts: Sequence[Sequence[int]], types: Sequence[int] | int = 0
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Padded states, and which of them are tokens."""
        lengths = list(map(len, texts))
        states = torch.tensor(self.bert.embed(texts, types))
        present = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
        return pad_sequence(states.split(lengths), batch_first=True), present

    def layer(
        self, index: int, states: torch.Tensor, present: torch.Tensor, firsts: bool = False
    ) -> torch.Tensor:
        name, wanted = f"encoder.layer.{index}", states[:, :1] if firsts else states
        queries, keys, values = (
            self.linear(f"{name}.attention.self.{part}", x)
            .unflatten(2, (self.bert.heads, -1))
            .transpose(1, 2)
            for part, x in zip(ATTENTION, (wanted, states, states), strict=True)
        )
        # PyTorch's own attention has a slow derivative for so few tokens.
        mask = torch.zeros(present.shape).masked_fill(~present, -1e4)[:, None, None]
        scores = queries @ keys.transpose(2, 3) / keys.shape[3] ** 0.5 + mask
        mixed = (scores.softmax(3) @ values).transpose(1, 2).flatten(2)
        states = self._added(f"{name}.attention.output", wanted, mixed)
        inner = functional.gelu(self.linear(f"{name}.intermediate.dense", states))
        return self._added(f"{name}.output", states, inner)

    def linear(self, name: str, x: torch.Tensor) -> torch.Tensor:
        rows, (a, b) = x.flatten(0, 1), (self.weights[f"{name}.{each}"] for each in "ab")
        frozen = functional.linear(rows, self._frozen[f"{name}.weight"], self._frozen[f"{name}.bias"])
        return frozen.addmm_(rows @ a.T, b.T).unflatten(0, x.shape[:2])

    def _added(self, name: str, states: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
        scale, shift = (self._frozen[f"{name}.LayerNorm.{each}"] for each in ("weight", "bias"))
        total = states + self.linear(f"{name}.dense", x)
        return functional.layer_norm(total, scale.shape, scale, shift, self.bert.epsilon)


def descend(
    weights: dict[str, torch.Tensor],
    steps: Sequence[Batch],
    losses_of: Callable[[Batch], torch.Tensor],
    rate: float,
    warm_up: int,
) -> None:
    """One pass of AdamW on the sum of each batch's losses. The rate rises, and then falls to nothing."""
    optimizer, seen = torch.optim.AdamW(weights.values(), weight_decay=0.02, fused=True), []
    for done, batch in enumerate(steps):
        optimizer.param_groups[0]["lr"] = rate * min((done + 1) / warm_up, 1 - done / len(steps))
        losses = losses_of(batch)
        optimizer.zero_grad()
        losses.sum().backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
        optimizer.step()
        seen.append(losses.detach())
        if done % 100 == 99:
            mean = torch.stack(seen[-100:]).mean(0).numpy().round(3)
            print(f"step {done + 1} of {len(steps)}: losses {mean}", flush=True)
