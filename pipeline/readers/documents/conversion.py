"""HTML, Word and PDF are read as the Markdown that they convert to."""

import dataclasses
import re
import textwrap

from afterturn.pipeline.readers.documents.prose import read_prose
from afterturn.pipeline.readers.records import Problem, Recognise, Records

_LINE = re.compile(r"^[Ll]ine (\d+)")


def read_converted(content: str | bytes, format: str, recognise: Recognise) -> Records:
    from afterturn.pipeline.readers.documents import html, pdf, word  # slow to import

    notes: list[str] = []
    if isinstance(content, str):
        text = html.markdown_of_html(content)
    else:
        text = pdf.markdown_of_pdf(content, notes) if format == "pdf" else word.markdown_of_word(content)
    records, lines = read_prose(text, recognise, format), text.split("\n")

    def quoted(found: re.Match[str]) -> str:
        """Nobody can look up a line of the Markdown, but they can search for its words."""
        return repr(textwrap.shorten(lines[int(found[1]) - 1].replace("\\", "").strip("#*|- "), 50))

    records.notes = notes + [_LINE.sub(quoted, note) for note in records.notes]
    records.items = [
        dataclasses.replace(
            item,
            where=f"at {_LINE.sub(quoted, item.where)}" if isinstance(item, Problem) else f"part {number}",
        )
        for number, item in enumerate(records.items, 1)
    ]
    return records
