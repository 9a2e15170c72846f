"""From a record's fields to texts and labels."""

import math
import re
from collections.abc import Collection, Sequence
from typing import Any

import orjson

from afterturn.pipeline.readers import field_name
from afterturn.pipeline.readers.records import CellError, listed
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.runs import TaskConfig

_INPUTS = (
    "text",
    "message",
    "sentence",
    "utterance",
    "source",
    "document",
    "article",
    "input",
    "question",
    "1",
)
_LABELS = ("label", "labels", "category", "intent", "class", "target", "2")
_ANSWERS = ("summary", "target", "answer", "output", "2")


def columns(task: TaskConfig, names: Collection[str]) -> tuple[str, str]:
    """Those of the input and of the target."""
    found = []
    for key, usual in (("input", _INPUTS), ("target", _LABELS if task.classifies else _ANSWERS)):
        given = getattr(task, key)
        name = next((name for name in ([field_name(given)] if given else usual) if name in names), None)
        if name is None:
            cure = f"there is no {given!r}" if given else f"name the task's {key}"
            raise InvalidInput(f"{cure}: it has {listed(names)}")
        found.append(name)
    return found[0], found[1]


def recognise(task: TaskConfig, names: Collection[str]) -> int:
    try:
        return len(columns(task, names))
    except InvalidInput:
        return 0


def texts(value: Any, name: str) -> list[str]:
    """One text or a list of them, each of which may be a chat message."""
    found = []
    for each in value if isinstance(value, list) else [value]:
        text = each.get("content") if isinstance(each, dict) else each
        if isinstance(text, CellError) or not isinstance(text, str | None) or (text is None and each):
            raise InvalidInput(f"{name} is no text: {str(each)[:40]}")
        found += [text.strip()] if text and text.strip() else []
    return found


def shares(value: Any, task: TaskConfig, known: Sequence[str] | None) -> dict[str, float]:
    """A label, several, or soft labels as an object of shares. With `known`, a number stands for a name."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        try:
            value = orjson.loads(value)
        except orjson.JSONDecodeError:
            raise InvalidInput(f"the labels are not JSON: {value[:40]}") from None
    multiple = task.kind == "multi_label"
    if isinstance(value, dict):
        found = {_label(name, known): _share(share) for name, share in value.items()}
    else:
        if (
            multiple
            and isinstance(value, str)
            and value not in (known or ())
            and not isinstance(value, CellError)
        ):
            value = re.split(r"[,;|]", value)
        names = [
            each
            for each in (value if isinstance(value, list) else [value])
            if str(each).strip() and each is not None
        ]
        found = {_label(name, known): 1.0 for name in names}
        if len(found) > 1 and not multiple:
            raise InvalidInput('it has several labels: set kind = "multi_label", or give each a share')
    if multiple:
        if max(found.values(), default=0) > 1:
            raise InvalidInput("a label's share is over 1")
        return found
    if not (total := sum(found.values())):
        raise InvalidInput("it has no label")
    return {name: share / total for name, share in found.items()}


def _label(value: Any, known: Sequence[str] | None) -> str:
    if isinstance(value, CellError | dict | list):
        raise InvalidInput(f"{str(value)[:40]} is no label")
    name = str(value).strip()
    if known is None or name in known:
        return name
    if name.isdecimal() and len(name) < 9 and int(name) < len(known):
        return known[int(name)]
    raise InvalidInput(f"the label {name[:40]!r} is not among the task's labels")


def _share(value: Any) -> float:
    try:
        share = float(value)
    except (TypeError, ValueError):
        share = math.nan
    if not 0 <= share < math.inf:
        raise InvalidInput(f"{str(value)[:40]!r} is no share for a label")
    return share
