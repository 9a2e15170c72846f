"""Finding the parts of a message that ask for something."""

import re
from dataclasses import dataclass

from afterturn.actors.inference.recall.words import AUXILIARIES, FUNCTION_WORDS, QUESTION_WORDS, words

_MAX_WORDS = 60
_RUN_ON = 25  # words without punctuation
_READ_CHARACTERS = 30_000  # of each end of a message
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
_ASKED_FOR = r"(?! (?:the|an?|my|our|i|we|he|she|it|they|you) )(?: \w+){0,3}?"
_QUESTION_WORD = re.compile(rf"\b{_PREPOSITION}(?:{_WH})(?:'?s)? ", re.IGNORECASE)
_INNER_OPENING = re.compile(
    rf"\b(?:{_REQUEST}|{_PREPOSITION}(?:{_WH})(?:'?s|{_ASKED_FOR} (?:{_AUXILIARY}))|who \w+(?:ed|s))\b",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(
    r"(?<=[?!])\s|(?<=[。\uff1f\uff01])|\n+|(?<=\.)(?<!\b\w\.)(?<!\b(?:mr|ms|dr|st|jr|mt|vs)\.)(?<!\bmrs\.)\s",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(
    r"[,;:]\s|\s[-\u2013]+\s|\u2014|\s(?=(?:because|since|so that|so [iI]) )"
    r"|(?<=\w) (?=(?:The|It|We|This|There|Anyway|Also|Thanks) [a-z])"
)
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
            elif len(clauses) > 1 and len(words(clause)) > 2 and (asks or _INNER_OPENING.search(clause)):
                found.append(Span(clause, lead, True))
        before = sentence[-400:]
    return found


def endings(message: str) -> list[str]:
    """The last words of a long message, the longest run first. Nothing may mark where a key starts."""
    last = message[-2000:].split()
    runs = range(min(len(last), _MAX_WORDS), 3, -1) if len(last) > _MAX_WORDS else ()
    return [" ".join(last[-length:]) for length in runs]


def _is_question(text: str) -> bool:
    return bool(_OPENS.match(text) or _ASKS.search(text))


def _inside(clause: str, before: str) -> list[Span]:
    """Questions that no punctuation sets apart. Where one ends is unknown, so each likely end is tried."""
    found = []
    openings = {opening.start(): opening for opening in _INNER_OPENING.finditer(clause)}
    if len(clause.split()) > _MAX_WORDS:  # with no punctuation at all, a question word near the end will do
        openings |= {each.start(): each for each in _QUESTION_WORD.finditer(clause, len(clause) - 120)}
    for _, opening in sorted(openings.items()):
        rest = clause[opening.start() : opening.start() + 200]
        lead = f"{before} {clause[max(opening.start() - 200, 0) : opening.start()]}".strip()
        ends = [joiner.start() for joiner in _JOINER.finditer(rest, len(opening[0]) + 4)]
        ends = [end for end in ends if rest[:end].split()[-1].lower() not in FUNCTION_WORDS][:2]
        if len(rest.split()) <= _RUN_ON:
            ends = [*(ends if len(clause.split()) > _RUN_ON else []), len(rest)]
        found += [Span(rest[:end], lead, True) for end in ends or [len(" ".join(rest.split()[:10]))]]
    return found
