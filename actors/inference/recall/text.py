"""Cutting and comparing text, by Unicode's classes alone, so that every language is treated alike."""

import re
import unicodedata

# Scripts without spaces are taken a character at a time.
WORD = re.compile(r"[\u2e80-\u9fff]|[^\W_\u2e80-\u9fff]+(?:\+\+|#)?")
_OPERATOR = re.compile(r"(?<=\d)\s*[-*/.:,^%]\s*(?=\d)|(?<![^\s(])-(?=\d)|(?<=\w)#|(?<=\d)\s+(?=\d)")


def folded(text: str) -> str:
    """Without case or accents."""
    if not text.isascii():
        text = "".join(
            each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each)
        )
    return text.casefold()


def words(text: str) -> list[str]:
    return WORD.findall(folded(text))


def spellings(text: str) -> tuple[str, str]:
    """The text without case, spaces or punctuation: with the signs that tell 5-3 from 5/3, and without."""
    text = unicodedata.normalize("NFKC", text).casefold().strip()
    pieces, signs = _OPERATOR.split(text), [sign.strip() or " " for sign in _OPERATOR.findall(text)]
    bare = ["".join(each for each in piece if _is_written(each)) for piece in pieces]
    signed = "".join(piece + sign for piece, sign in zip(bare, [*signs, ""], strict=True))
    return signed or text, "".join(bare) or text


def _is_written(character: str) -> bool:
    return character.isalnum() or (character != "`" and unicodedata.category(character)[0] in "MS")
