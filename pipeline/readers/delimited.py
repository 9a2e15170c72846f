"""CSV and TSV."""

import csv
import re
from collections import Counter
from collections.abc import Iterator

from afterturn.pipeline.readers.records import Layout, Problem, Recognise, Records
from afterturn.pipeline.readers.tables import HEADER_WITHIN, Cells, find_header, read_table
from afterturn.schemas.errors import InvalidInput

_SEPARATORS = "\t,;|"
# For a table of one column, whose commas are text.
_NONE = "\x1f"
_DECLARED = re.compile(r'"?sep=([^"\n])"?[,;\t]*$', re.IGNORECASE)
_SAMPLE_LINES = 4 * HEADER_WITHIN


def looks_like_table(text: str, recognise: Recognise) -> bool:
    lines = _sample(text)
    if _DECLARED.match(lines[0]):
        return True
    for separator in _SEPARATORS:
        grid = list(_grid(lines, separator))
        sureness, index = find_header(grid, recognise)
        widths = [len(row.values) if isinstance(row, Cells) else 0 for row in grid]
        if not grid or (separator == "|" and any(line.startswith("|") for line in lines)):
            continue  # Markdown's tables are read with the text around them
        if sureness and (widths[index] > 1 or index == 0):
            return True
        # Prose has commas too, but not the same number on each line with no space after the first ones.
        even = len(grid) > 1 and len(set(widths)) == 1 and widths[0] > 1
        if even and re.search(rf"[^\s\d•*.)-]{re.escape(separator)}\S|\?{re.escape(separator)}", lines[0]):
            return True
    return False


def read_delimited(text: str, layout: Layout, recognise: Recognise) -> Records:
    lines = text.split("\n")
    separator = "\t" if layout.separator in ("tab", "\\t") else layout.separator
    if separator is not None and (len(separator) != 1 or separator in '"\n\r '):
        raise InvalidInput(f"--separator takes one character such as ';', or 'tab', not {separator!r}")
    if declared := _DECLARED.match(lines[0]):
        separator, lines[0] = separator or declared[1], ""
    if separator is None and layout.format == "tsv":
        separator = "\t"
    if separator is None:
        sample = lines[:_SAMPLE_LINES]
        separator = (_by_header(sample, recognise) if layout.header else None) or _by_width(sample, layout)
    doubts: list[int] = []
    grid = list(_grid(lines, separator, doubts))
    records = read_table("tsv" if separator == "\t" else "csv", grid, recognise, layout.header, separator)
    more = f" (and {len(doubts) - 1} more)" if len(doubts) > 1 else ""
    records.notes += [
        f"Line {line}{more} has a quoted value whose lines look like rows. If they are, remove its quotes."
        for line in doubts[:1]
    ]
    return records


def _sample(text: str) -> list[str]:
    return text.lstrip("\n").split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]


def _by_header(lines: list[str], recognise: Recognise) -> str | None:
    def fit(separator: str) -> tuple[int, int]:
        grid = list(_grid(lines, separator))
        sureness, index = find_header(grid, recognise)
        header = grid[index] if sureness else None
        return sureness, len(header.values) if isinstance(header, Cells) else 0

    best = max(_NONE + _SEPARATORS, key=fit)
    return best if fit(best)[0] else None


def _by_width(lines: list[str], layout: Layout) -> str:
    """The one that cuts the most rows into the same number of cells."""
    shares = {}
    for separator in _SEPARATORS:
        widths = Counter(len(row.values) for row in _grid(lines, separator) if isinstance(row, Cells))
        for width, rows in widths.most_common(1):
            if width > 1 and 2 * rows > widths.total():
                shares[separator] = rows / widths.total()
    best = [separator for separator, share in shares.items() if share == max(shares.values())]
    if len(best) > 1 and "\t" not in best and not layout.header:
        raise InvalidInput(f"both {best[0]!r} and {best[1]!r} could separate its columns: pass --separator")
    return best[0] if best else _NONE


def _grid(lines: list[str], separator: str, doubts: list[int] | None = None) -> Iterator[Cells | Problem]:
    # A cell that is too long is for the caller to report.
    csv.field_size_limit(max(csv.field_size_limit(), 2**30))
    fed = (f"{line}\n" for line in lines)
    reader = csv.reader(fed, delimiter=separator, strict=True, skipinitialspace=True)
    while (start := reader.line_num) < len(lines):
        try:
            row: list[str] | None = next(reader)
        except csv.Error:
            row = None
        if (
            row
            and reader.line_num > start + 1
            and _holds_rows(lines[start : reader.line_num], row, separator)
        ):
            # Two stray quotes, as for inches, make one valid value of all the rows between them.
            columns = zip(*(line.split(separator) for line in lines[start : reader.line_num]), strict=True)
            if any(all(cell.endswith("?") for cell in column) for column in columns):
                row = None
            elif doubts is not None:
                doubts.append(start + 1)
        # A stray quote must not swallow the rows after it.
        apart = ((index, _alone(lines[index], separator)) for index in range(start, reader.line_num))
        rows = apart if row is None else [(start, row)]
        for index, values in rows:
            if values is None:
                advice = 'put quotes around the whole value, and double each quote inside it ("")'
                yield Problem(f"line {index + 1}", f"a quote is not closed where its value ends: {advice}")
            elif any(value.strip() for value in values):
                yield Cells(f"line {index + 1}", values)


def _holds_rows(lines: list[str], row: list[str], separator: str) -> bool:
    """Whether each line of one row has the cells of a whole row. In prose, a space follows a comma."""
    cells = [line.split(separator) for line in lines]
    whole = all(
        len(each) == len(row) > 1 and all(cell.strip('"')[:1].strip() for cell in each) for each in cells
    )
    return whole and sum(line.count('"') for line in lines) == 2


def _alone(line: str, separator: str) -> list[str] | None:
    padding = rf'(?<=") +(?={re.escape(separator)}|$)'
    try:
        tight = re.sub(padding, "", line)
        return next(csv.reader([tight], delimiter=separator, strict=True, skipinitialspace=True), [])
    except csv.Error:
        # Many programs write TSV with no quoting, and people start a value with a "quoted" word.
        values = line.split(separator)
        return values if separator == "\t" or all(value.count('"') % 2 == 0 for value in values) else None
