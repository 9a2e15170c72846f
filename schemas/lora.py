"""The shape of one LoRA, or of what another method trains, and its layout in a flat float32 buffer."""

import hashlib
import math
from collections.abc import Collection, Iterator, Sequence
from typing import Literal

from afterturn.schemas.base import Array, Record

# Which positions a LoRA acts on. "reply" leaves the prompt to the base model, so one KV cache of a
# conversation serves every adapter and version. "all" is an ordinary LoRA.
Reach = Literal["reply", "all"]
Method = Literal["lora", "bottleneck", "prefix", "full"]

HEAD = "head."


class Site(Record):
    """One adapted projection, named by its path in the model."""

    name: str
    layer: int
    inputs: int
    outputs: int

    def matches(self, target: str) -> bool:
        """A target is "all", or the end of a name, such as "q_proj" or "mlp.up_proj"."""
        return target == "all" or f".{self.name}".endswith(f".{target}")


def top_sites(sites: Sequence[Site], layers: int, targets: Collection[str]) -> list[Site]:
    lowest = max(site.layer for site in sites) + 1 - layers
    return [site for site in sites if site.layer >= lowest and any(map(site.matches, targets))]


class Tensor(Record):
    """Trained values that are no LoRA pair. Their gradients come from autograd.

    Names are `bottleneck.LAYER.{down,up}.{weight,bias}`, `prefix.LAYER.{keys,values}` and
    `head.TASK.{weight,bias,centre,gain}`. Full fine-tuning has the model's own names, and whole weights.
    """

    name: str
    shape: list[int]
    # None is outside the layers: a head, the embeddings or the last norm.
    layer: int | None = None
    decays: bool = True

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Head(Record):
    """A classifier on the mean of the last layer's output over a message."""

    name: str
    labels: list[str]
    # Any number of labels apply: those whose probability reaches the threshold.
    multiple: bool = False
    threshold: float = 0.5
    # The mean over the context messages is a second half of its input.
    context: bool = False
    max_tokens: int = 256


class LoraSpec(Record):
    """Each site adds `scale * (x @ A.T) @ B.T`, with A `[rank, inputs]` and B `[outputs, rank]`.

    The `extras` follow the pairs in the buffer. Only the method "lora" has sites.
    """

    sites: list[Site]
    rank: int
    scale: float
    reach: Reach
    method: Method = "lora"
    extras: list[Tensor] = []
    heads: list[Head] = []
    # A studied block acts until the reply has said these.
    details: list[str] = []
    # It was trained with the model's primer on, and needs it.
    primed: bool = False

    @property
    def pairs_size(self) -> int:
        return sum(self.rank * (site.inputs + site.outputs) for site in self.sites)

    @property
    def size(self) -> int:
        return self.pairs_size + sum(tensor.size for tensor in self.extras)

    @property
    def lowest_layer(self) -> int:
        """The layers under this one compute what the base model does."""
        extras = [each.layer or 0 for each in self.extras if not each.name.startswith(HEAD)]
        return 0 if self.method == "prefix" else min([site.layer for site in self.sites] + extras)

    @property
    def shape(self) -> str:
        """A short name that equal specs share."""
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:12]

    def pairs(self, flat: Array) -> Iterator[tuple[Site, Array, Array]]:
        """Views of each site's A and B in a buffer of weights, gradients or moments."""
        if flat.shape != (self.size,):
            raise ValueError(f"expected {self.size} LoRA values, got an array of shape {flat.shape}")
        start = 0
        for site in self.sites:
            middle = start + self.rank * site.inputs
            end = middle + self.rank * site.outputs
            yield site, flat[start:middle].reshape(self.rank, -1), flat[middle:end].reshape(-1, self.rank)
            start = end

    def tensors(self, flat: Array) -> Iterator[tuple[Tensor, Array]]:
        """Views of the extras in a whole buffer, or in its part after the pairs."""
        start = len(flat) - (self.size - self.pairs_size)
        if start not in (0, self.pairs_size):
            raise ValueError(f"expected {self.size} values, got an array of shape {flat.shape}")
        for tensor in self.extras:
            yield tensor, flat[start : start + tensor.size].reshape(tensor.shape)
            start += tensor.size


class Slot(Record):
    """A flat float32 buffer in shared memory. A reader on another machine gets the values instead."""

    path: str
    size: int
    values: Array | None = None
