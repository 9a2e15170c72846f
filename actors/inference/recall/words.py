"""Words as the gate compares them: without case, accents or endings."""

import re
import unicodedata
from functools import lru_cache


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


QUESTION_WORDS = word_set("what which who whom whose where when why how whereabouts")
AUXILIARIES = word_set("am is are was were do does did have has had can could will would should shall may")
FIRST_PERSON = word_set("i me my mine myself we us our ours")
PRONOUNS = word_set("he him his she her hers it its they them their")
FUNCTION_WORDS = (
    QUESTION_WORDS
    | AUXILIARIES
    | FIRST_PERSON
    | PRONOUNS
    | word_set(
        """a an the this that these those there here you your yours of in on at to for from by with about as
        into onto over under up down out off and or but if so than then because be been being having doing
        not no yes s t d m ll re ve don doesn didn isn aren wasn won might must any some one each every all
        also too very just really still again now ever currently exactly actually please tell remind know
        remember recall forget forgot forgotten wonder wondering say said told mention mentioned ask quick
        question hey hi hello ok okay oh um well anyway btw sorry thanks thank kind sort type thing get got
        go goes going need want like give let happen days nowadays way whether while before after during
        many much such something anything someone ones though together mostly these
        lol tbh dont doesnt didnt cant isnt usually normally always"""
    )
)
_SPELLED_OUT = {
    **{f"{word}s": f"{word} is" for word in ("what", "where", "who", "when", "how")},
    "im": "i am",
    "ive": "i have",
    "u": "you",
    "ur": "your",
    "pls": "please",
    "wat": "what",
    "abt": "about",
    "rn": "now",
}
_COMPOUNDS = re.compile(
    r"\b(?:(wi)-(fi)|(e)-(mail)|(co)-(\w+)|(stand)-(up)|(in)[- ](laws?))\b", re.IGNORECASE
)
# Scripts without spaces are taken a character at a time.
_WORD = re.compile(r"[\u2e80-\u9fff]|[^\W_\u2e80-\u9fff]+(?:\+\+|#)?")
_OPERATOR = re.compile(r"(?<=\d)\s*[-*/.:,^%]\s*(?=\d)|(?<![^\s(])-(?=\d)|(?<=\w)#|(?<=\d)\s+(?=\d)")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|(?<!s)s)$")
_LETTERS = "abcdefghijklmnopqrstuvwxyz"


def cased_words(text: str) -> list[str]:
    if not text.isascii():
        text = "".join(each for each in unicodedata.normalize("NFKD", text) if not _is_mark(each))
    text = _COMPOUNDS.sub(lambda found: "".join(filter(None, found.groups())), text)
    return [part for word in _WORD.findall(text) for part in _SPELLED_OUT.get(word.lower(), word).split()]


def words(text: str) -> list[str]:
    return [word.casefold() for word in cased_words(text)]


@lru_cache(maxsize=65_536)
def stem(word: str) -> str:
    if not word.isalpha():
        return word
    root = _ENDING.sub("", word)
    if len(root) > 3:
        root = re.sub(r"([^s])\1$", r"\1", root.removesuffix("e"))
    return root[:-1] + "i" if len(root) > 3 and root.endswith("y") else root


def stems(text: str) -> set[str]:
    return {stem(word) for word in words(text) if word not in FUNCTION_WORDS}


def spellings(text: str) -> tuple[str, str]:
    """The text without case, spaces or punctuation: with the signs that tell 5-3 from 5/3, and without."""
    text = unicodedata.normalize("NFKC", text).casefold().strip()
    pieces, signs = _OPERATOR.split(text), [sign.strip() or " " for sign in _OPERATOR.findall(text)]
    bare = ["".join(each for each in piece if _is_written(each)) for piece in pieces]
    signed = "".join(piece + sign for piece, sign in zip(bare, [*signs, ""], strict=True))
    return signed or text, "".join(bare) or text


def swaps(word: str) -> set[str]:
    return {word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in range(len(word) - 1)}


def slips(word: str) -> set[str]:
    """What one slip of a finger could have turned into this word."""
    cuts = [(word[:index], word[index:]) for index in range(len(word) + 1)]
    found = swaps(word)
    if len(word) > 3:
        found |= {head + letter + tail for head, tail in cuts for letter in _LETTERS}
    if len(word) > 4:  # shorter ones are too often other names
        found |= {head + letter + tail[1:] for head, tail in cuts if tail for letter in ["", *_LETTERS]}
    return found


def _is_mark(character: str) -> bool:
    return unicodedata.category(character)[0] == "M"


def _is_written(character: str) -> bool:
    return character.isalnum() or (character != "`" and unicodedata.category(character)[0] in "MS")
