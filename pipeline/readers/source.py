"""From a path to bytes, and from bytes to text."""

import importlib
import io
import os
import sys
import zipfile
from pathlib import Path
from typing import Any

import chardet

from afterturn.schemas.errors import InvalidInput, TooLarge

Source = str | os.PathLike[str]

MAX_MEGABYTES = 256
MAX_UNPACKED_MEGABYTES = 512

_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an old or locked Office file: save it as xlsx or docx, with no password",
    b"{\\rtf": "rich text: save it as plain text",
    b"\x1f\x8b": "compressed: unpack it first",
    b"PAR1\x15": "Parquet: convert it to JSONL or CSV",
}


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
    # Among the code pages of DOS and mainframes as well, a short Windows file is often guessed wrongly.
    era = chardet.EncodingEra.MODERN_WEB
    guess = (
        encoding
        or chardet.detect(data, encoding_era=era, max_bytes=len(data) or 1, compat_names=False)["encoding"]
    )
    try:
        text = data.decode(guess or "utf-8")
    except LookupError:
        raise InvalidInput(f"there is no text encoding {encoding!r}: try utf-8, utf-16 or cp1252") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        what = f"line {line} is not {guess}" if guess else "it is binary, or its encoding is unusual"
        raise InvalidInput(f"{what}: name its encoding with --encoding") from None
    if not encoding and guess not in (None, "ascii", "utf-8", "utf-8-sig"):
        notes.append(f"It is not UTF-8, and was read as {guess}. --encoding names another.")
    # Files that were joined have a BOM each.
    text = text.replace("\ufeff", "").replace("\0", "")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def archive_format(data: bytes) -> str:
    """`xlsx` or `docx`, which are both zip archives."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise InvalidInput(f"it is no xlsx workbook or Word document, or a damaged one ({error})") from None
    # zipfile gives no more of a member than its declared size.
    if sum(member.file_size for member in members) > MAX_UNPACKED_MEGABYTES * 2**20:
        raise TooLarge(f"it unpacks to over the limit of {MAX_UNPACKED_MEGABYTES} MB: split it")
    for folder, format in (("xl/", "xlsx"), ("word/", "docx")):
        if any(member.filename.startswith(folder) for member in members):
            return format
    raise InvalidInput("it is an archive, but no xlsx workbook or Word document: save it as one, or as text")


def optional(module: str, what: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InvalidInput(f"it is {what}, which needs `pip install 'afterturn[documents]'`") from None
