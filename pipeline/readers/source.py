"""From a path to bytes, and from bytes to text."""

import codecs
import os
import re
import sys
from pathlib import Path

from afterturn.schemas.errors import InvalidInput, TooLarge

Source = str | os.PathLike[str]

MAX_MEGABYTES = 256

_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's, with which it starts
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file: save it as xlsx or CSV, with no password",
    b"%PDF-": "a PDF: save its text as a text file",
    b"{\\rtf": "rich text: save it as plain text",
    b"\x1f\x8b": "compressed: unpack it first",
    b"PAR1\x15": "Parquet: convert it to JSONL or CSV",
}
_BINARY = re.compile("[\x00-\x08\x0e-\x1a]")
_BROKEN_OR_WIDE = re.compile("[^\x00-\x7f\udc80-\udcff]")
# Western text has no words made of accents alone, nor these signs inside a word. Other code pages do.
_NOT_WESTERN = re.compile(
    rb"[\xc0-\xff]{4}|[\x80-\x9f\xa1-\xff]{6}|[a-z][\x83\x86-\x8c\x8e\x98\x9f]|[a-z][\xb3\xb9][a-z]"
)
_SAMPLE = 8192


def name_of(source: Source) -> str:
    name = os.fsencode(source).decode(errors="replace")
    return "standard input" if source == "-" else name


def load(source: Source) -> bytes:
    limit = MAX_MEGABYTES * 2**20
    too_large = TooLarge(f"it is over the limit of {MAX_MEGABYTES} MB: split it")
    try:
        if source == "-":
            data = sys.stdin.buffer.read(limit + 1)
        else:
            with Path(source).expanduser().open("rb") as file:
                if os.fstat(file.fileno()).st_size > limit:
                    raise too_large
                data = file.read(limit + 1)  # a pipe has no size
    except FileNotFoundError:
        raise InvalidInput("there is no such file") from None
    except IsADirectoryError:
        raise InvalidInput("it is a folder: name a file") from None
    except OSError as error:
        raise InvalidInput(f"it cannot be read: {error.strerror}") from None
    if len(data) > limit:
        raise too_large
    for start, what in _FOREIGN.items():
        if data.startswith(start):
            raise InvalidInput(f"it is {what}")
    return data


def decode(data: bytes, encoding: str | None, notes: list[str]) -> str:
    """With no BOM or NUL, and with every line end as a newline."""
    chosen = encoding or _evident_encoding(data)
    try:
        text = data.decode(chosen or "utf-8")
    except LookupError:
        raise InvalidInput(f"there is no text encoding {encoding!r}: try utf-8, utf-16 or cp1252") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        if chosen:
            raise InvalidInput(f"line {line} is not {chosen}: name its encoding with --encoding") from None
        _refuse_binary(data[:_SAMPLE].decode("latin-1"))
        text = _western(data, line)
        notes.append("It is not UTF-8, and was read as Windows-1252. --encoding names another.")
    _refuse_binary(text[:_SAMPLE])
    # Files that were joined have a BOM each.
    text = text.replace("\ufeff", "").replace("\0", "")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _evident_encoding(data: bytes) -> str | None:
    for bom, encoding in _BOMS.items():
        if data.startswith(bom):
            return encoding
    sample = data[:_SAMPLE]
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if max(even, odd) > max(len(sample) / 16, 10 * min(even, odd), 2):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _refuse_binary(sample: str) -> None:
    # Fixed-width exports pad text with NULs, so a run of them counts once.
    sample = re.sub("\0+", "\0", sample)
    if len(_BINARY.findall(sample)) > len(sample) / 20:
        raise InvalidInput("it is binary, not text: save it as JSONL, JSON, CSV, TSV, xlsx or plain text")


def _western(data: bytes, line: int) -> str:
    # Bytes of Windows-1252 hardly ever spell a character of UTF-8.
    if not _NOT_WESTERN.search(data):
        if _BROKEN_OR_WIDE.search(data.decode(errors="surrogateescape")):
            raise InvalidInput(
                f"line {line} is not UTF-8, but other text in the file is: "
                "save it in one encoding, or name one with --encoding"
            )
        try:
            return data.decode("cp1252")
        except UnicodeDecodeError:
            pass
    raise InvalidInput(
        f"line {line} is not UTF-8, and the text does not look like Windows-1252: "
        "name its encoding with --encoding, such as cp1251, shift_jis, gbk or mac_roman"
    )
