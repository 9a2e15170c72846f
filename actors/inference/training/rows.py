"""Examples as rows of tokens, and rows as passes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import pairwise

import mlx.core as mx

from afterturn.actors.inference.model.template import Template
from afterturn.actors.inference.training.calls import answer_with_calls, prompt_with_tools
from afterturn.actors.inference.training.respelling import respelling
from afterturn.schemas.base import Array
from afterturn.schemas.details import find
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lessons import Example, Teacher, Turn
from afterturn.schemas.lora import Head

# Under this many tokens a pass is too small to be efficient, and padding costs less than another pass.
_SMALL_PASS = 128


@dataclass(frozen=True)
class TokenRow:
    tokens: tuple[int, ...]
    # What follows each of the last positions.
    targets: Sequence[int] = ()
    # For a head: the opening token is followed by so many of context, and then by the message.
    context: int = 0
    labels: Sequence[float] = ()
    teacher: Teacher | None = None
    is_anchor: bool = False
    # Indices of `targets`.
    stressed: Sequence[int] = ()
    fixed: Sequence[int] = ()
    # What each of its teacher's tokens becomes.
    respelling: Array | None = None

    @property
    def answer_positions(self) -> slice:
        return slice(len(self.tokens) - len(self.targets), len(self.tokens))


class Rows:
    def __init__(self, template: Template) -> None:
        self._template = template
        bos = template.tokenizer.bos_token_id
        self._opening: int = template.end_token if bos is None else bos
        self._respelling = lru_cache(16)(partial(respelling, template.tokenizer))

    def of(self, sample: Example, head: Head | None = None) -> TokenRow:
        if head is not None:
            return self._for_head(sample, head)
        template, tools = self._template, sample.tools
        prompt = prompt_with_tools(template, sample) if tools else self.prompt(sample.prompt)
        answer = template.answer(sample.answer or "")
        if sample.calls:
            answer = answer_with_calls(template, sample, prompt)
        if not (answer := answer[: None if sample.ends else -1]):
            raise InvalidInput("a sample has no answer to train on")
        teacher = sample.teacher or Teacher()
        spelling = teacher.case, teacher.banned
        fixed = self._overlapping(answer, teacher.fixed)
        # A reply that misses a fixed end says its last words over and over.
        end = [len(answer) - 1] if sample.ends and len(answer) - 1 in fixed else []
        return TokenRow(
            (*prompt, *self._plain(sample.opening), *answer[:-1]),
            answer,
            teacher=teacher if sample.anchor else sample.teacher,
            is_anchor=sample.anchor,
            stressed=[*self._stressed(answer, sample.stressed), *end],
            fixed=fixed,
            respelling=self._respelling(*spelling) if any(spelling) else None,
        )

    def cut(self, sample: Example, most: int) -> Example:
        """Drops the oldest exchanges, then the end of the question, then the end of the answer."""
        turns, answer = list(sample.prompt), self._plain(sample.answer or "")
        first = int(bool(turns) and turns[0].role == "system")
        while len(turns) - first > 2 and len(self.prompt(turns)) + len(answer) > most:
            del turns[first : first + 2]
        question = self._plain(turns[-1].content) if turns else []
        room = most - (len(self.prompt(turns)) - len(question))
        while True:
            if room < 2:
                raise InvalidInput(
                    f"training.max_tokens is {most}, and the chat template and system prompt "
                    "leave no room in that"
                )
            # A long answer leaves the question at least a third.
            asked = min(len(question), max(room - len(answer), room // 3, 1))
            if asked < len(question):
                turns[-1] = Turn(role=turns[-1].role, content=self._text(question[:asked]))
            whole = asked + len(answer) <= room
            text = sample.answer if whole else self._text(answer[: room - asked])
            cut = Example(prompt=turns, answer=text, ends=whole)
            over = len(self.of(cut).tokens) - most
            if over <= 0:
                return cut
            room -= over  # text that is encoded again can come out longer

    def _stressed(self, answer: list[int], details: Sequence[str]) -> list[int]:
        """The tokens of each detail where it is first said, and the one after it, which ends it."""
        text = self._text(answer) if details else ""
        spans = [(start, start + len(detail) + 1) for detail in details for start in find(detail, text)[:1]]
        return self._overlapping(answer, spans)

    def _overlapping(self, answer: list[int], spans: Sequence[tuple[int, int]]) -> list[int]:
        """The places of the tokens that hold any character of these spans of the answer's text."""
        if not spans:
            return []
        characters = {at for span in spans for at in range(*span)}
        lengths = [len(self._text(answer[:count])) for count in range(len(answer) + 1)]
        # A token that finishes a character adds nothing to the length, and goes with that character.
        held = [range(min(start, end - 1), end) for start, end in pairwise(lengths)]
        return [place for place, own in enumerate(held) if not characters.isdisjoint(own)]

    def _for_head(self, sample: Example, head: Head) -> TokenRow:
        """Bare text, with no chat template. A message keeps its start, and its context the newest part."""
        message = self._plain(sample.prompt[-1].content)[: head.max_tokens - 1] if sample.prompt else []
        if not message:
            raise InvalidInput("there is no message to classify")
        earlier = sample.prompt[:-1] if head.context else []
        context = [token for turn in earlier for token in self._plain(f"{turn.content}\n")]
        context = context[max(len(context) - (head.max_tokens - 1 - len(message)), 0) :]
        return TokenRow((self._opening, *context, *message), context=len(context), labels=sample.labels)

    def prompt(self, turns: Sequence[Turn]) -> list[int]:
        return self._template.prompt(turns) if turns else [self._opening]

    def _plain(self, text: str) -> list[int]:
        return self._template.answer(text)[:-1]

    def _text(self, tokens: list[int]) -> str:
        return str(self._template.tokenizer.decode(tokens))


def pass_tokens() -> int:
    """A reply waits for the pass that is under way, so a pass is kept short."""
    return 512 if mx.default_device() == mx.cpu else 4096


def in_passes(rows: Sequence[TokenRow]) -> list[list[int]]:
    """The rows' indices, with rows of like length together so that little is spent on padding."""
    passes: list[list[int]] = []
    longest = 0
    for index in sorted(range(len(rows)), key=lambda index: -len(rows[index].tokens)):
        length, area = len(rows[index].tokens), longest * len(passes[-1]) if passes else 0
        if not passes or area + longest > pass_tokens() or (area >= _SMALL_PASS and length < 0.75 * longest):
            passes.append([])
            longest = length
        passes[-1].append(index)
    return passes


def padded(rows: Sequence[TokenRow]) -> mx.array:
    """On the right, where a causal model cannot see it."""
    length = max(len(row.tokens) for row in rows)
    return mx.array([[*row.tokens, *[0] * (length - len(row.tokens))] for row in rows])
