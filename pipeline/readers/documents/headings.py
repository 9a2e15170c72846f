"""Lines that are headings only by their looks."""

import itertools
from dataclasses import replace

from afterturn.pipeline.readers.documents.blocks import MINOR, Block, asks, is_ended, is_question

TITLE_WORDS = 6


def is_title(block: Block) -> bool:
    short = "\n" not in block.text and 0 < len(block.text.split()) <= TITLE_WORDS
    return block.kind == "paragraph" and short and not is_ended(block.text)


def with_plain_headings(blocks: list[Block]) -> list[Block]:
    """The first of two is the title. Any other with nothing under it is text, such as a warning in bold."""
    if not any(block.kind in ("heading", "label") and block.level != MINOR for block in blocks):
        blocks = _with_capitals(blocks)
        first, second = [*blocks, None, None][:2]
        if first and second and second.kind == "heading" and (is_title(first) or _is_minor(first)):
            blocks[0] = replace(first, kind="heading", level=1)
    return [
        replace(block, kind="paragraph", level=0)
        if _is_minor(block) and (following is None or following.kind in ("heading", "rule"))
        else block
        for block, following in itertools.zip_longest(blocks, blocks[1:])
    ]


def _is_minor(block: Block) -> bool:
    return block.level == MINOR and not asks(block.text)


def _with_capitals(blocks: list[Block]) -> list[Block]:
    """A short line in capitals, above sentences, a list or a table."""
    found: list[Block] = []
    for block, following in itertools.zip_longest(blocks, blocks[1:]):
        first, _, rest = block.text.partition("\n")
        is_answer = bool(found) and is_question(found[-1].text)
        if (first.isupper() or first.istitle()) and ":" not in first and not is_answer:
            head = replace(block, text=first)
            below = replace(block, line=block.line + 1, text=rest) if rest else following
            if is_title(head) and below and (below.kind != "paragraph" or is_ended(below.text)):
                found += [replace(head, kind="heading", level=MINOR), *([below] if rest else [])]
                continue
        found.append(block)
    return found
