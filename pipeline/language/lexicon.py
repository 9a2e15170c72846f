"""The word lists, and what can be told from one word alone."""

import re
from collections.abc import Iterable, Sequence
from importlib import resources

Words = Sequence[str]


def _read_lists() -> dict[str, frozenset[str]]:
    text = resources.files(__package__).joinpath("words.txt").read_text(encoding="utf-8")
    sections = re.findall(r"^\[(.+)\]\n([^\[]*)", text, re.MULTILINE)
    return {name: frozenset(words.split()) for name, words in sections}


LISTS = _read_lists()
DETERMINERS, PREPOSITIONS, ADVERBS = LISTS["determiners"], LISTS["prepositions"], LISTS["adverbs"]
PEOPLE = LISTS["one person"] | LISTS["kin"] | LISTS["acquaintances"]
ROLES = PEOPLE | LISTS["pets"]
PRONOUNS = frozenset({"i", "we", "you", "he", "she", "it", "they"})
FIRST_PERSON = frozenset({"i", "we", "my", "our", "me", "us", "mine", "ours"})
CONJUNCTIONS = frozenset({"and", "or", "but", "&"})
FUNCTION_WORDS = DETERMINERS | PREPOSITIONS | PRONOUNS | FIRST_PERSON | CONJUNCTIONS | LISTS["subordinators"]
SAME_WORDS = dict(pair.split("=") for pair in LISTS["same words"])
_TALK = ("adverbs", "degree", "commands", "moods", "passing things", "passing times", "vague", "particles")
_STOCK = FUNCTION_WORDS.union(*(LISTS[name] for name in (*_TALK, "small talk")))
OPENING, CLOSING = "\"'“‘([*", "\"'”’)]*,.;:!?…"  # noqa: RUF001


def key(word: str) -> str:
    """The form in which a word is looked up."""
    return word.lstrip(OPENING).rstrip(CLOSING).replace("\u2019", "'").lower()


def keys(words: Iterable[str]) -> list[str]:
    return [key(word) for word in words]


def text_of(words: Iterable[str]) -> str:
    return " ".join(words).strip(" ,;:")


def sentence_of(words: Iterable[str], mark: str = ".") -> str:
    text = text_of(words)
    first = text.partition(" ")[0]
    # "iPhone" and "db-3" are values, and keep their case.
    start = text[:1].upper() if first.islower() and first.replace("'", "").isalpha() else text[:1]
    return start + text[1:] + ("" if text.endswith((".", "!", "?")) else mark)


def is_possessive(word: str) -> bool:
    return key(word).endswith("'s") or word.endswith(("s'", "s\u2019"))


def is_capitalised(word: str) -> bool:
    return word.lstrip(OPENING)[:1].isupper() and key(word) not in FUNCTION_WORDS


def is_stock(word: str) -> bool:
    """Whether a word belongs to grammar or small talk, and so is unlikely to be a value."""
    found = key(word)
    return found in _STOCK or "'" in found or not any(map(str.isalnum, found)) or found.endswith("ously")


def is_plural(word: str) -> bool:
    found = key(word)
    regular = found.endswith("s") and not found.endswith(("ss", "us", "is", "'s"))
    return regular or found in ("children", "people", "men", "women")


def shape(word: str) -> str:
    """The sort of value that a word is, or nothing."""
    found = key(word)
    if re.fullmatch(r"\d\d?(:\d\d([ap]m)?|([.:]\d\d)?[ap]\.?m)|noon|midnight", found):
        return "clock"
    if any(letter.isdigit() for letter in found) or found.partition("-")[0] in LISTS["numbers"]:
        return "number"
    return next((name for name in ("days", "months", "colours") if found in LISTS[name]), "")


def is_time(words: Words) -> bool:
    found = keys(words)
    if any(shape(word) in ("clock", "days", "months") or word in LISTS["times"] for word in found):
        return True
    patterns = (
        r"(at|until|by) (\d\d?|five|six|seven|eight|nine|ten|eleven)( sharp)?|(in|since|until) [12]\d{3}"
    )
    return bool(re.fullmatch(patterns + r"|(on )?(the \d+(st|nd|rd|th)|\d+[-/]\d+[-/]\d+)", " ".join(found)))


def content(words: Iterable[str]) -> set[str]:
    """The words that carry meaning, for comparing two texts."""
    stems = (key(word).removesuffix("'s") for word in words)
    return {SAME_WORDS.get(stem, stem) for stem in stems if stem and stem not in FUNCTION_WORDS}
