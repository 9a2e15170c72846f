"""Cutting plain text or Markdown into blocks: labelled lines, headings, lists, code and paragraphs."""

import re
from dataclasses import dataclass
from typing import Literal

Kind = Literal["label", "heading", "rule", "code", "table", "item", "paragraph"]

_MARKER = r"(?:[-*+•]|\d{1,6}[.)])\s+"
_LABEL = re.compile(
    rf"\s*+(?:{_MARKER}|#{{1,6}} +|> *)?(?P<bold>\*\*|__)?"
    r"(?P<name>q|question|a|answer|keywords|category|rephrase)(?: ?\d{1,6})?"
    r"(?P<early>\*\*|__)? ?[:\uff1a](?P<late>\*\*|__)?(?P<text>.*)",
    re.IGNORECASE,
)
_ITEM = re.compile(rf"\s*+{_MARKER}(?:\[[ xX]\] +)?")
_RULE = re.compile(r"\s*+([-=*_#])(?: ?\1){2,}+\s*+")
_HEADING = re.compile(r"#++(?:\s|$)")
_FENCE = re.compile(r"\s*+(`{3,}+|~{3,}+)[^`]*+")
_FRONT_MATTER = re.compile(r"---\n(?![QA]:)[\w-]+:.*\n(?:(?:[\w-]+:|\s|- ).*\n){0,50}?---(?:\n|$)")
_NAMES = {"q": "question", "a": "answer"}


@dataclass(slots=True)
class Block:
    kind: Kind
    line: int
    lines: list[str]
    after_blank: bool
    label: str = ""

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


def has_question_labels(text: str) -> bool:
    labels = {block.label for block in blocks_of(text[:20_000])}
    return {"question", "answer"} <= labels


def without_marker(item: str) -> str:
    marker = _ITEM.match(item)
    return item[marker.end() :] if marker else item


def blocks_of(text: str) -> list[Block]:
    blocks: list[Block] = []
    front = _FRONT_MATTER.match(text)
    skipped, closer, blank = front[0].count("\n") if front else 0, "", True
    for number, line in enumerate(text.split("\n")[skipped:], skipped + 1):
        line, last = line.rstrip(), blocks[-1] if blocks and not blank else None
        if closer == "-->" or (not closer and line.lstrip().startswith("<!--")):
            closer = "" if "-->" in line else "-->"
            continue
        if closer:
            blocks[-1].lines.append(line)
            closer = "" if line.lstrip().startswith(closer) else closer
            continue
        if line:
            block = _block(line, number, blank)
            if fence := _FENCE.fullmatch(line):
                closer = fence[1]
            if last and block.kind == "rule" and last.kind == "paragraph" and _is_title(last):
                last.kind = "heading"  # it is underlined
            elif last and _continues(last, block):
                last.lines.append(line)
            else:
                blocks.append(block)
        blank = not line
    return blocks


def _block(line: str, number: int, blank: bool) -> Block:
    if found := _LABEL.fullmatch(line):
        text, name = found["text"].strip(), found["name"].lower()
        if found["bold"] and not (found["early"] or found["late"]):
            text = text.removesuffix(found["bold"])
        return Block("label", number, [text], blank, _NAMES.get(name, name))
    if _RULE.fullmatch(line):
        return Block("rule", number, [line], blank)
    if _HEADING.match(line):
        return Block("heading", number, [line.lstrip("#").rstrip("#").strip()], blank)
    if _FENCE.fullmatch(line):
        return Block("code", number, [line], blank)
    if line.lstrip().startswith("|"):
        return Block("table", number, [line], blank)
    return Block("item" if _ITEM.match(line) else "paragraph", number, [line], blank)


def _is_title(block: Block) -> bool:
    return len(block.lines) == 1 and not block.lines[0].endswith((".", "!"))


def _continues(last: Block, block: Block) -> bool:
    if last.kind == "item":
        return block.kind == "paragraph" and block.lines[0][0].isspace()
    return last.kind == block.kind and block.kind in ("paragraph", "table")
