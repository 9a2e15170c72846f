"""A workbook's numbers and dates, as the spreadsheet shows them."""

import datetime
import re
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from typing import Any

_LITERAL = r'"[^"]*"|\\.|\[[^\]]*\]|[_*].'
_DATE_TOKEN = re.compile(rf"{_LITERAL}|AM/PM|y+|m+|d+|h+|s+|.", re.IGNORECASE)
_NUMBER_TOKEN = re.compile(rf"{_LITERAL}|E[+-]0+|.", re.IGNORECASE)
# Excel shows these in the order of the reader's country, which the file does not hold.
_LOCAL_DATES = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd hh:mm"}
_EXACT = Context(prec=1000, rounding=ROUND_HALF_UP)


def shown(value: Any, code: str | None) -> str:
    """`code` is the cell's number format."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bool):
        return str(value).upper()
    code = (code or "General")[:255]  # the longest that Excel allows
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}" + f":{seconds:02}" * ("s" in code.lower())
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date(1900, 1, 1), value)
    if isinstance(value, datetime.date):
        return _date(value, _LOCAL_DATES.get(code, code).split(";")[0])
    # Spreadsheets keep 15 digits, which hides the float's error in 0.1 + 0.2.
    return _number(Decimal(value if isinstance(value, int) else f"{value:.15g}"), code)


def _literal(token: str) -> str:
    if token[0] == "[":  # a currency, or else a colour or a condition
        return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
    return {'"': token[1:-1], "\\": token[1:], "_": "", "*": ""}.get(token[0], token)


def _date(value: datetime.date, code: str) -> str:
    tokens = _DATE_TOKEN.findall(code)
    units = [token[0].lower() if token[0] in "ymdhsYMDHS" else "" for token in tokens]
    hour = "%I" if "am/pm" in code.lower() else "%H"
    pieces = []
    for index, (token, unit) in enumerate(zip(tokens, units, strict=True)):
        if not unit:
            pieces.append(value.strftime("%p") if token.lower() == "am/pm" else _literal(token))
            continue
        minutes = "".join(units[:index]).endswith("h") or "".join(units[index + 1 :]).startswith("s")
        by_length = {
            "y": ["%y", "%y", "%Y"],
            "m": ["%M"] if minutes else ["%m", "%m", "%b", "%B"],
            "d": ["%d", "%d", "%a", "%A"],
            "h": [hour],
            "s": ["%S"],
        }[unit]
        text = value.strftime(by_length[: len(token)][-1])
        pieces.append(str(int(text)) if len(token) == 1 else text)
    return "".join(pieces).strip()


def _number(value: Decimal, code: str) -> str:
    positive, *others = code.split(";")
    sign = "-" * (value < 0)
    tokens = _NUMBER_TOKEN.findall(positive)
    if sign and others and re.search("[0#]", others[0]):
        sign, tokens = "", _NUMBER_TOKEN.findall(others[0])
    places = [index for index, token in enumerate(tokens) if token in ("0", "#", "?")]
    if not places or not value.is_finite():
        return f"{value:f}"
    value = abs(value) * (100 if "%" in tokens else 1)
    before, body, after = tokens[: places[0]], tokens[places[0] : places[-1] + 1], tokens[places[-1] + 1 :]
    if before[-1:] == ["."]:
        body.insert(0, before.pop())
    while after[:1] == [","]:  # in thousands
        value, after = value / 1000, after[1:]
    return "".join([sign, *map(_literal, before), _digits(value, body, after), *map(_literal, after)]).strip()


def _digits(value: Decimal, body: list[str], after: list[str]) -> str:
    if "/" in body and "?" in body:
        near = Fraction(value).limit_denominator(10 ** (len(body) - body.index("/") - 1) - 1)
        return " ".join(str(part) for part in divmod(near, 1) if part) or "0"
    whole, _, decimals = "".join(body).partition(".")
    if after and after[0][:2].upper() in ("E+", "E-"):
        after.pop(0)
        return f"{float(value):.{len(decimals)}E}"
    rounded = value.quantize(Decimal(1).scaleb(-min(len(decimals), 30)), context=_EXACT)
    digits, _, fraction = f"{rounded:f}".partition(".")
    digits = digits.zfill(whole.count("0"))
    fraction = fraction.rstrip("0").ljust(decimals.count("0"), "0")
    if "," in whole:
        digits = f"{int(digits):,}"
    elif set(whole) - set("0#?") and not decimals:  # a mask, as for telephone numbers
        left, pieces = list(digits), []
        for token in reversed(body):
            pieces.append((left.pop() if left else "") if token in ("0", "#", "?") else _literal(token))
        digits = "".join([*left, *reversed(pieces)])
    return f"{digits}.{fraction}" if fraction else digits
