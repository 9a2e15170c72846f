"""A text taken apart for comparison: its words, whom it is about, and what kind of answer it wants."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise

from afterturn.actors.inference.recall import lexicon
from afterturn.actors.inference.recall.vocabulary import Vocabulary, Word
from afterturn.actors.inference.recall.words import (
    AUXILIARIES,
    FIRST_PERSON,
    FUNCTION_WORDS,
    QUESTION_WORDS,
    cased_words,
)

_MAX_WORDS = 80
_WHAT = r"\b(?:what|which) (?:is |s |was )?(?:the )?(?:\w+ )?"
_WANTS = {
    "place": rf"\bwhere|{_WHAT}(?:city|town|country|place|street|state|village|address|floor|location"
    r"|room|building|spot|area|island)\b",
    "time": rf"\bwhen\b(?! (?:i|we|he|she|it|my)\b)|{_WHAT}(?:time|day|date|year|month)\b|\bbirthday\b"
    r"|\bhow (?:long ago|far back|early|late|soon)\b",
    "person": r"\bwho(?:m|se)?\b|\bname\b|\bcalled\b",
    "age": r"\bhow old\b|\bage\b",
    "amount": r"\bhow (?:many|much)\b",
    "length": r"\bhow (?:long|far|tall|big|heavy|high|fast)\b(?! ago| back)",
    "frequency": r"\bhow (?:often|frequently)\b",
    "colour": r"\bcolou?r\b",
    "reason": r"\bwhy\b|\bhow come\b",
}
_TONES = {
    "advice": r"\b(?:recommend|suggest|tips?|ideas|advice|good(?! at)|best(?! friend| man|$))\b",
    "should": r"\bshould\b",
    "how": r"\bhow (?:to|is|are|do|does|can|should|could|would)\b",
    "general": r"(?<!my )(?<!our )(?<! i )(?<! we )\b(?:typical|average|usual|common|popular|normal|general"
    r"|explain|world|mean|famous|history|origin|difference|benefits|symptoms|causes)(?:ly)?\b",
    "can": r"\b(?:can|could|would) (?:i|we|my|our)\b(?! find| not| t )|\bif (?:i|we|my)\b|\bwhy\b"
    r"|\bwrong\b|\bdo i need\b|^is it\b",
    "task": r"^(?:please )?(?:(?:can|could|would|will) you (?:please )?)?(?:write|draft|compose|translate"
    r"|summari[sz]e|make|create|plan|help|fix|suggest|recommend|generate)\b",
}
# "Tell me" and "do you know" say nothing of whose fact is wanted.
_COURTESY = re.compile(
    r"\b(?:(?:tell|remind|give|show) (?:me|us)|i (?:was|am|m) (?:wondering|curious)|i wonder|let me know"
    r"|i (?:d like|would like|want|need) to know)\b"
)
_BARE_KIN = re.compile(
    r"(?:^|(?<=\bis )|(?<=\bwas )|(?<=\bdoes )|(?<=\bdid )|(?<='s )|(?<=\bof )|(?<=\bfor ))"
    r"(?:m[uo]m|dad|grand(?:ma|pa|d?ad)|granny)\b",
    re.IGNORECASE,
)
_DENIES = re.compile(r"(?<!and )\b(?:not|t|never|dont|doesnt|didnt|cant|isnt)\b")
_INDEFINITE = re.compile(r"\b(?:an?|some|any) (\w+)(?: (\w+))?")


@dataclass(frozen=True)
class Reading:
    words: list[Word]
    # Words that stand next to each other.
    pairs: list[tuple[Word, Word]]
    # What follows "my" or "our", and failing that, "the".
    subject: list[Word]
    # The people and pets among "my ...", and the names that they, or the sentence's subject, are given.
    owners: list[Word]
    called: list[Word]
    # What follows "the", and what follows "a" or "some".
    definite: list[Word]
    indefinite: list[Word]
    wants: frozenset[str]
    tones: frozenset[str]
    personal: bool
    possessive: bool
    of_yours: bool
    negated: bool
    yes_or_no: bool


def read(text: str, vocabulary: Vocabulary) -> Reading:
    cased = cased_words(_BARE_KIN.sub(r"my \g<0>", text[: 20 * _MAX_WORDS]))[:_MAX_WORDS]
    lower = [word.casefold() for word in cased]
    content = _content(cased, vocabulary)
    whole = " ".join(lower)
    said = set(_COURTESY.sub("", whole).split())
    owned = [content[word] for word in _after(("my", "our"), lower)]
    indefinite = [word for found in _INDEFINITE.findall(whole) for word in found]
    return Reading(
        words=list(content.values()),
        pairs=[
            (content[one], content[two]) for one, two in pairwise(lower) if one in content and two in content
        ],
        subject=owned or [content[word] for word in _after(("the",), lower)],
        owners=[word for word in owned if _is_being(word)],
        called=_called(lower, content),
        definite=[content[word] for word in _after(("the",), lower)],
        indefinite=[content[word] for word in indefinite if word in content],
        wants=frozenset(kind for kind, pattern in _WANTS.items() if re.search(pattern, whole)),
        tones=frozenset(tone for tone, pattern in _TONES.items() if re.search(pattern, whole)),
        personal=bool(said & FIRST_PERSON),
        possessive=bool(said & {"my", "our", "mine", "ours"}),
        of_yours="your" in said,
        yes_or_no=not said & QUESTION_WORDS and bool(AUXILIARIES.intersection(lower[:1])),
        negated=bool(_DENIES.search(whole)),
    )


def _content(cased: list[str], vocabulary: Vocabulary) -> dict[str, Word]:
    """Capitals mark names where they are used, and tell nothing in a text that is all in one case."""
    has_case = any(word.islower() for word in cased)
    content: dict[str, Word] = {}
    for before, written in pairwise(["my", *cased]):
        word = written.casefold()
        if word not in FUNCTION_WORDS:
            content.setdefault(word, vocabulary[word])
            if has_case and written[0].isupper() and before.lower() not in ("my", "our"):
                content[word] = replace(content[word], namelike=1.0)
    return content


def _after(markers: tuple[str, ...], text: list[str]) -> list[str]:
    """Up to two words after each marker, and after an 's that follows: enough for "my best friend's dog"."""
    found: list[str] = []
    room = 0
    for before, word in pairwise(["", *text]):
        if word in markers or (word == "s" and found[-1:] == [before]):
            room = 2
        elif room and word not in FUNCTION_WORDS:
            found.append(word)
            room = 0 if lexicon.is_a("being", lexicon.senses(word)) else room - 1
        else:
            room = 0
    return found


def _called(text: list[str], content: dict[str, Word]) -> list[Word]:
    """Names that open the text or follow a being, as in "my dog Rex" and "my dog is called Rex"."""
    found, expected = [], True
    for word in text:
        known = content.get(word)
        if expected and known and known.namelike > 0.7 and not known.is_number:
            found.append(known)
        elif word not in ("is", "s", "name", "called", "named"):
            expected = known is not None and _is_being(known)
    return found


def _is_being(word: Word) -> bool:
    return lexicon.is_a("being", word.senses) and word.namelike < 0.5
