"""A text PDF as Markdown. It has no structure of its own, so type sizes and gaps stand for that."""

import io
import logging
import re
from collections import Counter
from collections.abc import Iterator

from afterturn.pipeline.readers.documents.blocks import is_ended
from afterturn.pipeline.readers.documents.pdf_lines import ITEM, Line, escaped, lines_of
from afterturn.pipeline.readers.source import optional
from afterturn.schemas.errors import InvalidInput


def markdown_of_pdf(data: bytes, notes: list[str]) -> str:
    pdfplumber = optional("pdfplumber", "a PDF")
    logging.getLogger("pdfminer").setLevel(logging.ERROR)  # it warns of every odd font and colour
    try:
        with pdfplumber.open(io.BytesIO(data)) as file:
            pages = [lines_of(page) for page in file.pages]
    except Exception as error:  # the parser has errors of many kinds
        raise InvalidInput(f"it is a damaged or password-protected PDF ({error!r})") from None
    blank = [str(number) for number, page in enumerate(pages, 1) if not page]
    if len(blank) == len(pages):
        raise InvalidInput("the PDF has no text, as with a scan: run OCR on it first")
    if blank:
        notes.append(f"No text was found on page {', '.join(blank)}. A scan needs OCR first.")
    return "".join(_markdown(_without_running_heads(pages)))


def _without_running_heads(pages: list[list[Line]]) -> list[Line]:
    def shape(line: Line) -> tuple[str, int]:
        return re.sub(r"\d+", "0", line.text), line.size

    seen = Counter(each for page in pages for each in {shape(line) for line in page if line.in_margin})
    return [
        line
        for page in pages
        for line in page
        if not (line.in_margin and (line.text.isdigit() or seen[shape(line)] > max(len(pages) / 2, 1)))
    ]


def _markdown(lines: list[Line]) -> Iterator[str]:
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
        item = None if first.table or first.size in headings else ITEM.match(text)
        indents = [*(left for left in indents if left < first.left - 3), first.left] if item else []
        if first.table:
            yield f"\n{text}\n\n"
        elif item:
            yield f"{'    ' * (len(indents) - 1)}{item['number'] or '-'} {escaped(text[item.end() :])}\n"
        elif first.code and not typed:
            yield f"\n````\n{text}\n````\n\n" if "```" in text else f"\n```\n{text}\n```\n\n"
        elif first.size in headings:
            yield f"\n{'#' * min(headings.index(first.size) + 1, 6)} {escaped(text)}\n\n"
        else:
            yield f"\n**{escaped(text)}**\n\n" if first.bold else f"\n{escaped(text)}\n\n"


def _paragraphs(lines: list[Line], typed: bool) -> list[list[Line]]:
    paragraphs: list[list[Line]] = []
    for index, line in enumerate(lines):
        near = [each.right for each in lines[max(index - 20, 0) : index + 20] if each.left <= line.right]
        if paragraphs and _continues(paragraphs[-1][-1], line, max(near), typed):
            paragraphs[-1].append(line)
        else:
            paragraphs.append([line])
    return paragraphs


def _continues(above: Line, line: Line, edge: float, typed: bool) -> bool:
    if line.table or above.table or (above.size, above.bold, above.code) != (line.size, line.bold, line.code):
        return False
    drop = line.top - above.top
    if line.code and not typed:
        return drop < 3 * line.size
    if ITEM.match(line.text) or drop > 1.7 * line.size:
        return False
    if drop < 0:  # at the top of a column or page
        return not is_ended(above.text)
    # It was wrapped if its first word had no room above.
    word = (line.right - line.left) * (len(line.text.split()[0]) + 2) / len(line.text)
    return above.right + word > edge - line.size or (line.text[0].islower() and not is_ended(above.text))
