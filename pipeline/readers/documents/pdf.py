"""A text PDF as Markdown. It has no structure of its own, so type sizes and gaps stand for that."""

import io
import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from afterturn.pipeline.readers.documents.blocks import is_ended
from afterturn.pipeline.readers.source import optional
from afterturn.schemas.errors import InvalidInput

# Word's bullets are in a private range, and a glyph that a font does not name is given by its number.
_ITEM = re.compile(r"(?:[•◦▪‣●○\u2013*\ue000-\uf8ff-]|\(cid:\d+\)|(?P<number>\d{1,3}[.)]))\s+")
_FIXED_WIDTH = re.compile("courier|mono|consol|cmtt", re.IGNORECASE)
_SPECIAL = re.compile(r"[\\`*_~\[\]<>&#|]")
# Of the page's height, at its top and bottom.
_MARGIN = 0.08


@dataclass(frozen=True)
class _Line:
    text: str
    left: float
    right: float
    top: float
    size: int = 0
    bold: bool = False
    code: bool = False
    table: bool = False
    in_margin: bool = False


def markdown_of_pdf(data: bytes, notes: list[str]) -> str:
    pdfplumber = optional("pdfplumber", "a PDF")
    logging.getLogger("pdfminer").setLevel(logging.ERROR)  # it warns of every odd font and colour
    try:
        with pdfplumber.open(io.BytesIO(data)) as file:
            pages = [_lines(page) for page in file.pages]
    except Exception as error:  # the parser has errors of many kinds
        raise InvalidInput(f"it is a damaged or password-protected PDF ({error!r})") from None
    blank = [str(number) for number, page in enumerate(pages, 1) if not page]
    if len(blank) == len(pages):
        raise InvalidInput("the PDF has no text, as with a scan: run OCR on it first")
    if blank:
        notes.append(f"No text was found on page {', '.join(blank)}. A scan needs OCR first.")
    return "".join(_markdown(_without_running_heads(pages)))


def _lines(page: Any) -> list[_Line]:
    tables = [table for table in page.find_tables() if len(table.rows) > 1 and len(table.columns) > 1]
    lines, waiting = [], list(tables)
    # In the order in which they were drawn, which keeps columns apart.
    for line in page.extract_text_lines(use_text_flow=True, x_tolerance_ratio=0.15):
        place = (line["x0"], line["x1"], line["top"])
        if table := next((each for each in tables if _holds(each.bbox, line)), None):
            if table in waiting:
                waiting.remove(table)
                lines.append(_Line(_table(table.extract(x_tolerance_ratio=0.15)), *place, table=True))
            continue
        fonts = {char["fontname"] for char in line["chars"]}
        size = Counter(round(char["size"]) for char in line["chars"]).most_common(1)[0][0]
        bold, code = all("bold" in font.lower() for font in fonts), all(map(_FIXED_WIDTH.search, fonts))
        in_margin = not _MARGIN < line["top"] / page.height < 1 - _MARGIN
        lines.append(_Line(line["text"], *place, size, bold, code, in_margin=in_margin))
    page.close()
    return lines


def _holds(box: tuple[float, ...], line: dict[str, Any]) -> bool:
    return box[0] - 1 <= line["x0"] < box[2] and box[1] <= (line["top"] + line["bottom"]) / 2 <= box[3]


def _table(rows: list[list[str | None]]) -> str:
    lines = [" | ".join(_escaped(" ".join((cell or "").split())) for cell in row) for row in rows]
    return "\n".join(f"| {line} |" for line in [lines[0], " | ".join(["---"] * len(rows[0])), *lines[1:]])


def _without_running_heads(pages: list[list[_Line]]) -> list[_Line]:
    def shape(line: _Line) -> tuple[str, int]:
        return re.sub(r"\d+", "0", line.text), line.size

    seen = Counter(each for page in pages for each in {shape(line) for line in page if line.in_margin})
    return [
        line
        for page in pages
        for line in page
        if not (line.in_margin and (line.text.isdigit() or seen[shape(line)] > max(len(pages) / 2, 1)))
    ]


def _markdown(lines: list[_Line]) -> Iterator[str]:
    sizes, typed = Counter[int](), all(line.code or line.table for line in lines)
    for line in lines:
        sizes[line.size] += 0 if line.table else len(line.text)
    body = max(sizes, key=sizes.__getitem__, default=0)
    headings = sorted((size for size in sizes if size > 1.1 * body), reverse=True)
    indents: list[float] = []
    for first, *rest in _paragraphs(lines, typed):
        text = first.text
        for line in rest:  # a hyphen at a line's end may be the word's own, so it stays
            text += "\n" * (first.code and not typed) or " " * (not text.endswith("-"))
            text += line.text
        item = None if first.table or first.size in headings else _ITEM.match(text)
        indents = [*(left for left in indents if left < first.left - 3), first.left] if item else []
        if first.table:
            yield f"\n{text}\n\n"
        elif item:
            yield f"{'    ' * (len(indents) - 1)}{item['number'] or '-'} {_escaped(text[item.end() :])}\n"
        elif first.code and not typed:
            yield f"\n````\n{text}\n````\n\n" if "```" in text else f"\n```\n{text}\n```\n\n"
        elif first.size in headings:
            yield f"\n{'#' * min(headings.index(first.size) + 1, 6)} {_escaped(text)}\n\n"
        else:
            yield f"\n**{_escaped(text)}**\n\n" if first.bold else f"\n{_escaped(text)}\n\n"


def _paragraphs(lines: list[_Line], typed: bool) -> list[list[_Line]]:
    paragraphs: list[list[_Line]] = []
    for index, line in enumerate(lines):
        near = [each.right for each in lines[max(index - 20, 0) : index + 20] if each.left < line.right]
        if paragraphs and _continues(paragraphs[-1][-1], line, max(near), typed):
            paragraphs[-1].append(line)
        else:
            paragraphs.append([line])
    return paragraphs


def _continues(above: _Line, line: _Line, edge: float, typed: bool) -> bool:
    if line.table or (above.size, above.bold, above.code) != (line.size, line.bold, line.code):
        return False
    drop = line.top - above.top
    if line.code and not typed:
        return drop < 3 * line.size
    if _ITEM.match(line.text) or drop > 1.7 * line.size:
        return False
    if drop < 0:  # at the top of a column or page
        return not is_ended(above.text)
    # It was wrapped if its first word had no room above.
    word = (line.right - line.left) * (len(line.text.split()[0]) + 2) / len(line.text)
    return above.right + word > edge - line.size or (line.text[0].islower() and not is_ended(above.text))


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)
