"""From rows of cells to records: finding the header, in CSV, workbooks and Markdown alike."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from afterturn.pipeline.readers.records import Entry, Problem, Recognise, Records, field_name, listed
from afterturn.schemas.errors import InvalidInput, TooLarge

HEADER_WITHIN = 50
# Empty cells count, because a few bytes can stand for millions of them.
MAX_CELLS = 20_000_000


@dataclass(frozen=True, slots=True)
class Cells:
    """A row that is not empty."""

    where: str
    values: list[str]


Grid = Sequence[Cells | Problem]


def find_header(grid: Grid, recognise: Recognise) -> tuple[int, int]:
    """How sure it is, and the header's index."""
    sureness = [recognise(_names(row)) if isinstance(row, Cells) else 0 for row in grid[:HEADER_WITHIN]]
    best = max(sureness, default=0)
    return best, sureness.index(best) if best else 0


def read_table(format: str, grid: Grid, recognise: Recognise, header: bool, separator: str = "") -> Records:
    """With a separator, a row that is too wide is taken for text that should have been quoted."""
    records = Records(format)
    rows = [row for row in grid[:HEADER_WITHIN] if isinstance(row, Cells)]
    if not rows:
        raise InvalidInput(str(grid[0]) if grid else "it has no rows")
    if header:
        sureness, index = find_header(grid, recognise)
        top = grid[index]
        if not sureness or isinstance(top, Problem):
            raise _no_header(rows)
        if index:
            records.notes.append(f"The header is on {top.where}; what is above it was passed over.")
        names, grid = _names(top), grid[index + 1 :]
        repeated = top.values
    else:
        widths = Counter(len(row.values) for row in rows)
        width = widths.most_common(1)[0][0] if separator else max(map(_width, rows))
        names, repeated = [str(number + 1) for number in range(width)], []
    if len(names) * len(grid) > MAX_CELLS:
        raise TooLarge(f"the table has over the limit of {MAX_CELLS:,} cells: split it")
    records.columns = [name for name in names if name]
    for row in grid:
        if isinstance(row, Problem):
            records.items.append(row)
        elif separator and _width(row) > len(names):
            advice = f"put quotes around text that holds {separator!r}"
            records.items.append(
                Problem(row.where, f"{_width(row)} values for {len(names)} columns: {advice}")
            )
        elif row.values != repeated:  # files that were joined have a header each
            values = [*row.values, *[""] * (len(names) - len(row.values))]
            records.items.append(Entry(row.where, {n: v for n, v in zip(names, values, strict=False) if n}))
    return records


def _width(row: Cells) -> int:
    width = len(row.values)
    while width and not row.values[width - 1].strip():
        width -= 1
    return width


def _names(row: Cells) -> list[str]:
    """Columns that share a name are numbered, so that neither is taken by chance."""
    names = [field_name(value) for value in row.values[: _width(row)]]
    counts, seen = Counter(names), Counter[str]()
    for index, name in enumerate(names):
        if name and counts[name] > 1:
            seen[name] += 1
            names[index] = f"{name}#{seen[name]}"
    return names


def _no_header(rows: list[Cells]) -> InvalidInput:
    likely = max(rows, key=lambda row: sum(bool(value.strip()) for value in row.values))
    return InvalidInput(
        f"no header names the columns to read; {likely.where} has {listed([*filter(None, _names(likely))])}. "
        "Name them with --question and --answer, or --statement. "
        "If the table has no header, pass --no-header, and name its columns 1, 2 and so on"
    )
