"""Anchoring "tomorrow" to the day on which it was said. dateparser knows the words."""

import importlib
import re
from datetime import datetime, timedelta
from functools import cache

from afterturn.pipeline.text.languages import LANGUAGES, language_of
from afterturn.pipeline.text.words import MORNINGS, keys

_UNITS = ("day", "week", "month", "year")
_NUMBERS = re.compile(r"\(\\d[^)]*\)")
_ANCHOR = re.compile(r"(\w+ \w+)( \(\d{4}(?:-\d\d){0,2}(?: to [\d-]{10})?\))")
_LONGEST = 1000


def anchored(sentence: str, now: datetime) -> str:
    """A day becomes its date. A week, month or year is followed by its own, in brackets."""
    if len(sentence) > _LONGEST or not any(_phrases(each)[0].search(sentence) for each in LANGUAGES):
        return sentence
    language = language_of(sentence)
    pattern, units = _phrases(language)

    def anchor(found: re.Match[str]) -> str:
        before = keys(sentence[: found.start()])[-1:]
        titled = found[0][0].isupper() and bool(before)
        if titled or (MORNINGS.intersection(before) and language in ("de", "es") and " " not in found[0]):
            return found[0]
        day, unit = _parse(found[0], now, language), units[int(str(found.lastgroup)[1:])]
        if day is None:
            return found[0]
        if unit == "day":
            return f"{day:%A} {day.day} {day:%B %Y}" if language == "en" else f"{day:%Y-%m-%d}"
        monday = day - timedelta(days=day.weekday())
        week = f"{monday:%Y-%m-%d} to {monday + timedelta(days=6):%Y-%m-%d}"
        return f"{found[0]} ({ {'week': week, 'month': f'{day:%Y-%m}', 'year': day.year}[unit] })"

    return pattern.sub(anchor, sentence)


def unanchored(sentence: str) -> str:
    """Without the brackets that `anchored` added, which are nobody's way of speaking."""
    return _ANCHOR.sub(r"\1", sentence)


def with_anchors_of(source: str, sentence: str) -> str:
    for phrase, anchor in _ANCHOR.findall(source):
        sentence = sentence if anchor in sentence else sentence.replace(phrase, phrase + anchor, 1)
    return sentence


def timestamp(text: str) -> datetime | None:
    """As the sender's clock showed it."""
    from dateutil import parser

    try:
        return parser.parse(text, fuzzy=True, ignoretz=True)
    except (ValueError, OverflowError):
        return None


def _parse(phrase: str, now: datetime, language: str) -> datetime | None:
    import dateparser

    try:
        found: datetime | None = dateparser.parse(
            phrase, languages=[language], settings={"RELATIVE_BASE": now}
        )
    except (ValueError, OverflowError):
        return None
    return found


@cache
def _phrases(language: str) -> tuple[re.Pattern[str], list[str]]:
    """A pattern with a group for each relative date, and their units. It is far faster than a parse."""
    info = importlib.import_module(f"dateparser.data.date_translation_data.{language}").info
    spelled = [word for rule in info.get("simplifications", []) for word, to in rule.items() if to.isdigit()]
    number = "(?:" + "|".join([r"\d{1,3}", *filter(str.isalpha, spelled)]) + ")"
    found = [(re.escape(each), meaning) for meaning, ways in info["relative-type"].items() for each in ways]
    for meaning, ways in info.get("relative-type-regex", {}).items():
        found += [
            (_NUMBERS.sub(lambda _: number, each), meaning)
            for each in ways
            if not each.endswith((")d", ")w", ")y"))
        ]
    dated = [(way, unit) for way, meaning in found for unit in _UNITS if unit in meaning.split()]
    dated.sort(key=lambda each: -len(each[0]))
    groups = "|".join(f"(?P<g{index}>{way})" for index, (way, _) in enumerate(dated))
    whole = groups if language in ("zh", "ja") else rf"(?<![\w'])(?:{groups})(?![\w'\u2019])"
    return re.compile(whole, re.IGNORECASE), [unit for _, unit in dated]
