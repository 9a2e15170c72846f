"""The shapes that a back end is checked on, and what the check found."""

from collections import Counter
from collections.abc import Iterable

from afterturn.schemas.base import Record

CHECK_SECONDS = 90


class Group(Record):
    """Sites of one shape, which go through a kernel together."""

    sites: int
    inputs: int
    outputs: int


class Workload(Record):
    """The shapes of one step."""

    groups: list[Group]
    rank: int
    tokens: int = 128

    @classmethod
    def of(cls, widths: Iterable[tuple[int, int]], rank: int, tokens: int = 128) -> "Workload":
        """`widths` has the inputs and outputs of each site."""
        groups = [Group(sites=n, inputs=i, outputs=o) for (i, o), n in sorted(Counter(widths).items())]
        return cls(groups=groups, rank=rank, tokens=tokens)

    @property
    def shapes(self) -> str:
        sites = ", ".join(f"{each.sites} sites of {each.inputs} to {each.outputs}" for each in self.groups)
        return f"{sites}, rank {self.rank}"


# The default config on the default model. It stands in until the real shapes are known.
TYPICAL = Workload.of([(2560, 960)] * 4, rank=4)


class Check(Record):
    backend: str
    device: str | None = None
    # The worst relative error against float64, and the time of one step's gradients.
    error: float | None = None
    seconds: float | None = None
    # Why it cannot be used.
    problem: str | None = None
    # False where this machine is not expected to have it.
    expected: bool = True
