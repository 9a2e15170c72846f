"""Slots of shared memory. One is written only while nobody holds it, and is announced by message."""

import secrets
from dataclasses import dataclass, field
from pathlib import Path

from afterturn.actors.runtime import memory
from afterturn.schemas.base import Array
from afterturn.schemas.lora import Slot

_SUFFIX = ".slot"
_SPARE = 4
# A larger slot, such as a whole model's, is not kept as a spare.
_SPARE_BYTES = 16 * 2**20


@dataclass
class _Held:
    values: Array
    holders: set[str] = field(default_factory=set)


class Slots:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._slots: dict[str, _Held] = {}
        for left_by_an_earlier_life in folder.glob(f"*{_SUFFIX}"):
            left_by_an_earlier_life.unlink()

    def __len__(self) -> int:
        return len(self._slots)

    def write(self, values: Array, holders: set[str]) -> Slot:
        fitting = (path for path in self._free() if self._slots[path].values.size == values.size)
        path = next((path for path in fitting if Path(path).exists()), None)  # the system clears old files
        if path is None:
            path = str(self._folder / f"{secrets.token_hex(6)}{_SUFFIX}")
            self._slots[path] = _Held(memory.create(Path(path), values.size))
        self._slots[path].values[:] = values
        self._slots[path].holders = set(holders)
        return Slot(path=path, size=values.size)

    def release(self, holder: str, slot: Slot | None = None) -> None:
        """With no slot, all that the holder has: it has died."""
        for path, held in self._slots.items():
            if slot is None or path == slot.path:
                held.holders.discard(holder)
        self.trim(_SPARE)

    def trim(self, spare: int) -> None:
        free = self._free()
        small = [path for path in free if self._slots[path].values.nbytes <= _SPARE_BYTES]
        for path in set(free) - set(small[max(len(small) - spare, 0) :]):
            del self._slots[path]
            Path(path).unlink(missing_ok=True)

    def _free(self) -> list[str]:
        return [path for path, held in self._slots.items() if not held.holders]
