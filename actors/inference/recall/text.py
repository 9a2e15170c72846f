"""Cutting and comparing text, by Unicode's classes alone, so that every language is treated alike."""

import re
import unicodedata

# Scripts without spaces are taken a character at a time.
# Python counts no combining mark as a letter, so those of Latin and of Indic scripts are named.
WORD = re.compile(
    r"[\u2e80-\u9fff]|(?:[^\W_\u2e80-\u9fff]|[\u0300-\u036f\u0900-\u0963\u0980-\u0dff])+(?:\+\+|#)?"
)
# A full stop after a short word with a capital is taken for an abbreviation's.
_SENTENCE_END = re.compile(
    r"(?<=[.!?؟])(?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.)(?<!\b[A-Z][a-z]s\.)\s+|(?<=[。\uff01\uff1f])|\n"
)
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


def sentences(text: str) -> list[str]:
    return [each.strip() for each in _SENTENCE_END.split(text) if WORD.search(each)]


def has_question_mark(text: str) -> bool:
    return any(mark in text for mark in "?\uff1f؟")


def spellings(text: str) -> tuple[str, str]:
    """The text without case, spaces or punctuation: with the signs that tell 5-3 from 5/3, and without."""
    text = unicodedata.normalize("NFKC", text).casefold().strip()
    pieces, signs = _OPERATOR.split(text), [sign.strip() or " " for sign in _OPERATOR.findall(text)]
    bare = ["".join(each for each in piece if _is_written(each)) for piece in pieces]
    signed = "".join(piece + sign for piece, sign in zip(bare, [*signs, ""], strict=True))
    return signed or text, "".join(bare) or text


def _is_written(character: str) -> bool:
    return character.isalnum() or (character != "`" and unicodedata.category(character)[0] in "MS")
