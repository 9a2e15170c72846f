"""What a document is parsed into."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from afterturn.pipeline.readers.tables import Cells

Kind = Literal["label", "heading", "rule", "code", "table", "list", "item", "paragraph"]

# The level of a line that is a heading only by its looks: all bold, or in capitals.
MINOR = 7

_ENDED = re.compile(r"[.!?。\uff01\uff1f:\uff1a][\"'”\u2019)*_]{0,3}$")
_ASKS = re.compile(r"\?(?!\w)|\uff1f")


@dataclass(slots=True)
class Block:
    kind: Kind
    line: int
    # As a reader sees it, and as it was typed.
    text: str = ""
    source: str = ""
    after_blank: bool = True
    # A label's name, or an item's bullet or number.
    marker: str = ""
    level: int = 0
    children: list["Block"] = field(default_factory=list)
    # A table's rows, the header first: as a reader sees them, and as they were typed.
    rows: list[Cells] = field(default_factory=list)
    source_rows: list[Cells] = field(default_factory=list)


def written(blocks: Sequence[Block]) -> str:
    """As one text, with its lists, tables and code."""
    return "".join(
        ("\n\n" if block.after_blank and block.kind != "item" else "\n") + text
        for block in blocks
        if (text := _written(block))
    ).strip("\n")


def _written(block: Block) -> str:
    if block.kind == "table":
        return "\n".join(" | ".join(row.values) for row in block.rows)
    if block.kind == "item":
        indent = " " * (len(block.marker) + 1)
        text = textwrap.indent(written(block.children), indent).lstrip()
        return text and f"{block.marker} {text}"
    return written(block.children) if block.kind == "list" else block.text.strip("\n")


def is_ended(text: str) -> bool:
    return bool(_ENDED.search(text[-4:]))


def asks(text: str) -> bool:
    return bool(_ASKS.search(text))


def is_question(text: str) -> bool:
    return text.endswith(("?", "\uff1f"))


def introduces(text: str) -> bool:
    return text.endswith((":", "\uff1a"))
