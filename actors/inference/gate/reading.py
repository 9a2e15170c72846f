"""A text taken apart for comparison: its words, whom it is about, and what kind of answer it wants."""

import re
from dataclasses import dataclass, replace

from afterturn.actors.inference.gate import lexicon
from afterturn.actors.inference.gate.vocabulary import Vocabulary, Word
from afterturn.actors.inference.gate.words import FIRST_PERSON, FUNCTION_WORDS, cased_words

_MAX_WORDS = 80
_WHAT = r"\b(?:what|which) (?:is |was )?(?:the )?(?:\w+ )?"
_WANTS = {
    "place": rf"\bwhere|{_WHAT}(?:city|town|country|place|street|state|village|address|floor|room|location)\b",
    "time": rf"\bwhen\b(?! (?:i|we|he|she|it|my)\b)|{_WHAT}(?:time|day|date|year|month)\b|\bbirthday\b",
    "person": r"\bwho(?:m|se)?\b|\bname\b|\bcalled\b",
    "age": r"\bhow old\b|\bage\b",
    "amount": r"\bhow (?:many|much)\b",
    "length": r"\bhow (?:long|far|tall|big|heavy|high|fast)\b",
    "frequency": r"\bhow (?:often|frequently)\b",
    "colour": r"\bcolou?r\b",
    "reason": r"\bwhy\b|\bhow come\b",
}
_WANTED = {kind: re.compile(pattern) for kind, pattern in _WANTS.items()}
# "Tell me" and "do you know" say nothing of whose fact is wanted.
_COURTESY = re.compile(
    r"\b(?:(?:can|could|would|do|did) you (?:please |still |happen to )?(?:know|remember|recall|tell|remind|give)"
    r"(?: me| us)?|(?:tell|remind|give|show) (?:me|us)|i (?:was|am|m) (?:wondering|curious)|thank you"
    r"|i wonder|i (?:d like|would like|want|need) to know|let me know|do you)\b"
)
_ADVICE = re.compile(
    r"\bhow (?:to|(?:do|can|should|could|would) (?:i|we|you))\b|\b(?:recommend|suggest|tips?|ideas|advice|good"
    r"|best(?! friend| man)|typical|average|usual|common|popular|normal|people|most|general|explain)(?:ly)?\b"
)
_TASK = re.compile(
    r"^(?:please )?(?:(?:can|could|would|will) you (?:please )?)?(?:write|draft|compose|translate|summari[sz]e"
    r"|make|create|plan|help|fix|suggest|recommend|generate)\b"
)
_INDEFINITE = re.compile(r"\b(?:an?|some|any) (\w+)(?: (\w+))?")


@dataclass(frozen=True)
class Reading:
    words: list[Word]
    # What follows "my" or "our", and failing that, "the".
    subject: list[Word]
    # What follows "a" or "some".
    indefinite: list[Word]
    wants: frozenset[str]
    personal: bool
    possessive: bool
    addresses_you: bool
    seeks_advice: bool
    sets_task: bool

    @property
    def beings(self) -> list[Word]:
        return [word for word in self.words if lexicon.is_a("being", word.senses) and word.namelike < 0.5]


def read(text: str, vocabulary: Vocabulary) -> Reading:
    cased = cased_words(text)[:_MAX_WORDS]
    lower = [word.casefold() for word in cased]
    # Capitals help where they are used, and tell nothing in a text that is all in one case.
    has_case = any(word.islower() for word in cased)
    content: dict[str, Word] = {}
    for place, (word, written) in enumerate(zip(lower, cased, strict=True)):
        if word not in FUNCTION_WORDS:
            content.setdefault(word, vocabulary[word])
            if has_case and place and written[0].isupper() and (lower[place - 1] not in ("my", "our")):
                content[word] = replace(content[word], namelike=1.0)
    whole = " ".join(lower)
    plain = _COURTESY.sub("", whole)
    said = set(plain.split())
    indefinite = [word for found in _INDEFINITE.findall(whole) for word in found]
    return Reading(
        words=list(content.values()),
        subject=[content[word] for word in _after(("my", "our"), lower) or _after(("the",), lower)],
        indefinite=[content[word] for word in indefinite if word in content],
        wants=frozenset(kind for kind, pattern in _WANTED.items() if pattern.search(whole)),
        personal=bool(said & FIRST_PERSON),
        possessive=bool(said & {"my", "our", "mine", "ours"}),
        addresses_you=bool(said & {"you", "your"}),
        seeks_advice=bool(_ADVICE.search(plain)),
        sets_task=bool(_TASK.search(whole)),
    )


def _after(markers: tuple[str, ...], text: list[str]) -> list[str]:
    """The one or two words after each marker: enough for "my best friend", and seldom a verb."""
    found = []
    for place, word in enumerate(text):
        if word in markers:
            for following in text[place + 1 : place + 3]:
                if following in FUNCTION_WORDS:
                    break
                found.append(following)
                if lexicon.is_a("being", lexicon.senses(following)):
                    break
    return found
