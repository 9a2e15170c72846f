"""Saying the user's words back to them: "my" becomes "your"."""

from dataclasses import replace

from afterturn.pipeline.language.clauses import Clause
from afterturn.pipeline.language.lexicon import ADVERBS, CLOSING, OPENING, Words, is_capitalised, key, keys
from afterturn.pipeline.language.subjects import in_running_text

_TURNED = {
    **dict.fromkeys(("i", "we", "me", "us"), "you"),
    **dict.fromkeys(("my", "our"), "your"),
    **dict.fromkeys(("mine", "ours"), "yours"),
    **dict.fromkeys(("i'm", "im", "we're"), "you're"),
    **dict.fromkeys(("i've", "ive", "we've"), "you've"),
    **dict.fromkeys(("i'll", "we'll"), "you'll"),
    **dict.fromkeys(("i'd", "we'd"), "you'd"),
    "myself": "yourself",
    "ourselves": "yourselves",
}
_TO_ASSISTANT = {"you": "I", "your": "my", "you're": "I'm"}
_AGREEING = {"am": "are", "was": "were", "wasn't": "weren't"}


def turned(words: Words) -> list[str]:
    """Titles and quotations, such as "My Way", stay as they are."""
    result: list[str] = []
    quoting = speaker = False
    addressed = bool(words) and key(words[0]) in _TO_ASSISTANT
    for at, word in enumerate(words):
        found = key(word)
        quoting |= word.startswith(('"', "“"))
        opens = not at or words[at - 1].endswith((".", "!", "?"))
        numeral = found == "i" and at > 1 and is_capitalised(words[at - 1]) and words[at - 1][-1] != ","
        titled = not opens and (numeral or (word[:1].isupper() and found.partition("'")[0] != "i"))
        new = None
        if speaker and found in _AGREEING:
            new = _AGREEING[found]
        elif addressed and at == 1 and key(words[0]) == "you":
            new = {"are": "am", "were": "was"}.get(found)
        elif not quoting and not titled:
            new = _TURNED.get(found) or (_TO_ASSISTANT.get(found) if addressed else None)
        speaker = (found == "i" and new is not None) or (speaker and found in ADVERBS)
        if new is not None:
            new = new.capitalize() if opens and at else new
            new = word.replace(word.lstrip(OPENING).rstrip(CLOSING), new, 1)
        result.append(new or word)
        quoting &= not word.rstrip(",.").endswith(('"', "”"))
    return result


def turned_clause(clause: Clause) -> list[str]:
    if keys(clause.subject[-2:]) in (["and", "i"], ["and", "me"]):
        clause = replace(clause, subject=["I", "and", *in_running_text(clause.subject[:-2] or ["I"])])
    words = turned(clause.words)
    if len(clause.subject) == 1 and key(clause.subject[0]) == "i":
        # In "I live here and am happy" the second verb has the same subject.
        return ["are" if word == "am" and words[at - 1] == "and" else word for at, word in enumerate(words)]
    return words
