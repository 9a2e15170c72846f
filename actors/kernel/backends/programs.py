"""Compiled programs, kept by shape and counted: a process can compile and hold only so many."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from afterturn.schemas.base import Array
from afterturn.schemas.errors import AfterturnError


class BudgetSpent(AfterturnError):
    """Only a new process can compile more."""


@dataclass(frozen=True)
class Program:
    # Takes the stacked operands by name, and gives each kernel's result.
    run: Callable[[dict[str, Array]], list[Array]]
    release: Callable[[], None] = lambda: None


class Programs:
    def __init__(self, max_loaded: int, budget: int | None = None) -> None:
        self.budget = budget
        self.compiles = 0
        self._max_loaded = max_loaded
        self._loaded: OrderedDict[Hashable, Program] = OrderedDict()

    def __len__(self) -> int:
        return len(self._loaded)

    @property
    def budget_left(self) -> int | None:
        return None if self.budget is None else self.budget - self.compiles

    def get(self, key: Hashable, build: Callable[[], Program]) -> Program:
        if key not in self._loaded:
            if self.budget_left == 0:
                raise BudgetSpent(
                    f"this process has compiled the {self.budget} programs that it may; "
                    "use fewer shapes, or start a new process"
                )
            if len(self) == self._max_loaded:  # first, so that there is never one too many
                self._loaded.popitem(last=False)[1].release()
            self.compiles += 1  # one that fails counts too
            self._loaded[key] = build()
        self._loaded.move_to_end(key)
        return self._loaded[key]
