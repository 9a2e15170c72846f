"""What every format is read into."""

import functools
import re
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

# How surely these field names are those of the records that the caller wants: 0 is not at all.
# It picks out a table's header, separator and sheet, and the list in a JSON wrapper.
Recognise = Callable[[Collection[str]], int]

_INVISIBLE = {0: None, 0xFEFF: None, 0xA0: " ", 0x202F: " "}


@dataclass(frozen=True)
class Layout:
    """What the user says of a file. The rest is found from its content."""

    format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    # Without a header, a table's columns are named "1", "2" and so on.
    header: bool = True


@dataclass(frozen=True, slots=True)
class Entry:
    """One record. Its keys are `field_name`s, and its numbers are text, as the user saw them."""

    where: str
    fields: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Problem:
    where: str
    message: str

    def __str__(self) -> str:
        return f"{self.where}: {self.message}"


@dataclass
class Records:
    format: str
    # In the file's order.
    items: list[Entry | Problem] = field(default_factory=list)
    # What was assumed or passed over.
    notes: list[str] = field(default_factory=list)
    # A table's. Other records each have names of their own.
    columns: list[str] | None = None


class CellError(str):
    """A spreadsheet's #N/A and the like, which is a problem only in a column that is used."""


def clean(text: str) -> str:
    return normalized(text).strip()


def normalized(text: str) -> str:
    """Undoes the differences that nobody can see."""
    if not text.isascii() or "\0" in text:
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return text.replace("\r\n", "\n")


@functools.lru_cache(4096)
def field_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", clean(name).casefold().strip("*: "))


def listed(names: Collection[str], most: int = 12) -> str:
    shown = [repr(name if len(name) <= 40 else f"{name[:40]}…") for name in list(names)[:most]]
    return ", ".join(shown) + (", …" if len(names) > most else "") or "nothing"
