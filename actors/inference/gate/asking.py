"""Finding the parts of a message that ask for something."""

import re
from dataclasses import dataclass

from afterturn.actors.inference.gate.words import AUXILIARIES, QUESTION_WORDS, words

_MAX_WORDS = 60
_RUN_ON = 25  # words without punctuation
_READ_CHARACTERS = 200_000  # of each end of a message
_WH, _AUXILIARY = "|".join(sorted(QUESTION_WORDS)), "|".join(sorted(AUXILIARIES))
_FILLER = r"(?:(?:and|but|so|also|now|then|ok|okay|oh|hey|hi|please|just|anyway|btw|quick question)\W+)*"
_PREPOSITION = r"(?:(?:in|on|at|to|for|from|of|by|with|under|during) )?"
_REQUEST = (
    r"(?:tell|remind|give) (?:me|us)|let me know|any idea|(?:do|did|can|could) you (?:know|remember|recall)"
    r"|i(?: have|'ve| keep)? (?:forg[eo]t\w*|wonder)|(?:was|am|i'm) (?:wondering|curious)"
    r"|(?:n't|cannot|cant|dont|not|never) (?:remember|recall)|(?:need|want|like) to know"
)
_OPENS = re.compile(
    rf"\W*{_FILLER}(?:{_PREPOSITION}(?:{_WH})(?:'?s)?|{_AUXILIARY}|name|state|list|describe|explain|recall)\b",
    re.IGNORECASE,
)
_ASKS = re.compile(rf"[?¿؟\uff1f]|\b(?:{_REQUEST})\b|\b(?:is|was|by|in) (?:{_WH})\W*$", re.IGNORECASE)
_INNER_OPENING = re.compile(
    rf"\b(?:{_REQUEST}|{_PREPOSITION}(?:{_WH})(?:'?s|(?: \w+){{0,3}}? (?:{_AUXILIARY}))|who \w+ed)\b",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(
    r"(?<=[?!])\s+|(?<=[。\uff1f\uff01])|\n+|(?<=\.)(?<!\b\w\.)(?<!\b(?:mr|ms|dr|st|jr|mt|vs)\.)(?<!\bmrs\.)\s+",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r"[,;:]\s+|\s+[-\u2013\u2014]+\s+|\u2014|\s+(?=(?:because|since|so that|so i) )")
_JOINER = re.compile(r" (?=(?:and|but|so|because|anyway|also|then|thanks|i|we|it|the) )", re.IGNORECASE)


@dataclass(frozen=True)
class Span:
    text: str
    # What the message says just before, where a pronoun's subject may be.
    before: str
    asks: bool


def spans(message: str) -> list[Span]:
    """Sentences, and the questions inside them, in the order of the message."""
    if len(message) > 2 * _READ_CHARACTERS:
        message = f"{message[:_READ_CHARACTERS]}\n{message[-_READ_CHARACTERS:]}"
    found: list[Span] = []
    before = ""
    for sentence in filter(None, map(str.strip, _SENTENCE_END.split(message.replace("\u2019", "'")))):
        asks = _is_question(sentence)
        if len(sentence.split()) <= _MAX_WORDS:
            found.append(Span(sentence, before, asks))
        clauses = _CLAUSE_END.split(sentence)
        for place, clause in enumerate(clauses):
            lead = f"{before} {', '.join(clauses[max(place - 3, 0) : place])}".strip()
            if len(clause.split()) > _RUN_ON or not _OPENS.match(clause):
                found += _inside(clause, lead)
            elif len(clauses) > 1 and len(words(clause)) > 2:
                found.append(Span(clause, lead, True))
        before = sentence[-400:]
    return found


def _is_question(text: str) -> bool:
    return bool(_OPENS.match(text) or _ASKS.search(text))


def _inside(clause: str, before: str) -> list[Span]:
    """Questions that no punctuation sets apart. Where one ends is unknown, so each likely end is tried."""
    found = []
    for opening in _INNER_OPENING.finditer(clause):
        rest = clause[opening.start() : opening.start() + 200]
        lead = f"{before} {clause[max(opening.start() - 200, 0) : opening.start()]}".strip()
        ends = [joiner.start() for joiner in _JOINER.finditer(rest, len(opening[0]) + 4)][:3]
        if len(rest.split()) <= _RUN_ON:
            ends = [len(rest), *(ends if len(clause.split()) > _RUN_ON else [])]
        found += [Span(rest[:end], lead, True) for end in ends or [len(" ".join(rest.split()[:10]))]]
    return found
