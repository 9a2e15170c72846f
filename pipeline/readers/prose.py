"""Plain text and Markdown: statements, `Q:`/`A:` blocks, headings that ask, and tables."""

import re
from collections.abc import Iterator

from afterturn.pipeline.readers.blocks import Block, blocks_of, without_marker
from afterturn.pipeline.readers.records import Entry, Problem, Recognise, Records
from afterturn.pipeline.readers.tables import Cells, find_header, read_table

_ENDED = re.compile(r"[.!?。\uff01\uff1f:][\"'”\u2019)*_]{0,3}$")
_SAME_LINE_ANSWER = re.compile(r"(?<=[?\t]) *+(?:A|Answer): ")
_ASKS = re.compile(r"\?(?!\w)|\uff1f")
_DIVIDER = re.compile(r"[\s|:-]+")
# A shorter line was not broken for want of room.
_WRAPPED_FROM = 50
_TITLE_WORDS = 6


def read_prose(text: str, recognise: Recognise, long_answers: bool) -> Records:
    """With `long_answers`, an answer goes on past blank lines, to the next label, heading or rule."""
    reader = _Reader(recognise, long_answers)
    blocks = blocks_of(text)
    if blocks and _is_title(blocks[0]) and any(block.label == "question" for block in blocks[1:4]):
        reader.records.notes.append(f"Line {blocks.pop(0).line} was passed over as a title.")
    for block in blocks:
        reader.take(block)
    return reader.finish()


class _Reader:
    def __init__(self, recognise: Recognise, long_answers: bool) -> None:
        self.records = Records("qa" if long_answers else "text")
        self._recognise = recognise
        self._long_answers = long_answers
        # The question that is being read: its line, its parts, and the part that more text would join.
        self._line = 0
        self._parts: dict[str, list[str]] = {}
        self._open = ""
        self._under_heading = False
        self._category: dict[str, str] = {}
        self._doubts: dict[str, list[int]] = {}

    def take(self, block: Block) -> None:
        if block.kind == "label":
            self._label(block)
        elif block.kind in ("heading", "rule"):
            self._close()
            if _ASKS.search(block.text):
                self._line, self._open, self._under_heading = block.line, "answer", True
                self._parts = {"question": [block.text], "answer": []}
        elif self._joins(block):
            self._parts[self._open].append("\n" * block.after_blank + block.text)
        else:
            if self._open == "answer":
                self._doubt("was not joined to the answer above it. Indent it, or pass --format qa", block)
            self._close()
            self.records.items += self._alone(block)

    def finish(self) -> Records:
        self._close()
        for doubt, (first, *others) in self._doubts.items():
            self.records.notes.append(f"Line {first}{f' (and {len(others)} more)' * bool(others)} {doubt}.")
        return self.records

    def _label(self, block: Block) -> None:
        name, text = block.label, block.text
        if name == "category":
            self._category, self._open = {name: text}, ""
        elif name == "question":
            self._close()
            question, *answer = _SAME_LINE_ANSWER.split(text, maxsplit=1)
            self._line, self._open = block.line, "answer" if answer else name
            self._parts = {name: [question], "category": [*self._category.values()], "answer": answer}
        elif not self._parts or (name == "answer" and self._parts["answer"]):
            self._close()
            self.records.items.append(Problem(f"line {block.line}", f"the {name} has no Q: line of its own"))
        else:
            self._parts.setdefault(name, []).append(text)
            self._open = name if name == "answer" else ""

    def _joins(self, block: Block) -> bool:
        if self._open != "answer":
            return bool(self._open)
        so_far = self._parts["answer"]
        unfinished = not so_far or not so_far[-1] or so_far[-1].endswith(":")
        plain = block.kind == "paragraph" and not block.text[0].isspace()
        return self._long_answers or self._under_heading or unfinished or not (block.after_blank and plain)

    def _close(self) -> None:
        if self._parts:
            fields = {name: "\n".join(parts) for name, parts in self._parts.items() if parts}
            rephrase = {"rephrase": self._parts["rephrase"]} if "rephrase" in fields else {}
            self.records.items.append(Entry(f"line {self._line}", {"answer": "", **fields, **rephrase}))
        self._parts, self._open, self._under_heading = {}, "", False

    def _alone(self, block: Block) -> Iterator[Entry | Problem]:
        if block.kind == "code":
            self._doubt("starts code that is in no answer, and was passed over", block)
        elif block.kind == "table":
            yield from _table(block, self._recognise)
        else:
            for line, text in _statements(block):
                if text.endswith("?"):
                    yield Problem(f"line {line}", "a question needs an answer: write them after Q: and A:")
                elif text.rstrip("*").endswith(":"):
                    self._doubt("only introduces what follows, and was passed over", block, line)
                elif text:
                    yield Entry(f"line {line}", {"statement": text})

    def _doubt(self, what: str, block: Block, line: int | None = None) -> None:
        self._doubts.setdefault(what, []).append(line or block.line)


def _is_title(block: Block) -> bool:
    short = len(block.lines) == 1 and len(block.text.split()) <= _TITLE_WORDS
    return block.kind == "paragraph" and short and not _ENDED.search(block.text)


def _statements(block: Block) -> list[tuple[int, str]]:
    """One a line, except where a sentence was wrapped."""
    lines = [line.strip().removeprefix("> ") for line in block.lines]
    if block.kind == "item":
        return [(block.line, without_marker(" ".join(lines)))]
    # Notes with no full stops at all are one fact a line, however long.
    punctuated = bool(_ENDED.search(lines[-1]))
    groups: list[tuple[int, list[str]]] = []
    for index, line in enumerate(lines):
        above = lines[index - 1]
        wrapped = len(above) >= _WRAPPED_FROM or (
            line[:1].islower() and index and groups[-1][1][0][:1].isupper()
        )
        if index and punctuated and wrapped and not _ENDED.search(above):
            groups[-1][1].append(line)
        else:
            groups.append((block.line + index, [line]))
    return [(number, " ".join(group)) for number, group in groups]


def _table(block: Block, recognise: Recognise) -> list[Entry | Problem]:
    grid = [
        Cells(f"line {number}", [cell.replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:]])
        for number, line in enumerate(block.lines, block.line)
        if not _DIVIDER.fullmatch(line)
    ]
    if not find_header(grid, recognise)[0]:
        return [Problem(f"line {block.line}", "name this table's columns with --question and --answer")]
    return read_table("text", grid, recognise, header=True, separator="|").items
