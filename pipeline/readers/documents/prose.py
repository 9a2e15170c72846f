"""A document's sections: `Q:`/`A:` pairs, headings that ask, and running text under its headings."""

import dataclasses
import re
from collections import Counter

from afterturn.pipeline.readers.documents.blocks import MINOR, Block, asks, written
from afterturn.pipeline.readers.documents.headings import TITLE_WORDS, is_title, with_plain_headings
from afterturn.pipeline.readers.documents.markdown import blocks_of
from afterturn.pipeline.readers.documents.outline import Outline
from afterturn.pipeline.readers.records import Entry, Problem, Recognise, Records

_SAME_LINE_ANSWER = re.compile(r"(?<=[?\t]) *+(?:A|Answer): ")


def read_prose(text: str, recognise: Recognise, format: str) -> Records:
    """In the format `qa`, an answer goes on past blank lines, to the next label, heading or rule."""
    converted = format not in ("text", "qa")
    blocks, records = blocks_of(text, converted), Records(format)
    if blocks and is_title(blocks[0]) and any(block.marker == "question" for block in blocks[1:4]):
        records.notes.append(f"Line {blocks.pop(0).line} was passed over as a title.")
    blocks = with_plain_headings(blocks)
    titles = [block.text for block in blocks if block.kind == "heading" and block.level == 1]
    outline = Outline(recognise, titles[0] if len(titles) == 1 else None)
    reader = _Reader(outline, long_answers=format == "qa")
    for block in blocks:
        reader.take(block)
    records.items = _told_apart(reader.finish())
    for doubt, (first, *others) in outline.doubts.items():
        records.notes.append(f"Line {first}{f' (and {len(others)} more)' * bool(others)} {doubt}.")
    return records


class _Reader:
    def __init__(self, outline: Outline, long_answers: bool) -> None:
        self._outline = outline
        self._long_answers = long_answers
        self._items: list[Entry | Problem] = []
        self._headings: list[Block] = []
        self._text: list[Block] = []
        # The question that is being read: its line, its parts, and the part that more text would join.
        self._line = 0
        self._parts: dict[str, list[str]] = {}
        self._open = ""
        self._asking: Block | None = None
        self._category: list[str] = []

    def take(self, block: Block) -> None:
        if block.kind == "label":
            self._label(block)
        elif block.kind == "rule":
            self._close()
            self._headings = [each for each in self._headings if each.level < MINOR - 1]
        elif block.kind == "heading" and not self._is_in_answer(block):
            self._heading(block)
        elif self._joins(block):
            if text := written([block]) if self._asking else block.source:
                self._parts[self._open].append("\n" * block.after_blank + text)
        else:
            if self._open == "answer":
                advice = "was not joined to the answer above it. Indent it, or pass --format qa"
                self._outline.doubt(advice, block.line)
            if self._parts:
                self._close()
            self._text.append(block)

    def finish(self) -> list[Entry | Problem]:
        self._close()
        return self._items

    def _heading(self, block: Block) -> None:
        if self._asking and not self._parts["answer"] and block.level > self._asking.level:
            self._parts = {}  # its subsections answer it
        self._close()
        self._headings = [each for each in self._headings if each.level < block.level]
        if asks(block.text):
            self._line, self._open, self._asking = block.line, "answer", block
            section = ", ".join(each.text for each in self._headings)
            self._parts = {"question": [block.text], "answer": [], "section": [section]}
        if not (block.text.endswith(".") and len(block.text.split()) > TITLE_WORDS):  # else a comment
            self._headings.append(block)

    def _is_in_answer(self, heading: Block) -> bool:
        is_minor = heading.level == MINOR and not asks(heading.text)
        if self._asking:
            return is_minor and self._asking.level < MINOR
        return is_minor and self._joins(dataclasses.replace(heading, kind="paragraph"))

    def _label(self, block: Block) -> None:
        name, text = block.marker, block.text
        if name == "category":
            self._category, self._open = [text], ""
        elif name == "question":
            self._close()
            question, *answer = _SAME_LINE_ANSWER.split(text, maxsplit=1)
            self._line, self._open = block.line, "answer" if answer else name
            self._parts = {name: [question], "category": self._category, "answer": answer}
        elif not self._parts or (name == "answer" and self._parts["answer"]):
            self._close()
            self._items.append(Problem(f"line {block.line}", f"the {name} has no Q: line of its own"))
        else:
            self._parts.setdefault(name, []).append(text)
            self._open = name if name == "answer" else ""

    def _joins(self, block: Block) -> bool:
        if self._open != "answer":
            return bool(self._open)
        so_far = self._parts["answer"]
        unfinished = not so_far or not so_far[-1] or so_far[-1].endswith(":")
        plain = block.kind == "paragraph" and not block.source[:1].isspace()
        return self._long_answers or bool(self._asking) or unfinished or not (block.after_blank and plain)

    def _close(self) -> None:
        if self._text:
            self._items += self._outline.read(self._text, tuple(each.text for each in self._headings))
        if self._parts:
            fields = {name: "\n".join(parts) for name, parts in self._parts.items() if parts}
            rephrase = {"rephrase": self._parts["rephrase"]} if "rephrase" in fields else {}
            self._items.append(Entry(f"line {self._line}", {"answer": "", **fields, **rephrase}))
        self._text, self._parts, self._open, self._asking = [], {}, "", None


def _told_apart(items: list[Entry | Problem]) -> list[Entry | Problem]:
    """A question that several sections ask takes its section's name, or the last answer would replace all."""
    asked = [item.fields for item in items if isinstance(item, Entry) and "section" in item.fields]
    sections = Counter(question for question, _ in {(each["question"], each["section"]) for each in asked})
    for fields in asked:
        if (section := fields.pop("section")) and sections[fields["question"]] > 1:
            fields["question"] = f"{section}: {fields['question']}"
    return items
