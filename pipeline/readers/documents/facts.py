"""Statements that stand alone: each under the headings, parent items and lead-in that give it a subject."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import sentencex

from afterturn.pipeline.readers.documents.blocks import Block, is_ended, is_question, written
from afterturn.pipeline.readers.records import Entry, Problem
from afterturn.pipeline.readers.tables import Cells

# The outermost first.
Subject = tuple[str, ...]

# Characters. Sentences stay together up to this, since a later one leans on the one before.
PASSAGE = 200
# A shorter line was not broken for want of room.
_WRAPPED_FROM = 50
# Items up to this long are the members of a set, not facts.
_MEMBER = 32
# A list with more items is a collection, not a procedure or a set.
_WHOLE_ITEMS = 25
_TASK = re.compile(r"\[([ xX])\] +")


def statement(subject: Subject, text: str, line: int | str) -> Entry:
    """The line break tells teaching to keep it whole. What the text itself names is not repeated."""
    words, named = f" {_words(text)} ", [part.rstrip(":\uff1a ") for part in subject]
    lead = ", ".join(dict.fromkeys(part for part in named if f" {_words(part)} " not in words))
    where = line if isinstance(line, str) else f"line {line}"
    return Entry(where, {"statement": f"{lead}{':' * (not is_ended(lead))}\n{text}" if lead else text})


def lines_of(block: Block) -> list[tuple[int, str]]:
    """A paragraph's statements: one a line, except where a sentence was wrapped."""
    lines = [(number, line) for number, line in enumerate(block.text.split("\n"), block.line) if line]
    # Notes with no full stops at all are one fact a line, however long.
    punctuated = bool(lines) and is_ended(lines[-1][1])
    groups: list[tuple[int, list[str]]] = []
    for number, line in lines:
        above = groups[-1][1] if groups else [""]
        signs = (
            punctuated + (len(above[-1]) >= _WRAPPED_FROM) + (line[0].islower() and above[0][:1].isupper())
        )
        if signs > 1 and not is_ended(above[-1]):
            above.append(line)
        else:
            groups.append((number, [line]))
    return [(number, " ".join(group)) for number, group in groups if _words(" ".join(group))]


def sentences(text: str) -> list[str]:
    """With the space after each. The rules for English also know other scripts' full stops."""
    return list(sentencex.segment("en", text)) or [text]


def passages(text: str) -> list[str]:
    found: list[str] = []
    for sentence in sentences(text) if len(text) > PASSAGE else [text]:
        if found and len(found[-1]) + len(sentence) <= PASSAGE:
            found[-1] += sentence
        else:
            found.append(sentence)
    return [each.strip() for each in found if each.strip()]


def stays_whole(items: Sequence[Block]) -> bool:
    """A procedure, a checklist, or a set such as `Peanuts`, `Shellfish`."""
    texts = [written(item.children) for item in items]
    if not 1 < len(items) <= _WHOLE_ITEMS or any(
        is_question(text.partition("\n")[0]) and "\n" in text for text in texts
    ):
        return False
    members = all(
        len(text) <= _MEMBER and not re.search("[:\uff1a\n]", text) and not is_ended(text) for text in texts
    )
    return items[0].marker != "-" or members or all(map(_TASK.match, texts))


def without_box(item: str) -> str:
    """A task that is still open must not read as a fact."""
    task = _TASK.match(item)
    return f"{'To do' if task[1] == ' ' else 'Done'}: {item[task.end() :]}" if task else item


def cells(rows: Sequence[Cells], subject: Subject) -> Iterator[Entry | Problem]:
    """A statement for each cell, under its row's name. A row's name is as many cells as make it unique."""
    header, *body = rows
    names = header.values[: max(map(width, rows[: 1 if width(header) else None]))]
    if not width(header) and len(names) > 2 and len(body) > 1:
        names, body = body[0].values[: len(names)], body[1:]
    grid, above = [], ""
    for row in body:
        if width(row) > len(names):
            yield Problem(row.where, f"{width(row)} values for {len(names)} columns: write a bar as \\|")
        elif width(row):
            above = row.values[0] or above  # an empty first cell is a merged one
            grid.append(Cells(row.where, [above, *row.values[1:], *[""] * len(names)][: len(names)]))
    keys = next(
        (
            n
            for n in range(1, len(names) - 1)
            if max(Counter(tuple(row.values[:n]) for row in grid).values(), default=0) < 2
        ),
        max(len(names) - 1, 1),
    )
    for row in grid:
        name = [
            f"{title} {value}".strip()
            for title, value in zip(names[:keys], row.values, strict=False)
            if value
        ]
        found = [
            (title, value) for title, value in zip(names[keys:], row.values[keys:], strict=True) if value
        ]
        for title, value in found:
            yield statement(subject, f"{', '.join([*name, title] if title else name)}: {value}", row.where)
        if not found:
            yield statement(subject, ", ".join(name), row.where)


def width(row: Cells) -> int:
    return max((index for index, value in enumerate(row.values, 1) if value), default=0)


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))
