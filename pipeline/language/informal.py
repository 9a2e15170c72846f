"""Putting back what people leave out when they chat: spellings, commas and the subject."""

import re

from afterturn.pipeline.language import verbs
from afterturn.pipeline.language.lexicon import (
    ADVERBS,
    DETERMINERS,
    LISTS,
    PREPOSITIONS,
    PRONOUNS,
    Words,
    is_capitalised,
    key,
    keys,
)

_SPELLINGS = dict(pair.split("=") for pair in LISTS["chat spellings"])
_SPELLED = re.compile(rf"(?<!\S)(?:{'|'.join(_SPELLINGS)})(?=[ ,])")
_AND = re.compile(r"(?<=\w) n (?=(?:i|im|my|we|our|he|hes|she|shes|it|its|they) )")
_DRAWN_OUT = re.compile(r"\b(?:(lmao)o+|(lol)l+|(omg)g+|(ugh)h+|(so)oo+|(hey)y+|(wait)t+|(ok)k+)\b", re.I)
# In the middle of a message these stand where a comma would.
_LAUGH = re.compile(r"(?<=[\w)]),? (?:lol|lmao|ha(?:ha)+|tbh|ngl|smh|omg),? (?=\w)")
_OPENS_STATE = re.compile(r"(?:allergic to|originally from|born (?:in|and)|not (?:much of )?an?) ", re.I)
_SPEAKERS = {"cant", "can't", "cannot", "live", "work", "need", "gave", "went", "love", "hate", "used"}


def tidied(message: str) -> str:
    text = _SPELLED.sub(lambda found: _SPELLINGS[found[0]], _AND.sub(" and ", message))
    return _LAUGH.sub(", ", _DRAWN_OUT.sub(lambda found: found[found.lastindex or 0], text))


def with_speaker(words: Words) -> Words:
    """ "Took up fencing" and "been living in Hull" are said of the speaker."""
    at = next((at for at, word in enumerate(words) if key(word) not in ADVERBS), len(words))
    if len(words) < at + 3 and not _OPENS_STATE.match(" ".join(words)):
        return words
    opened = [words[0].lower(), *words[1:]]
    if _OPENS_STATE.match(" ".join(words)):
        return ["I", "was" if opened[0] == "born" else "am", *opened]
    verb, following = keys(words[at : at + 2])
    if verb == "been":
        return ["I", "have", *opened]
    if following in PRONOUNS - {"it"} or any(map(verbs.is_auxiliary, words[at + 1 : at + 4])):
        return words
    past = verbs.is_known(verb) and verbs.analyse(verb)[1] == "past" and not verbs.is_auxiliary(verb)
    leads_on = following in DETERMINERS | PREPOSITIONS | LISTS["particles"] or is_capitalised(words[at + 1])
    return ["I", *opened] if verb in _SPEAKERS or (past and (leads_on or at)) else words
