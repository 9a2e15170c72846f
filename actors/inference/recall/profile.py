"""A lesson taken apart for comparison: whom or what it is about, and which words are only its value."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from afterturn.actors.inference.recall.reading import Reading, read
from afterturn.actors.inference.recall.vocabulary import Vocabulary, Word
from afterturn.schemas.lessons import Cue

_MAX_QUESTIONS = 12
_SETTING = re.compile(r"\(re: ([^()]+)\)")
# The kinds of answer that a statement can give, whatever its questions ask.
_OFFERS = {
    "place": re.compile(
        r"\b(?:in|at|from|to|near|under|behind|inside) (?:the |a |my |our )?[^\W\d]"
        r"|\b(?:booked|visited) (?:the )?[A-Z]"
        r"|\b(?:restaurant|pub|bar|cafe|gym|school|shop|store|hotel|venue|bank|church|park|beach|city) is"
    ),
    "person": re.compile(
        r"\b(?:called|named|Dr|Mr|Mrs|Ms|mrs?|dr)\b|(?:\b(?:is|with|by|to)|,|, the) [A-Z]"
        r"|^(?!My|Our|The|I|We)"
    ),
    "amount": re.compile(r"\d"),
    "time": re.compile(r"\d|(?:mon|tues|wednes|thurs|fri|satur|sun)day", re.IGNORECASE),
}


@dataclass(frozen=True)
class Profile:
    questions: list[Reading]
    # The statement, or the question of a lesson that has none.
    told: Reading
    # The words of `told` that its questions repeat, and the others.
    topic: list[Word]
    value: list[Word]
    # What most of its questions say: "car" for "I drive a Volvo".
    implied: list[Word]
    # What the subject is called: "Ana" in "my sister Ana".
    names: list[Word]
    words: list[Word]
    is_statement: bool
    # What it was said about: "choir" in "We rehearse on Mondays (re: choir)".
    setting: list[Word]
    offers: frozenset[str]

    @property
    def personal(self) -> bool:
        return self.told.personal or self.is_statement


def profile(cue: Cue, vocabulary: Vocabulary, nearest_key: int) -> Profile:
    """A dialogue's questions may have nothing in common, so the nearest stands for the lesson."""
    texts = cue.questions[:_MAX_QUESTIONS] if cue.statement else [cue.keys[nearest_key]]
    questions = [read(text, vocabulary) for text in texts]
    told = read(cue.statement, vocabulary) if cue.statement else questions[0]
    questions = questions or [told]
    asked = [word for question in questions for word in question.words]
    repeats = {word: sum(word.stem == other.stem for other in asked) for word in told.words}
    names = [word for word in told.called if repeats[word] or word is not told.words[0]]
    topic = [word for word, count in repeats.items() if 3 * count > len(questions) or word in names]
    topic += [word for word in told.subject[:1] if repeats[word] and word not in topic]
    value = [word for word in told.words if word not in topic]
    implied = [word for word in asked if 2 * sum(word.stem == each.stem for each in asked) > len(questions)]
    # "My sister Ana lives in Porto" also tells her name.
    naming = [vocabulary["name"]] if names and told.owners else []
    words = _distinct([*asked, *naming, *read(cue.answer, vocabulary).words, *told.words])
    statement = cue.statement or ""
    about = " ".join(_SETTING.findall(statement)).split()
    setting = [word for word in told.words if word.text in about]
    offers = frozenset(kind for kind, pattern in _OFFERS.items() if statement and pattern.search(statement))
    return Profile(
        questions, told, topic, value, _distinct(implied), names, words, bool(statement), setting, offers
    )


def _distinct(words: Iterable[Word]) -> list[Word]:
    return list({word.text: word for word in words}.values())
