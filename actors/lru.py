"""A cache that drops what was used least recently once it is over its budget."""

from collections import OrderedDict
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Lru(Generic[K, V]):
    """The newest item always stays, even if it alone is over the budget."""

    def __init__(self, budget: int, max_items: int | None = None) -> None:
        self._budget = budget
        self._max_items = max_items
        self._items: OrderedDict[K, tuple[V, int]] = OrderedDict()
        self._used = 0

    def __contains__(self, key: K) -> bool:
        return key in self._items

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, key: K) -> V:
        self._items.move_to_end(key)
        return self._items[key][0]

    def items(self) -> list[tuple[K, V]]:
        return [(key, value) for key, (value, _) in self._items.items()]

    def put(self, key: K, value: V, cost: int = 1) -> V:
        self.pop(key)
        self._items[key] = (value, cost)
        self._used += cost
        while len(self) > 1 and (self._used > self._budget or len(self) > (self._max_items or len(self))):
            self.pop(next(iter(self._items)))
        return value

    def pop(self, key: K) -> None:
        if key in self._items:
            self._used -= self._items.pop(key)[1]

    def clear(self) -> None:
        self._items.clear()
        self._used = 0
