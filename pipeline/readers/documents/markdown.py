"""From the Markdown parser's tokens to blocks."""

import re
import textwrap
from collections.abc import Iterator
from typing import Any

from markdown_it.rules_block.table import escapedSplit
from markdown_it.token import Token

from afterturn.pipeline.readers.documents.blocks import MINOR, Block, written
from afterturn.pipeline.readers.documents.inline import plain
from afterturn.pipeline.readers.documents.syntax import LABEL, MAX_NESTING, parser_for
from afterturn.pipeline.readers.records import normalized
from afterturn.pipeline.readers.tables import Cells
from afterturn.schemas.errors import TooLarge

_DIVIDER = re.compile(r"[\s|:]*+-[\s|:-]*+")
_FRONT_MATTER = re.compile(r"---\n(?![QA]:)[\w-]+:.*\n(?:(?:[\w-]+:|\s|- ).*\n){0,50}?---(?:\n|$)")
_TITLE = re.compile(r"^title: *(.+)", re.MULTILINE)
_BULLET = re.compile(r"^([ \t]*+)[•◦▪‣](?=\s)", re.MULTILINE)
_NAMES = {"q": "question", "a": "answer"}


def blocks_of(text: str, converted: bool = False) -> list[Block]:
    """Text that was `converted` from another format has no HTML, and nobody typed its markup."""
    text = "\n".join(line.rstrip() for line in normalized(text).split("\n"))
    front = _FRONT_MATTER.match(text)
    if front:
        text = "\n" * front[0].count("\n") + text[front.end() :]
    blocks = _Walk(textwrap.dedent(text), converted).blocks()
    if front and (title := _TITLE.search(front[0])) and not any(block.level == 1 for block in blocks):
        blocks.insert(0, Block("heading", 1, title[1].strip("\"' ").rstrip("?"), level=1))
    return blocks


class _Walk:
    def __init__(self, text: str, converted: bool) -> None:
        self._converted = converted
        self._lines = text.split("\n")
        self._parser = parser_for(text, html=not converted)
        self._env: dict[str, Any] = {}
        self._tokens = iter(self._parser.parse(_BULLET.sub(r"\1-", text), self._env))

    def blocks(self) -> list[Block]:
        """Up to the end of the container that is open."""
        blocks: list[Block] = []
        for token in self._tokens:
            if token.nesting < 0:
                break
            if token.level >= MAX_NESTING - 2:  # the parser would drop the rest
                raise TooLarge(f"its lists or quotations are nested deeper than {MAX_NESTING // 2} levels")
            blocks += self._of(token)
        return blocks

    def _of(self, token: Token) -> list[Block]:
        start, end = token.map or (0, 0)
        source = "\n".join(self._lines[start:end]).rstrip()
        block = Block("paragraph", start + 1, "", source, not start or not self._lines[start - 1].strip())
        match token.type:
            case "blockquote_open":
                inside = self.blocks()
                for each in inside[:1]:
                    each.after_blank = block.after_blank
                return inside
            case "html_block":
                return self._html(token.content, block)
            case "bullet_list_open" | "ordered_list_open":
                block.kind, block.children = "list", self.blocks()
                if _has_labels(block):  # numbered questions and answers
                    return [each for item in block.children for each in item.children]
            case "list_item_open":
                block.kind, block.children = "item", self.blocks()
                block.marker = f"{token.info}." if token.info else "-"
            case "label":
                _label(block, token.content)
            case "hr":
                block.kind = "rule"
            case "bold":
                block.kind, block.level, block.text = "heading", MINOR, self._plain(token.content)
            case "fence" | "code_block":
                fence = token.markup or "```"
                block.kind, block.marker = "code", token.markup
                block.text = f"{fence}{token.info}\n{token.content.rstrip()}\n{fence}"
            case "table_open":
                next(each for each in self._tokens if each.type == "table_close")
                return self._table(block)
            case "heading_open" | "paragraph_open":
                content = next(self._tokens).content
                next(self._tokens)
                if all(line.lstrip().startswith("|") for line in content.split("\n")) and "\n" in content:
                    return self._table(block)  # it lacks the dividing line
                block.text = self._plain(content)
                if token.type == "heading_open":
                    return self._heading(block, token, content)
        if self._converted:
            block.text = self._plain(block.text) if block.kind == "label" else block.text
            block.source = written([block])
        return [block]

    def _heading(self, block: Block, token: Token, content: str) -> list[Block]:
        if token.markup in "-=" and ("\n" in content or content.endswith((".", "!"))):
            block.source = block.source.rpartition("\n")[0]
            return [block, Block("rule", block.line)]  # sentences above a rule, not an underlined title
        if LABEL.fullmatch(content) and "label" in self._parser.block.ruler.get_active_rules():
            _label(block, content)
        else:
            block.kind, block.level = "heading" if block.text else "rule", int(token.tag[1])
        return [block]

    def _table(self, block: Block) -> list[Block]:
        """Split here, because the parser drops a row's extra cells and takes the next line for a row."""
        blocks, block.kind = [block], "table"
        lines = block.source.split("\n")
        for number, line in enumerate(lines, block.line):
            line = line.lstrip(" \t>")
            if "|" not in line:
                blocks.append(Block("paragraph", number, self._plain(line), line, after_blank=False))
            elif not (_DIVIDER.fullmatch(line) and (number == block.line + 1 or "--" in line)):
                cells = [cell.strip() for cell in escapedSplit(line.removeprefix("|"))]
                seen = Cells(f"line {number}", [self._plain(cell) for cell in cells])
                block.rows.append(seen)
                block.source_rows.append(seen if self._converted else Cells(seen.where, cells))
        block.source = "\n".join(line for line in lines if "|" in line)
        return blocks

    def _html(self, html: str, place: Block) -> list[Block]:
        from afterturn.pipeline.readers.documents.html import markdown_of_html  # slow to import

        blocks = blocks_of(markdown_of_html(html), converted=True)
        for block in _everything(blocks):
            block.line = place.line
            block.rows = block.source_rows = [Cells(f"line {place.line}", row.values) for row in block.rows]
        return blocks

    def _plain(self, text: str) -> str:
        lines = plain(text, self._parser, self._env).split("\n")
        return "\n".join(line.strip() for line in lines)


def _label(block: Block, line: str) -> None:
    found = LABEL.fullmatch(line)
    assert found
    text, name = found["text"].strip(), found["name"].lower()
    if found["bold"] and not (found["early"] or found["late"]):
        text = text.removesuffix(found["bold"])
    block.kind, block.marker, block.text = "label", _NAMES.get(name, name), text


def _has_labels(block: Block) -> bool:
    return any(each.kind == "label" for item in block.children for each in item.children)


def _everything(blocks: list[Block]) -> Iterator[Block]:
    for block in blocks:
        yield block
        yield from _everything(block.children)
