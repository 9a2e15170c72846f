"""Preferences about letter case and marks. A small model reads tokens, not letters, and cannot obey them.

So they are recognized by the sentence encoder, and put on the model's own replies.
"""

import tomllib
from collections.abc import Awaitable, Callable
from functools import cache
from importlib import resources
from itertools import pairwise
from typing import Any

from afterturn.pipeline.text.words import keys
from afterturn.pipeline.training.habits.form import Form
from afterturn.schemas.base import Array

# Cosines: of the preference with a way to ask for the rule, and of a word or two with its subject.
_SAME_SENSE, _SAME_SUBJECT = 0.6, 0.9


async def spelling_rule(preference: str, embed: Callable[[list[str]], Awaitable[Array]]) -> Form | None:
    wordings = [(said, rule) for rule in _rules() for said in rule["said"]]
    vectors = await embed([preference.capitalize(), *(said for said, _ in wordings)])
    cosines = vectors[1:] @ vectors[0]
    rule = wordings[int(cosines.argmax())][1]
    if "form" not in rule or cosines.max() < _SAME_SENSE:
        return None
    # Any two sentences that start "Never use" are near each other, so the subject must match by itself.
    words, about = keys(preference), rule["about"]
    vectors = await embed([*about, *words, *map(" ".join, pairwise(words))])
    named = (vectors[len(about) :] @ vectors[: len(about)].T).max(initial=0) >= _SAME_SUBJECT
    return Form(**rule["form"]) if named else None


@cache
def _rules() -> list[dict[str, Any]]:
    text = resources.files(__package__).joinpath("spelling.toml").read_text("utf-8")
    return list(tomllib.loads(text)["rule"])
