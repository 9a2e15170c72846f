"""Rows that a data set marks as good or bad examples, as KTO's and rating logs do."""

from collections.abc import Collection, Sequence

from afterturn.pipeline.readers.records import Entry, field_name

_FIELDS = ("label", "kto_tag", "correct", "is_correct", "rating", "feedback", "verdict")
_WORDS = {
    **dict.fromkeys(("true", "good", "correct", "chosen", "desirable", "thumbs_up"), True),
    **dict.fromkeys(("false", "bad", "incorrect", "wrong", "rejected", "undesirable", "thumbs_down"), False),
}
# These are verdicts only in a field that holds nothing else: elsewhere 0 is a class like any other.
_SIGNS = {
    **dict.fromkeys(("1", "1.0", "+1", "yes", "up"), True),
    **dict.fromkeys(("0", "0.0", "-1", "-1.0", "no", "down"), False),
}


def verdicts(
    entries: Sequence[Entry], taught: Collection[str | None] = (), fields: Collection[str] = _FIELDS
) -> list[bool | None]:
    """For each, whether it is marked good, or None. The fields that are `taught` are no marks."""
    found: list[bool | None] = [None] * len(entries)
    for name in set(fields) - {each and field_name(each) for each in taught}:
        marks = {index: _mark(each.fields[name]) for index, each in enumerate(entries) if name in each.fields}
        meanings = _WORDS | _SIGNS if set(marks.values()) <= {"", *_WORDS, *_SIGNS} else _WORDS
        for index, mark in marks.items():
            if found[index] is not False:
                found[index] = meanings.get(mark, found[index])
    return found


def passed_over(bad: Sequence[Entry]) -> list[str]:
    """The note that says so."""
    more = f" (and {len(bad) - 1} more)" if len(bad) > 1 else ""
    return [f"The row on {each.where}{more} is labelled bad, and was passed over." for each in bad[:1]]


def _mark(value: object) -> str:
    return "" if value is None else str(value).strip().casefold().replace(" ", "_")
