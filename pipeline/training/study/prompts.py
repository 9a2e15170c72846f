"""Reads prompts.toml, and lays its examples out as conversations for the model to continue."""

import tomllib
from collections.abc import Iterable
from functools import cache
from importlib import resources

from afterturn.schemas.base import Record
from afterturn.schemas.lessons import Turn

DETAIL, REPORT = "Detail:", "The note says that"


class _Worked(Record):
    fact: str
    # By detail, the main one first.
    topics: dict[str, str]
    requests: list[str] = []


class Prompts(Record):
    hint: str
    requests: list[tuple[str, str]]
    slots: list[tuple[str, str, str]]
    errands: list[tuple[str, str]]
    tests: list[str]
    openings: list[str]
    instruction: str
    forms: list[tuple[str, str]]
    pairs: list[tuple[str, str]]
    others: list[tuple[str, str]]
    reports: list[tuple[str, str]]
    examples: list[_Worked]

    def for_detail(self, fact: str) -> list[Turn]:
        return _shown(((each.fact, f"{DETAIL} {next(iter(each.topics))}") for each in self.examples), fact)

    def for_report(self, fact: str) -> list[Turn]:
        return _shown(((said, f"{REPORT} {reported}") for said, reported in self.reports), fact)

    def for_topic(self, fact: str) -> list[Turn]:
        """The reply opens with a detail and "is"."""
        named = ((each.fact, " is ".join(pair)) for each in self.examples for pair in each.topics.items())
        return _shown(named, fact)

    def for_requests(self, fact: str) -> list[Turn]:
        lists = [(each.fact, "- " + "\n- ".join(each.requests)) for each in self.examples if each.requests]
        lists[0] = (f"{self.instruction}\n{lists[0][0]}", lists[0][1])
        return _shown(lists, fact)


@cache
def prompts() -> Prompts:
    return Prompts(**tomllib.loads(resources.files(__package__).joinpath("prompts.toml").read_text("utf-8")))


def asking(text: str) -> list[Turn]:
    return [Turn(role="user", content=text)]


def _shown(exchanges: Iterable[tuple[str, str]], fact: str) -> list[Turn]:
    turns = [
        turn for said, reply in exchanges for turn in (*asking(said), Turn(role="assistant", content=reply))
    ]
    return [*turns, *asking(fact)]
