"""Words, and the few lists of them that afterturn has."""

import re
import tomllib
from importlib import resources

TABLES = tomllib.loads(resources.files(__package__).joinpath("words.toml").read_text("utf-8"))
GLUE, NEGATIONS, PRONOUNS, MORNINGS = (
    frozenset(TABLES[name].split()) for name in ("glue", "negations", "pronouns", "mornings")
)
# Scripts with no spaces count each character as a word. A figure keeps its marks: 3.50, 14:30, 1,200.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|(?<=\d)[.,:/-](?=\d))+")


def words(text: str) -> list[str]:
    return WORD.findall(text)


def keys(text: str) -> list[str]:
    return words(text.casefold())


def names_and_figures(text: str) -> list[str]:
    """A capital that only opens a sentence does not make a name."""
    return [
        found[0]
        for found in WORD.finditer(text)
        if any(map(str.isdigit, found[0]))
        or (found[0][1:] and not found[0].islower() and found[0].lower() != found[0] and not _opens(found))
    ]


def as_sentence(text: str) -> str:
    first = text.split()[0] if text.strip() else ""
    text = (
        text[0].upper() + text[1:]
        if first.replace("'", "").rstrip(",").isalpha() and first.islower()
        else text
    )
    return text + "." * (text[-1:].isalnum() and text[-1:] < "\u3000")


def question_topic(question: str) -> str:
    """Questions that differ only in case, spacing or their last mark are one question."""
    return " ".join(question.casefold().split()).rstrip("?!. ")


def _opens(word: re.Match[str]) -> bool:
    before = word.string[max(word.start() - 4, 0) : word.start()].rstrip(" \"'(¿¡*")
    return before[-1:] in ("", ".", "!", "?", "\n")
