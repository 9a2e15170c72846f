"""What the classifier finds in a turn before the reply: lessons as said, and what is not to be kept."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import pairwise
from typing import Literal

from afterturn.pipeline.link.ledger import Ledger
from afterturn.pipeline.link.link import Link
from afterturn.pipeline.memory.feedback import remark_draft
from afterturn.pipeline.memory.refining import FRAGMENT, LEANING, Refiner
from afterturn.pipeline.memory.rivals import Rivals
from afterturn.pipeline.text.dates import anchored
from afterturn.pipeline.text.envelope import opened
from afterturn.pipeline.text.secrets import before_codes, holds_secret
from afterturn.pipeline.text.sentences import PASTED, own_sentences, quotes_a_chat
from afterturn.pipeline.text.words import keys
from afterturn.schemas.lessons import Draft, Lesson
from afterturn.schemas.messages.listening import FACTS, SentenceKind
from afterturn.schemas.messages.serving import ChatTurn, Generate

Withheld = Literal["secret", "private"]

# Of a longer message only the start is read, and a longer sentence is nobody's own remark.
_CHARACTERS, _SENTENCES, _LONGEST_SENTENCE = 20_000, 64, 600
_NEW_MESSAGES, _EARLIER_MESSAGES, _CONTEXT_SENTENCES = 8, 2, 4
_LONGEST_PASSAGE = 240
# "Forget that" names nothing, so what was just said needs less.
_FORGET, _FORGET_JUST_SAID = 0.5, 0.3


@dataclass
class Hearing:
    drafts: list[Draft] = field(default_factory=list)
    # The message is about the previous reply, not about the world.
    remark: bool = False
    # The lessons that the user wants forgotten, and whether the message wants nothing else.
    forget: list[Lesson] = field(default_factory=list)
    only_forgets: bool = False
    withheld: Withheld | None = None
    # Why the turn could not be heard.
    problem: str | None = None


@dataclass(frozen=True)
class _Message:
    speaker: str | None
    sent: datetime | None
    sentences: list[tuple[str, SentenceKind]]
    withheld: Withheld | None

    def has(self, *kinds: SentenceKind) -> bool:
        return any(kind in kinds for _, kind in self.sentences)


class Listener:
    def __init__(self, link: Link, ledger: Ledger) -> None:
        self.refiner = Refiner(link, ledger)
        self._rivals = Rivals(link, ledger)

    async def address(self, request: Generate) -> Generate:
        """The request with who asks, and with no recall if it is a front end's own."""
        last = next((turn for turn in reversed(request.messages) if turn.role == "user"), None)
        if last is None or request.raw:
            return request
        if quotes_a_chat(last.content[:_CHARACTERS] + "\n" + last.content[-_CHARACTERS:]):
            return request.model_copy(update={"recall": False})
        speaker, _, text = await self._open(last)
        asked = text if text != last.content[:_CHARACTERS] else None
        return request.model_copy(update={"speaker": speaker, "asked": asked})

    async def preview(self, request: Generate) -> Hearing:
        """With the drafts as rewriting would leave them."""
        hearing, drafts = await self.hear(request), []
        for each in hearing.drafts:
            drafts += await self.refiner.drafts(request.adapter, each) if each.statement else [each]
        return replace(hearing, drafts=drafts)

    async def hear(self, request: Generate) -> Hearing:
        """Only the user's messages after the last reply count."""
        adapter, turns = request.adapter, request.messages
        start = max((index + 1 for index, turn in enumerate(turns) if turn.role == "assistant"), default=0)
        new = [await self._read(each) for each in _users(turns[start:])[-_NEW_MESSAGES:]]
        hearing = Hearing(withheld=next((each.withheld for each in new if each.withheld), None))
        if not any(each.has(*FACTS, "preference", "remark", "forget") for each in new):
            return hearing
        before = [await self._read(each) for each in _users(turns[:start])[-_EARLIER_MESSAGES:]]
        if await self._is_job(turns):
            hearing.remark = new[-1].has("correction", "remark") and len(new[-1].sentences) <= 2
        else:
            for index, message in enumerate(new):
                await self._take(adapter, message, [*before, *new[:index]], hearing)
            hearing.only_forgets = bool(hearing.forget) and all(
                kind == "forget" or (kind == "other" and len(keys(text)) < 3)
                for text, kind in new[-1].sentences
            )
        # Feedback is stored with the turns that led to it.
        if (
            hearing.remark
            and before
            and not hearing.drafts
            and not any(each.withheld for each in before + new)
        ):
            hearing.drafts += filter(None, [remark_draft(turns, request.tools)])
        return hearing

    async def after_withheld(self, turns: Sequence[ChatTurn]) -> list[ChatTurn]:
        """The system prompt, and the turns since the last earlier message that must not be stored."""
        users = [index for index, turn in enumerate(turns) if turn.role == "user"]
        for earlier, later in reversed(list(pairwise(users))):
            if (await self._read(turns[earlier])).withheld:
                return [*(turn for turn in turns[: users[0]] if turn.role == "system"), *turns[later:]]
        return list(turns)

    async def _take(self, adapter: str, message: _Message, before: list[_Message], hearing: Hearing) -> None:
        own = [each for each in before if each.speaker == message.speaker]
        context = [
            text
            for each in own
            if each.withheld != "private"
            for text, kind in each.sentences
            if (kind in FACTS or (kind == "question" and each is own[-1]))
            and not (each.withheld and kind in LEANING)
        ]
        after_a_task = bool(own) and not own[-1].has(*FACTS, "question")
        withheld = message.withheld or (own[-1].withheld if own else None)
        after_a_fact = bool(own) and own[-1].has(*FACTS)
        for text, kind in await self._with_retractions(message) if after_a_fact else message.sentences:
            recent = context[-_CONTEXT_SENTENCES:]
            if kind in LEANING and withheld:  # it says more of what was not to be kept
                hearing.withheld = hearing.withheld or withheld
                continue
            if kind == "forget":
                hearing.forget += await self._to_forget(adapter, text, recent, message.speaker)
            elif kind == "remark" or (kind == "correction" and after_a_task and len(keys(text)) <= FRAGMENT):
                hearing.remark = len(message.sentences) <= 3
            elif kind in (*FACTS, "preference") and message.withheld != "private":
                hearing.drafts.append(await asyncio.to_thread(_draft, text, kind, recent, message))
            if kind in (*FACTS, "question") or (kind == "other" and not context and text != PASTED.strip()):
                context.append(text)

    async def _with_retractions(self, message: _Message) -> list[tuple[str, SentenceKind]]:
        """ "Scratch that. He's called Max." is one correction, though its second half alone is none."""
        if len(message.sentences) != 2:
            return message.sentences
        (first, opening), (second, kind) = message.sentences
        if opening in ("remark", "other") and kind in FACTS and first != PASTED.strip():
            joined = f"{first} {second}"
            if await self._rivals.sort([joined]) == [["correction"]]:
                return [(joined, "correction")]
        return message.sentences

    async def _to_forget(
        self, adapter: str, text: str, context: list[str], speaker: str | None
    ) -> list[Lesson]:
        near = await self._rivals.near(adapter, text, ["fact", "preference"], context)
        rivals = await self._rivals.of(text, [each for each in near if each[0].speaker in (speaker, None)])
        needed = _FORGET_JUST_SAID if rivals and rivals[0].adjacent else _FORGET
        return [each.lesson for each in rivals[:1] if each.clash.score >= needed]

    async def _is_job(self, turns: Sequence[ChatTurn]) -> bool:
        """Under such a system prompt, a message is an item to process, and says nothing of the user."""
        prompt = " ".join(" ".join(turn.content[:1000] for turn in turns if turn.role == "system").split())
        return bool(prompt) and await self._rivals.sort([prompt]) == [["job"]]

    async def _open(self, turn: ChatTurn) -> tuple[str | None, datetime | None, str]:
        envelope = opened(turn.content[:_CHARACTERS])
        label = envelope.label
        named = label is not None and (label == turn.name or await self._rivals.sort([label]) == [["name"]])
        return (
            turn.name or (label if named else None),
            envelope.sent,
            envelope.body if named else envelope.text,
        )

    async def _read(self, turn: ChatTurn) -> _Message:
        speaker, sent, text = await self._open(turn)
        sentences, secrets, any_secret = await asyncio.to_thread(_split, text)
        [kinds] = await self._rivals.sort(sentences)
        label = f"{speaker}:" if speaker and speaker != turn.name else ""
        views = list(_other_views(sentences, kinds, label))
        for (index, _), found in zip(
            views, await self._rivals.sort(*([each] for _, each in views)), strict=True
        ):
            secrets[index] |= found == ["secret"]
        kinds = [
            "secret" if secret else "other" if len(each) > _LONGEST_SENTENCE else kind
            for each, kind, secret in zip(sentences, kinds, secrets, strict=True)
        ]
        secret = any_secret or "secret" in kinds
        withheld: Withheld | None = "private" if "private" in kinds else "secret" if secret else None
        return _Message(speaker, sent, list(zip(map(str.strip, sentences), kinds, strict=True)), withheld)


