"""The few words of a reply that are not the model's, in the language of the message."""

import tomllib
from functools import cache
from importlib import resources
from typing import Literal

from afterturn.actors.inference.recall.text import words


def phrase(name: Literal["untold", "known", "yes", "no"], message: str) -> str:
    said = set(words(message[-1000:]))
    return max(_languages(), key=lambda each: len(said & set(each["words"].split())))[name]


@cache
def _languages() -> list[dict[str, str]]:
    return list(
        tomllib.loads(resources.files(__package__).joinpath("phrases.toml").read_text("utf-8")).values()
    )
