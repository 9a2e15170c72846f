"""JSON and JSONL, with the comments and trailing commas that people leave in them."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import orjson

from afterturn.pipeline.readers.records import Entry, Problem, Recognise, Records, field_name
from afterturn.schemas.errors import InvalidInput, TooLarge

MAX_DEPTH = 64

# What a task says once for all its instances. Super-NaturalInstructions calls it a definition.
_INHERITED = {"instruction": "instruction", "definition": "instruction", "system": "system", "label": "label"}
_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_COMMENT = r"//[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)"
_LOOSE = re.compile(
    rf"{_STRING}|(?P<number>-?\d++(?:\.\d++)?(?:[eE][+-]?\d++)?)|(?P<nan>NaN)"
    rf"|(?P<blank>{_COMMENT}|,(?=\s*+(?://[^\n]*+\s*+)?(?:[\]}}]|\Z)))"
)
_STRUCTURE = re.compile(rf"{_STRING}|(?P<open>[\[{{])|(?P<close>[\]}}])")
_START = re.compile(rf'(?:\s++|(?>{_COMMENT}))*+(?:\{{\s*+["\'}}/]|\[\s*+[\[\]{{"/])')


@dataclass(slots=True)
class _Bracket:
    """Where a list or an object stands, which the parser does not tell."""

    line: int
    start: int
    end: int | None = None
    inside: list["_Bracket"] = field(default_factory=list)


def looks_like_json(text: str) -> bool:
    return bool(_START.match(text))


def read_json(text: str, recognise: Recognise) -> Records:
    lines = text.split("\n")
    first = [_strict(line).strip() for line in lines[:20] if line.strip()] or [""]
    objects = [line.startswith("{") and line.endswith("}") for line in first]
    # Where most lines are whole objects and none opens a list of them, a bad line spoils only itself.
    if not (
        2 * sum(objects) >= len(first) and not any(line.endswith("[") or line[:2] == "[{" for line in first)
    ):
        try:
            return Records("json", list(_document(text, 1, recognise)))
        except InvalidInput:
            if not first[0].endswith("}") or first[0][0] != "{":
                raise
    records = Records("jsonl")
    for number, line in enumerate(lines, 1):
        try:
            records.items += list(_document(line, number, recognise))
        except InvalidInput as error:
            records.items.append(Problem(f"line {number}", str(error).partition(": ")[2]))
    return records


def parse(text: str) -> Any:
    """Numbers become the text that was written, so 1.50 is not 1.5."""
    return orjson.loads(_strict(text))


def _strict(text: str) -> str:
    """The same JSON on the same lines, less what the parser would refuse or round."""

    def mend(found: re.Match[str]) -> str:
        if found.lastgroup is None:
            return found[0]
        if found.lastgroup == "blank":
            return " " + "\n" * found[0].count("\n")
        return f'"{found[0]}"' if found.lastgroup == "number" else "null"

    return _LOOSE.sub(mend, text)


def _document(text: str, line: int, recognise: Recognise) -> Iterator[Entry | Problem]:
    """One value or several, as `jq` writes them."""
    text = _strict(text)
    position, last_line = 0, line
    for bracket in [*_brackets(text, line), _Bracket(line, len(text))]:
        between = text[position : bracket.start]
        if stray := between.lstrip(", \t\n"):
            at = last_line + between.count("\n", 0, len(between) - len(stray))
            raise InvalidInput(f"line {at}: expected a JSON object, and found {stray.rstrip()[:30]!r}")
        if not (piece := text[bracket.start : bracket.end]):
            return
        try:
            value = orjson.loads(piece)
        except orjson.JSONDecodeError as error:
            at = bracket.line + piece.count("\n", 0, error.pos)
            raise InvalidInput(f"line {at}: this is not valid JSON ({error.msg})") from None
        yield from _entries(value, bracket, recognise)
        position, last_line = bracket.start + len(piece), bracket.line + piece.count("\n")


def _brackets(text: str, line: int) -> list[_Bracket]:
    stack, counted = [_Bracket(line, 0)], 0
    for found in _STRUCTURE.finditer(text):
        if found.lastgroup == "open":
            line, counted = line + text.count("\n", counted, found.start()), found.start()
            if len(stack) > MAX_DEPTH:
                raise TooLarge(f"line {line}: the JSON is nested deeper than the limit of {MAX_DEPTH}")
            bracket = _Bracket(line, found.start())
            if len(stack) <= 3:  # a wrapper, its list and the records
                stack[-1].inside.append(bracket)
            stack.append(bracket)
        elif found.lastgroup == "close" and len(stack) > 1:
            stack.pop().end = found.end()
    return stack[0].inside


def _entries(value: Any, bracket: _Bracket, recognise: Recognise) -> Iterator[Entry | Problem]:
    if instances := _instances(f"line {bracket.line}", value, recognise):
        yield from instances
        return
    if isinstance(value, dict) and not recognise([field_name(key) for key in value]):
        nested = [each for each in value.values() if isinstance(each, dict | list)]
        with contextlib.suppress(ValueError):  # unless exactly one list holds records, it is no wrapper
            [(value, bracket)] = [
                (each, place)
                for each, place in zip(nested, bracket.inside, strict=True)
                if isinstance(each, list) and _holds_records(each, recognise)
            ]
    if isinstance(value, dict) or _is_dialogue(value):
        yield _entry(f"line {bracket.line}", value)
        return
    places = iter(bracket.inside)
    shared = len({place.line for place in bracket.inside}) < len(bracket.inside)
    for number, item in enumerate(value, 1):
        if isinstance(item, dict | list):
            where = f"line {next(places).line}" + f", item {number}" * shared
            yield from _instances(where, item, recognise) or [_entry(where, item)]
        else:
            yield _entry(f"item {number} of the list on line {bracket.line}", item)


def _instances(where: str, value: Any, recognise: Recognise) -> list[Entry | Problem]:
    """The records under a task's instruction, each with that instruction."""
    task = {field_name(key): each for key, each in value.items()} if isinstance(value, dict) else {}
    inherited = {_INHERITED[key]: each for key, each in task.items() if key in _INHERITED}
    if not inherited.keys() - {"label"} or recognise(task):
        return []
    lists = [task["instances"]] if "instances" in task else task.values()
    found = [
        each
        for each in lists
        if isinstance(each, list)
        and _holds_records([inherited | item for item in each[:20] if isinstance(item, dict)], recognise)
    ]
    return [
        _entry(f"{where}, instance {number}", inherited | item if isinstance(item, dict) else None)
        for number, item in enumerate(found[0] if len(found) == 1 else [], 1)
    ]


def _holds_records(items: list[Any], recognise: Recognise) -> bool:
    return any(isinstance(item, dict) and recognise([field_name(key) for key in item]) for item in items[:20])


def _is_dialogue(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and (
        {"role", "content"} <= first.keys() or {"from", "value"} <= first.keys()
    )


def _entry(where: str, value: Any) -> Entry | Problem:
    if isinstance(value, dict):
        return Entry(where, {field_name(key): each for key, each in value.items()})
    if isinstance(value, str):
        return Entry(where, {"text": value})
    if _is_dialogue(value):
        return Entry(where, {"messages": value})
    return Problem(where, 'expected an object, such as {"question": "…", "answer": "…"}')