def _users(turns: Sequence[ChatTurn]) -> list[ChatTurn]:
    return [turn for turn in turns if turn.role == "user"]


def _split(text: str) -> tuple[list[str], list[bool], bool]:
    sentences, secret = own_sentences(text)[:_SENTENCES], holds_secret(text)
    return sentences, [secret and holds_secret(each) for each in sentences], secret


def _other_views(sentences: list[str], kinds: list[SentenceKind], label: str) -> Iterator[tuple[int, str]]:
    """Other texts in which the classifier may see that a sentence holds a secret, with its index."""
    for index, (sentence, kind) in enumerate(zip(map(str.strip, sentences), kinds, strict=True)):
        if label and not index:  # "pwd:" can pass for a speaker's name
            yield index, f"{label} {sentence}"
        if index and kind in LEANING:  # "It's Tulip-4471" is one only for what came before it
            yield index, f"{sentences[index - 1].strip()} {sentence}"
        if kind in FACTS:  # the rest of a long sentence drowns it out
            yield from ((index, each) for each in before_codes(sentence))


def _draft(text: str, kind: SentenceKind, context: list[str], message: _Message) -> Draft:
    passage = _passage(text, message)
    return Draft(
        kind="preference" if kind == "preference" else "fact",
        form="correction" if kind == "correction" else "statement",
        source="turn",
        statement=anchored(text, message.sent or datetime.now()),
        said=text,
        speaker=message.speaker,
        context=[] if kind == "preference" or (kind == "fact" and not passage) else context,
        passage=passage,
    )


def _passage(text: str, message: _Message) -> str | None:
    texts = [each for each, _ in message.sentences]
    if message.withheld or text not in texts or len(texts) == 1:
        return None
    index = texts.index(text)
    passage = " ".join(texts[max(index - 1, 0) : index + 2])
    return passage if len(passage) <= _LONGEST_PASSAGE and PASTED.strip() not in passage else None
