"""Finding a file's format. Its content counts for more than its extension."""

import dataclasses
import re
from pathlib import Path

from afterturn.pipeline.readers.delimited import looks_like_table, read_delimited
from afterturn.pipeline.readers.documents.conversion import read_converted
from afterturn.pipeline.readers.documents.prose import read_prose
from afterturn.pipeline.readers.documents.syntax import has_question_labels
from afterturn.pipeline.readers.json_records import looks_like_json, read_json
from afterturn.pipeline.readers.records import Layout, Recognise, Records
from afterturn.pipeline.readers.source import Source, archive_format, decode, load, name_of
from afterturn.pipeline.readers.workbook import read_workbook
from afterturn.schemas.errors import InvalidInput

FORMATS = ("jsonl", "json", "csv", "tsv", "xlsx", "text", "qa", "html", "docx", "pdf")

_ALIASES = {"txt": "text", "md": "text", "markdown": "text", "ndjson": "jsonl", "htm": "html"}
_UNREAD = ("yaml", "yml", "toml", "xml")
_HTML = re.compile(
    r"\s*+(?:<\?xml[^>]*+>\s*+|(?><!--.*?-->)\s*+)*+<(?:!doctype html|html|head\b|body)", re.I | re.S
)
_XML = re.compile(r"\s*+<(?:\?xml|!doctype)", re.IGNORECASE)
# A table's header with its dividing line, or a code fence.
_MARKDOWN = re.compile(r"^(?:.*+\n[ |:]*+-[ :-]*+\|[ |:-]*+|```\w*+)$", re.MULTILINE)
_OPENING_FENCE = re.compile(r"\s*+```\w*+ *+$", re.MULTILINE)


def read_records(source: Source, recognise: Recognise = lambda _: 1, layout: Layout | None = None) -> Records:
    """`-` is standard input. By default a table's header is its first row."""
    layout = layout or Layout()
    if layout.format is not None:
        format = _ALIASES.get(layout.format.lower(), layout.format.lower())
        if format not in FORMATS:
            raise InvalidInput(f"there is no format {layout.format!r}; there are {', '.join(FORMATS)}")
        layout = dataclasses.replace(layout, format=format)
    try:
        return _read(load(source), Path(source).suffix[1:].lower(), layout, recognise)
    except InvalidInput as error:
        raise type(error)(f"{name_of(source)}: {error}") from None


def _read(data: bytes, extension: str, layout: Layout, recognise: Recognise) -> Records:
    notes: list[str] = []
    format = layout.format if data else None
    if data.startswith(b"PK\x03\x04") or format in ("xlsx", "docx"):
        format = archive_format(data)
    elif data.startswith(b"%PDF-"):
        format = "pdf"
    if format == "xlsx":
        return read_workbook(data, layout, recognise)
    if format in ("docx", "pdf"):
        records = read_converted(data, format, recognise)
    else:
        text = _unfenced(decode(data, layout.encoding, notes))
        if not text.strip():
            raise InvalidInput("it is empty")
        format = format or _format_of(text, _ALIASES.get(extension, extension), layout, recognise)
        if format in ("json", "jsonl"):
            records = read_json(text, recognise)
        elif format in ("csv", "tsv"):
            records = read_delimited(text, layout, recognise)
        elif format == "html":
            records = read_converted(text, format, recognise)
        else:
            records = read_prose(text, recognise, format)
    records.notes[:0] = notes
    return records


def _unfenced(text: str) -> str:
    """Without the code fence that it was copied in. Its lines keep their numbers."""
    opening = _OPENING_FENCE.match(text)
    if opening and text.rstrip().endswith("\n```") and text.count("\n```", opening.end()) == 1:
        return "\n" * opening[0].count("\n") + text[opening.end() :].rstrip().removesuffix("```")
    return text


def _format_of(text: str, extension: str, layout: Layout, recognise: Recognise) -> str:
    if looks_like_json(text):
        return "json"
    if _HTML.match(text) or (extension == "html" and "</" in text):
        return "html"
    if extension in _UNREAD or _XML.match(text):
        raise InvalidInput("YAML, TOML and XML are not read: convert it, or pass --format text")
    # The header of a real table comes before any Markdown that its cells hold.
    top = _MARKDOWN.split(text[:200_000], maxsplit=1)[0]
    if layout.separator or not layout.header or looks_like_table(top, recognise):
        return "csv"
    if extension in ("json", "jsonl") and "{" in text:
        return "json"
    if has_question_labels(text[:20_000]):
        return "text"
    return extension if extension in ("json", "jsonl", "csv", "tsv") else "text"
