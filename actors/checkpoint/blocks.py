"""A block's file: safetensors with its weights and, if it will be trained on, Adam's moments."""

import shutil
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from safetensors.numpy import load, save

from afterturn.actors.checkpoint import files
from afterturn.schemas.base import Array
from afterturn.schemas.errors import Damaged
from afterturn.schemas.lessons import Example
from afterturn.schemas.versions import FORMAT, BlockState

_MOMENTS = ("first_moment", "second_moment")
# One key, because safetensors writes several in no fixed order.
KEY = "afterturn"


def encode(state: BlockState, finished: bool = False, **about: Any) -> bytes:
    """Weights are stored in 16 bits only if that loses nothing. The optimizer sees to it for lessons."""
    with np.errstate(over="ignore"):
        half = state.weights.astype(np.float16)
    tensors: dict[str, Array] = {
        name: np.ascontiguousarray(getattr(state, name), np.float32) for name in ("weights", *_MOMENTS)
    }
    if np.array_equal(half, state.weights):
        tensors["weights"] = half
    rest = state.model_dump(exclude=set(tensors))
    if finished:
        tensors, rest = {"weights": tensors["weights"]}, rest | {"steps": 0}
    return save(tensors, metadata={KEY: orjson.dumps({"format": FORMAT, "state": rest, **about}).decode()})


def decode(data: bytes) -> BlockState:
    tensors = load(data)
    weights = tensors["weights"].astype(np.float32, copy=False)
    moments = {name: tensors[name] if name in tensors else np.zeros_like(weights) for name in _MOMENTS}
    return BlockState.model_validate(_about(data)["state"] | moments | {"weights": weights})


def _about(data: bytes) -> Any:
    header = orjson.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    return orjson.loads(header["__metadata__"][KEY])


class BlockFiles:
    """One adapter's blocks, each named by the SHA-256 of its file and checked whenever it is read.

    Files are written before the rows that name them and removed after, so a crash can leave only files
    that nothing names.
    """

    def __init__(self, folder: Path) -> None:
        self.damaged: set[str] = set()
        # Those that may have lost their last row, or never got one.
        self.loose: set[str] = set()
        self._folder = folder

    def path(self, block: str) -> Path:
        return self._folder / f"{block}.safetensors"

    def read(self, block: str) -> BlockState:
        return decode(self._bytes(block))

    def examples(self, block: str) -> list[Example]:
        return [Example(**each) for each in _about(self._bytes(block)).get("examples", [])]

    def write(
        self, state: BlockState, finished: bool = False, lesson: int = 0, examples: Sequence[Example] = ()
    ) -> str:
        """`lesson` tells apart two blocks that have the same weights."""
        rows = [each.model_dump(exclude_defaults=True) for each in examples]
        return self._put(encode(state, finished, lesson=lesson, examples=rows))

    def copy(self, block: str, source: "BlockFiles") -> None:
        self._put(source._bytes(block))

    def check(self, blocks: Iterable[str], budget: int) -> int:
        """Reads them until `budget` bytes are spent, and says how many it read. See `damaged` afterwards."""
        count = 0
        for count, block in enumerate(blocks, 1):  # noqa: B007
            try:
                budget -= len(self._bytes(block))
            except Damaged:
                continue
            if budget <= 0:
                break
        return count

    def remove(self, blocks: Iterable[str]) -> None:
        for block in blocks:
            self.path(block).unlink(missing_ok=True)

    def keep_only(self, blocks: Collection[str]) -> None:
        """Removes every other file, and notes the blocks that are missing."""
        found = {path.name for path in self._folder.iterdir()} if self._folder.is_dir() else set()
        for name in found - {f"{block}.safetensors" for block in blocks}:
            (self._folder / name).unlink(missing_ok=True)
        self.damaged |= {block for block in blocks if f"{block}.safetensors" not in found}
        # Format 1's manifests, which are rows by now.
        shutil.rmtree(self._folder.with_name("versions"), ignore_errors=True)

    def _put(self, data: bytes) -> str:
        block = files.checksum(data)
        self.loose.add(block)
        files.write(self.path(block), data)
        self.damaged.discard(block)
        return block

    def _bytes(self, block: str) -> bytes:
        try:
            data = files.read(self.path(block), block)
        except Damaged:
            self.damaged.add(block)
            raise
        self.damaged.discard(block)
        return data
