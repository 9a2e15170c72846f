"""Reading the running text of a section: what each paragraph, list, table and code block teaches."""

import dataclasses
import re
from collections.abc import Generator, Iterator, Sequence

from afterturn.pipeline.readers.documents import facts
from afterturn.pipeline.readers.documents.blocks import Block, introduces, is_ended, is_question, written
from afterturn.pipeline.readers.documents.facts import Subject, statement
from afterturn.pipeline.readers.records import Entry, Problem, Recognise
from afterturn.pipeline.readers.tables import find_header, read_table

Items = Iterator[Entry | Problem]

# Such a sentence has its subject, and a title such as "Notes" would only be recited with it.
_FIRST_PERSON = re.compile(r"(?:I|My|We|Our)\b")
_SHORT = 60
_UNANSWERED = "a question needs an answer: write them after Q: and A:"


class Outline:
    def __init__(self, recognise: Recognise, title: str | None) -> None:
        # What was passed over or is unsure, and on which lines.
        self.doubts: dict[str, list[int]] = {}
        self._recognise = recognise
        self._title = title

    def doubt(self, what: str, line: int) -> None:
        self.doubts.setdefault(what, []).append(line)

    def read(self, blocks: Sequence[Block], subject: Subject) -> Items:
        blocks = [each for each in blocks if written([each])]
        lead: Subject = ()
        for block, following in zip(blocks, [*blocks[1:], None], strict=False):
            if lead and is_question(lead[0]):
                yield pair(block.line, lead[0], written([block]), subject)
            elif block.kind == "list":
                yield from self._list(block, (*subject, *lead))
            elif block.kind == "table":
                yield from self._table(block, (*subject, *lead))
            elif block.kind == "code":
                yield from self._code(block, (*subject, *lead))
            else:
                lead = yield from self._paragraph(block, following, subject, lead)
                continue
            more_code = following and following.kind == block.kind == "code"
            lead = lead if more_code and lead and not is_question(lead[0]) else ()

    def _paragraph(
        self, block: Block, following: Block | None, subject: Subject, lead: Subject
    ) -> Generator[Entry | Problem, None, Subject]:
        """Returns the lead-in that it leaves for the next block."""
        lines = facts.lines_of(block)
        before = following.kind if following else None
        while lines:
            line, text = lines.pop(0)
            if is_question(text) and lines and not is_question(lines[0][1]):
                answer = []
                while lines and not is_question(lines[0][1]):
                    answer.append(lines.pop(0)[1])
                *told, question = facts.sentences(text)
                yield from self._text(line, "".join(told).strip(), subject)
                yield pair(line, question.strip(), "\n".join(answer), subject)
                continue
            bare = not is_ended(text) and len(text) <= _SHORT and following and not following.after_blank
            last = not lines and before is not None
            answered = is_question(text) and following and not is_question(following.text.partition("\n")[0])
            if introduces(text) or (last and (answered or (bare and before != "paragraph"))):
                *told, opening = facts.sentences(text)
                yield from self._text(line, "".join(told).strip(), subject)
                lead = (opening.strip(),)
                if last:
                    return lead
                if not lines:
                    self.doubt("only introduces what follows, and was passed over", line)
            elif is_question(text) and len(facts.sentences(text)) == 1 and not lead:
                if subject:
                    self.doubt("asks a question that nothing answers, and was passed over", line)
                else:
                    yield Problem(f"line {line}", _UNANSWERED)
            else:
                yield from self._text(line, text, (*subject, *lead))
                if last and before == "code":
                    return (facts.sentences(text)[-1].strip(),)
        return ()

    def _text(self, line: int, text: str, subject: Subject) -> Items:
        subject = () if subject == (self._title,) and _FIRST_PERSON.match(text) else subject
        for passage in facts.passages(text) if subject else filter(None, [text]):
            yield statement(subject, passage, line)

    def _list(self, block: Block, subject: Subject) -> Items:
        items = [item for item in block.children if written(item.children)]
        if subject and facts.stays_whole(items):
            yield statement(subject, written(items), block.line)
            return
        for item in items:
            first, *rest = item.children
            if first.kind in ("list", "table", "code"):
                yield from self.read(item.children, subject)
                continue
            opening, *more = [line for line in first.text.split("\n") if line] or [""]
            text = facts.without_box(" ".join([opening, *more]))
            if is_question(opening) and (answer := "\n".join([*more, written(rest)]).strip()):
                yield pair(item.line, opening, answer, subject)
            elif not written(rest):
                yield from self._leaf(item.line, text, subject)
            else:
                if is_ended(text) and not introduces(text):
                    yield from self._leaf(item.line, text, subject)
                yield from self.read(rest, (*subject, facts.sentences(text)[-1].strip()) if text else subject)

    def _leaf(self, line: int, text: str, subject: Subject) -> Items:
        if is_question(text) and not subject:
            yield Problem(f"line {line}", _UNANSWERED)
        else:
            yield from self._text(line, text, subject)

    def _table(self, block: Block, subject: Subject) -> Items:
        top = [row for row in block.source_rows[:2] if facts.width(row)][:1]
        if find_header(top, self._recognise)[0]:
            rows = [row for row in block.source_rows if facts.width(row)]
            yield from read_table("text", rows, self._recognise, header=True, separator="|").items
        else:
            yield from facts.cells(block.rows, subject)

    def _code(self, block: Block, subject: Subject) -> Items:
        if subject:
            yield statement(subject, block.text, block.line)
        elif block.marker:
            self.doubt("starts code that nothing introduces, and was passed over", block.line)
        else:  # only indented
            text = "\n".join(line.strip() for line in block.source.split("\n"))
            yield from self.read([dataclasses.replace(block, kind="paragraph", text=text)], subject)


def pair(line: int, question: str, answer: str, subject: Subject) -> Entry:
    return Entry(f"line {line}", {"question": question, "answer": answer, "section": ", ".join(subject)})
