"""A manner's form: what its replies have in common that can be put on any other reply."""

import re
import string
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from afterturn.pipeline.text.sentences import split_sentences
from afterturn.schemas.lessons import Example, LetterCase, Teacher, Turn
from afterturn.schemas.messages.serving import Passage
from afterturn.schemas.recall import asked

# Fewer replies have too much in common by chance.
FEWEST_REPLIES = 3
# A mark is avoided if the replies would have had it this often, at the rate of those that they replace.
_EXPECTED_MARKS = 4


@dataclass(frozen=True)
class Form:
    start: str = ""
    end: str = ""
    # The rest is of what stands between those two.
    case: LetterCase | None = None
    avoided: str = ""
    one_sentence: bool = False

    @classmethod
    def of(cls, replies: Sequence[str], replaced: Sequence[str] = ()) -> "Form":
        if len(set(replies)) < FEWEST_REPLIES:
            return cls()
        start, end = _frame(replies)
        bodies = [each.removeprefix(start).removesuffix(end) for each in replies]
        text, before = "".join(bodies), "".join(replaced)
        marks = Counter(each for each in before if each in string.punctuation and each not in text)
        often = [mark for mark, count in marks.items() if count * len(text) >= _EXPECTED_MARKS * len(before)]
        return cls(
            start,
            end,
            case="lower" if text.islower() else "upper" if text.isupper() else None,
            avoided="".join(sorted(mark for mark in often if marks[mark] >= FEWEST_REPLIES)),
            one_sentence=all(len(split_sentences(each)) == 1 for each in bodies),
        )

    def put_on(self, reply: Passage) -> Passage:
        text = self._spelled(reply.text.strip())
        if reply.ended and self.end.startswith((*".!?,",)):  # as ", sir." takes the full stop's place
            text = text.rstrip(".")
        return Passage(text=self.start + text + self.end * reply.ended, ended=reply.ended)

    def fits(self, reply: Passage) -> bool:
        """As far as the reply goes."""
        text = reply.text.strip()
        body = text.removeprefix(self.start).removesuffix(self.end)
        framed = text.startswith(self.start) and (text.endswith(self.end) or not reply.ended)
        return bool(body) and framed and body == self._spelled(body)

    def row(
        self, prompt: Sequence[Turn], reply: Passage, teacher: list[Turn] | None = None, share: float = 1.0
    ) -> Example:
        """The reply has the form. The target along it is the model under the prompt `teacher`, held to that.

        If the reply's own words were the target, they would turn up in every other reply.
        """
        text = reply.text
        fixed = [(0, len(self.start.rstrip(" ")))]
        if self.case:  # a name that is copied from the prompt can be spelled out
            names = {each.casefold() for each in re.findall(r"\w+", asked(prompt))[1:] if not each.islower()}
            fixed += [each.span() for each in re.finditer(r"\w+", text) if each[0].casefold() in names]
        if reply.ended and (self.end or self.one_sentence):
            # With the full stop, where a teacher would put a comma and go on with a poem's next line.
            fixed.append((len(text) - len(self.end) - self.one_sentence, len(text) + 1))
        banned = self.avoided + "\n" * self.one_sentence
        held = Teacher(prompt=teacher, share=share, banned=banned, case=self.case, fixed=fixed)
        return Example(prompt=list(prompt), answer=text, ends=reply.ended, teacher=held, replayed=True)

    def _spelled(self, text: str) -> str:
        text = text.lower() if self.case == "lower" else text.upper() if self.case == "upper" else text
        return "".join(each for each in text if each not in self.avoided)


def _frame(replies: Sequence[str]) -> tuple[str, str]:
    """What all of these start with, and what they all end with. Either may be empty."""
    pieces = [re.findall(r"\w+|\W", reply) for reply in replies]
    start, end = "".join(_shared(pieces)), "".join(_shared([each[::-1] for each in pieces])[::-1])
    # One word in common, or a full stop, is chance.
    return "" if re.fullmatch(r"\s*\w*\s*", start) else start, end.removeprefix(".")


def _shared(lists: Sequence[list[str]]) -> list[str]:
    return [each[0] for each in takewhile(lambda each: len(set(each)) == 1, zip(*lists, strict=False))]
