"""What a chat bridge puts before a message: "[Fri 2026-12-25 09:14 UTC] Marta: "."""

import re
from dataclasses import dataclass
from datetime import datetime

from afterturn.pipeline.text.dates import timestamp

_DATE = r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{2,4}"
_TIME = r"\d\d?:\d\d"
_STAMP = re.compile(
    rf"\s*(?:[\[(](?=[^\])\n]*(?:{_DATE}|{_TIME}))([^\])\n]{{4,80}})[\])]"
    rf"|((?:{_DATE}),?[T ]{_TIME}[\d:.+Z-]*(?: ?(?:[AaPp][Mm]|UTC|GMT))?))\s*[-:|]?\s*"
)
_NAME = r"@?[^\W\d][\w.'\u2019-]{0,30}(?: [\w.'\u2019-]{1,30}){0,2}"
_LABEL = re.compile(rf"\s*(?:\[({_NAME})\]:?|<({_NAME})>:?|\*\*({_NAME}):?\*\*:?|({_NAME}):)[ \t]+(?=\S)")


@dataclass(frozen=True)
class Envelope:
    # Without the timestamp, and without the label as well. The label may be a name, or "Note".
    text: str
    body: str
    label: str | None
    sent: datetime | None


def opened(message: str) -> Envelope:
    text, sent = _unstamped(message)
    if not (found := _LABEL.match(text)):
        return Envelope(text, text, None, sent)
    body, later = _unstamped(text[found.end() :])
    return Envelope(text, body, next(filter(None, found.groups())).lstrip("@"), sent or later)


def _unstamped(text: str) -> tuple[str, datetime | None]:
    found = _STAMP.match(text)
    return (text[found.end() :], timestamp(found[1] or found[2])) if found else (text, None)
