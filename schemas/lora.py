"""The shape of one LoRA, and its layout in a flat float32 buffer."""

import hashlib
from collections.abc import Iterator
from typing import Literal

from afterturn.schemas.base import Array, Record

# Which positions a LoRA acts on. "reply" leaves the prompt to the base model, so one KV cache of a
# conversation serves every adapter and version. "all" is an ordinary LoRA.
Reach = Literal["reply", "all"]


class Site(Record):
    """One adapted projection, named by its path in the model."""

    name: str
    layer: int
    inputs: int
    outputs: int


class LoraSpec(Record):
    """Each site adds `scale * (x @ A.T) @ B.T`, with A `[rank, inputs]` and B `[outputs, rank]`."""

    sites: list[Site]
    rank: int
    scale: float
    reach: Reach

    @property
    def size(self) -> int:
        return sum(self.rank * (site.inputs + site.outputs) for site in self.sites)

    @property
    def shape(self) -> str:
        """A short name that equal specs share."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:12]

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


class Slot(Record):
    """A flat float32 buffer in shared memory. A reader on another machine gets the values instead."""

    path: str
    size: int
    values: Array | None = None
