"""What the base model writes for a statement: a version that stands alone, a question and the answer."""

import asyncio
import tomllib
from collections.abc import Sequence
from importlib import resources
from typing import Any

from afterturn.pipeline.link.link import Link
from afterturn.pipeline.memory import faithful
from afterturn.pipeline.text.languages import language_of
from afterturn.pipeline.text.wording import second_person
from afterturn.pipeline.training.writing import write
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lessons import Turn
from afterturn.schemas.messages.listening import Clash
from afterturn.schemas.messages.serving import Sampling, Write

PROMPTS = tomllib.loads(resources.files(__package__).joinpath("rewriting.toml").read_text("utf-8"))
# Characters. A longer text is kept as it is, and asked about by its start.
LONGEST = 400
_QUESTION_TOKENS = 24


def prompt_of(task: dict[str, Any], text: str) -> list[Turn]:
    turns = [Turn(role="system", content=task["instruction"])]
    for given, wanted in task["examples"]:
        turns += [Turn(role="user", content=given), Turn(role="assistant", content=wanted)]
    return [*turns, Turn(role="user", content=text)]


class Rewriter:
    def __init__(self, link: Link) -> None:
        self._link = link

    async def tidy(self, said: str) -> list[str]:
        """A sentence for each fact, or none."""
        [written] = await self._write([prompt_of(PROMPTS["tidy"], said)], _room(said))
        return faithful.tidied(written, said)

    async def resolve(self, said: str, earlier: str) -> str | None:
        """With its pronoun replaced."""
        prompt = prompt_of(PROMPTS["resolve"], f"1: {earlier}\n2: {said}")
        [written] = await self._write([prompt], _room(said) + 8, stop="\n")
        return faithful.resolved(written, said, earlier)

    async def correct(self, said: str, old: str, clash: Clash | None) -> str | None:
        """With no clash, `old` is a question that was answered wrongly."""
        prompt = prompt_of(PROMPTS["correct"], f"Old: {old}\nCorrection: {said}")
        [written] = await self._write([prompt], _room(old), stop="\n")
        return faithful.corrected(written, said, old, clash)

    async def wordings(self, statements: Sequence[str]) -> list[tuple[list[str], str]]:
        """For each, the questions that ask for it, and the answer as it is spoken to the user."""
        languages = await asyncio.to_thread(lambda: list(map(language_of, statements)))
        pairs, asks, turns = list(zip(statements, languages, strict=True)), PROMPTS["ask"], PROMPTS["turn"]
        prompts = [prompt_of(asks.get(language, asks["en"]), text[:LONGEST]) for text, language in pairs]
        questions = await self._write(prompts, _QUESTION_TOKENS, stop="\n")
        foreign = {
            text: prompt_of(turns[language], text)
            for text, language in pairs
            if language in turns and len(text) <= LONGEST and "\n" not in text
        }
        room = max(map(_room, foreign), default=0)
        turned = dict(zip(foreign, await self._write(list(foreign.values()), room, stop="\n"), strict=True))
        return [
            (
                [question] if faithful.asks_about(question, text) else [],
                _answer(text, language, turned.get(text)),
            )
            for (text, language), question in zip(pairs, questions, strict=True)
        ]

    async def _write(self, prompts: list[list[Turn]], tokens: int, stop: str = "\n\n") -> list[str]:
        """What was cut short is empty."""
        request = Write(prompts=prompts, sampling=Sampling(max_tokens=tokens, stop=[stop]))
        try:
            passages = await write(self._link, request) if prompts else []
        except InvalidInput:  # the examples do not fit this model's context
            return [""] * len(prompts)
        return [each.text.strip() if each.ended else "" for each in passages]


def _answer(statement: str, language: str, turned: str | None) -> str:
    if language == "en" or "\n" in statement:
        return second_person(statement)
    if turned and faithful.turned(turned, statement):
        return turned
    # A short English sentence can be taken for another language.
    english = second_person(statement)
    return english if english.startswith("You") and language not in ("it", "pl", "sv") else f"“{statement}”"


def _room(text: str) -> int:
    return 16 + len(text.encode()) // 2
