"""Keys and card numbers that their form gives away. A password in plain words is the classifier's to find."""

import re
from functools import cache
from typing import Any

# Patterns can be slow on a very long line.
_PIECE, _OVERLAP, _MOST = 2000, 200, 100_000
_CODE, _LEAD, _MOST_CODES = 4, 7, 4
_CARD = re.compile(r"(?<![\d.-])[3-6](?:[ -]?\d){13,18}(?![\d-])")
# These take any long number, hash or address for a secret.
_TOO_EAGER = ("Base64HighEntropyString", "HexHighEntropyString", "IPPublicDetector")


def holds_secret(text: str) -> bool:
    if any(_passes_luhn(found[0]) for found in _CARD.finditer(text)):
        return True
    pieces = (text[start : start + _PIECE + _OVERLAP] for start in range(0, min(len(text), _MOST), _PIECE))
    # `analyze_string` only matches. It is `verify` that would send a key to its provider.
    return any(any(each.analyze_string(piece)) for piece in pieces for each in _detectors())


def before_codes(sentence: str) -> list[str]:
    """Each word that is long and has a digit, with the few words before it, unless that is all there is."""
    parts = sentence.split()
    ends = [end for end, part in enumerate(parts, 1) if len(part) >= _CODE and any(map(str.isdigit, part))]
    found = (" ".join(parts[max(end - _LEAD, 0) : end]) for end in ends[:_MOST_CODES])
    return [each.rstrip(",;") for each in found if each != sentence]


def _passes_luhn(number: str) -> bool:
    digits = [int(each) for each in reversed(number) if each.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * each, 10)) for each in digits[1::2])) % 10 == 0


@cache
def _detectors() -> list[Any]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    classes: dict[str, Any] = get_mapping_from_secret_type_to_class()
    return [each() for each in classes.values() if each.__name__ not in _TOO_EAGER]
