"""Preference data as feedback: a chosen and a rejected reply, or one reply labelled good or bad."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from pydantic import ValidationError

from afterturn.pipeline.readers.dialogues import turns_of
from afterturn.pipeline.readers.records import CellError, clean
from afterturn.schemas.api import TaughtBody
from afterturn.schemas.errors import InvalidInput, explain

# The fields whose good or bad is a rating of the reply, as in KTO's data.
RATINGS = ("label", "kto_tag")
_PAIRS = {"chosen": "rejected", "preferred_output": "non_preferred_output"}
_PROMPTS = ("prompt", "question", "instruction", "input", "messages", "conversations")
_REPLIES = ("completion", "response", "output", "answer")
_SPEAKER = re.compile(r"(?:^|\n\n)(Human|Assistant): ")

Turns = list[dict[str, str]]


def has_pair(names: Collection[str]) -> bool:
    return any(chosen in names and rejected in names for chosen, rejected in _PAIRS.items())


def feedback_lesson(fields: Mapping[str, Any], good: bool | None) -> dict[str, Any] | None:
    """As `Adapter.teach_many` takes it, or None if the record is no feedback."""
    if isinstance(fields.get("feedback"), dict):  # as `export` writes it
        lesson = {"messages": fields.get("messages"), "feedback": fields["feedback"]}
    elif has_pair(fields):
        chosen = next(name for name in _PAIRS if name in fields)
        (prompt, better), (_, reply) = _exchange(fields, chosen), _exchange(fields, _PAIRS[chosen])
        lesson = {"messages": prompt, "feedback": {"reply": reply, "better": better}}
    elif good is not None and any(fields.get(name) for name in _PROMPTS):
        prompt, reply = _exchange(fields, next((name for name in _REPLIES if name in fields), None))
        lesson = {"messages": prompt, "feedback": {"reply": reply, "rating": 1 if good else -1}}
    else:
        return None
    try:
        TaughtBody.model_validate(lesson)
    except ValidationError as error:
        raise InvalidInput(explain(error)) from None
    return lesson


def _exchange(fields: Mapping[str, Any], name: str | None) -> tuple[Turns, dict[str, str]]:
    """The prompt and the reply. The reply's field may repeat the prompt, or be all that holds it."""
    turns = _turns(fields[name], name, "assistant") if name else []
    if not any(turn["role"] == "user" for turn in turns):
        turns = _prompt(fields) + turns
    if not turns or turns[-1]["role"] != "assistant" or not turns[-1]["content"]:
        raise InvalidInput(f"{name!r} is empty, or is no reply" if name else "the row has no reply")
    if not any(turn["role"] == "user" for turn in turns):
        raise InvalidInput(f"there is no prompt for {name or 'the reply'!r}")
    system = [] if turns[0]["role"] == "system" else _turns(fields.get("system"), "system", "system")
    return system + turns[:-1], turns[-1]


def _prompt(fields: Mapping[str, Any]) -> Turns:
    name = next((name for name in _PROMPTS if fields.get(name)), None)
    turns = _turns(fields[name], name, "user") if name else []
    if name == "instruction" and len(turns) == 1:  # Alpaca's second half of the question
        halves = turns + _turns(fields.get("input"), "input", "user")
        return [{"role": "user", "content": "\n\n".join(turn["content"] for turn in halves)}]
    return turns


def _turns(value: Any, name: str, role: str) -> Turns:
    if isinstance(value, CellError):
        raise InvalidInput(f"{name!r} holds the spreadsheet error {value}")
    if isinstance(value, dict):
        value = value.get("messages", [value])
    if isinstance(value, list):
        return turns_of(value, name)
    text = str(value).lower() if isinstance(value, bool) else clean(value or "")
    before, *parts = _SPEAKER.split(text)
    if parts and not before:  # a transcript, as in HH-RLHF
        return turns_of(
            [{"role": who, "content": said} for who, said in zip(parts[::2], parts[1::2], strict=True)], name
        )
    return [{"role": role, "content": text}] if text else []
