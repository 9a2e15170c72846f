"""A PDF page's lines, with their type and place. A table counts as one line, in Markdown."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

# Word's bullets are in a private range, and a glyph that a font does not name is given by its number.
ITEM = re.compile(r"(?:[•◦▪‣●○\u2013*\ue000-\uf8ff-]|\(cid:\d+\)|(?P<number>\d{1,3}[.)]))\s+")

_FIXED_WIDTH = re.compile("courier|mono|consol|cmtt", re.IGNORECASE)
_SPECIAL = re.compile(r"[\\`*_~\[\]<>&#|]")
# Of the page's height, at its top and bottom.
_MARGIN = 0.08
# Of the type size: the least gap between words, and between columns.
_WORD_GAP, _COLUMN_GAP = 0.15, 0.9


@dataclass(frozen=True)
class Line:
    text: str
    left: float
    right: float
    top: float
    size: int = 0
    bold: bool = False
    code: bool = False
    table: bool = False
    in_margin: bool = False
    # The runs of text that wide gaps divide, each with its left and right edge.
    cells: Sequence[tuple[str, float, float]] = ()


def lines_of(page: Any) -> list[Line]:
    tables = [table for table in page.find_tables() if len(table.rows) > 1 and len(table.columns) > 1]
    lines, waiting = [], list(tables)
    # In the order in which they were drawn, which keeps columns apart.
    for line in page.extract_text_lines(use_text_flow=True, x_tolerance_ratio=_WORD_GAP):
        table = next((each for each in tables if _holds(each.bbox, line)), None)
        if table is None:
            lines.append(_line(line, page.height))
        elif table in waiting:
            waiting.remove(table)
            lines.append(_table(table.extract(x_tolerance_ratio=_WORD_GAP)))
    page.close()
    return _with_unruled_tables(lines)


def escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)


def _line(line: dict[str, Any], height: float) -> Line:
    letters = [char for char in line["chars"] if char["text"].isalpha()] or line["chars"]
    fonts = {char["fontname"] for char in letters}
    size = Counter(round(char["size"]) for char in letters).most_common(1)[0][0]
    bold, code = all("bold" in font.lower() for font in fonts), all(map(_FIXED_WIDTH.search, fonts))
    text, cells = line["text"], [] if code else _cells(line["chars"], size)
    if len(cells) == 2 and cells[0][0].isdecimal():  # a step's number, with no full stop
        text = text.replace(" ", ". ", 1)
    in_margin = not _MARGIN < line["top"] / height < 1 - _MARGIN
    place = (line["x0"], line["x1"], line["top"])
    return Line(text, *place, size, bold, code, in_margin=in_margin, cells=() if ITEM.match(text) else cells)


def _cells(chars: list[dict[str, Any]], size: int) -> list[tuple[str, float, float]]:
    cells: list[tuple[str, float, float]] = []
    for char, _ in itertools.groupby(chars):  # a ligature is listed once for each of its letters
        if cells and (gap := char["x0"] - cells[-1][2]) < _COLUMN_GAP * size:
            text, left, _right = cells.pop()
            cells.append((text + " " * (gap > _WORD_GAP * size) + char["text"], left, char["x1"]))
        else:
            cells.append((char["text"], char["x0"], char["x1"]))
    return cells


def _with_unruled_tables(lines: list[Line]) -> list[Line]:
    runs: list[list[Line]] = []
    for line in lines:
        if runs and _aligned(runs[-1][-1], line):
            runs[-1].append(line)
        else:
            runs.append([line])
    return [
        _table([[text for text, *_ in line.cells] for line in run]) if len(run) > 1 else run[0]
        for run in runs
    ]


def _aligned(above: Line, line: Line) -> bool:
    """Its cells start, end or are centred where those above do."""
    return len(above.cells) == len(line.cells) > 1 and all(
        min(abs(left - its_left), abs(right - its_right), abs(left + right - its_left - its_right)) < 2
        for (_, left, right), (_, its_left, its_right) in zip(above.cells, line.cells, strict=True)
    )


def _holds(box: tuple[float, ...], line: dict[str, Any]) -> bool:
    return box[0] - 1 <= line["x0"] < box[2] and box[1] <= (line["top"] + line["bottom"]) / 2 <= box[3]


def _table(rows: Sequence[Sequence[str | None]]) -> Line:
    lines = [" | ".join(escaped(" ".join((cell or "").split())) for cell in row) for row in rows]
    lines.insert(1, " | ".join(["---"] * len(rows[0])))
    return Line("\n".join(f"| {line} |" for line in lines), 0, 0, 0, table=True)
