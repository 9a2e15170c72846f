"""Rewriting a follow-up so that it stands alone: "where does she live?" after a turn about a sister."""

import re
from collections.abc import Sequence

from afterturn.actors.inference.recall import lexicon
from afterturn.actors.inference.recall.vocabulary import Vocabulary
from afterturn.actors.inference.recall.words import FUNCTION_WORDS, PRONOUNS, word_set, words

_FEMALE = word_set(
    """sister sis mother mum mom wife girlfriend fiancee daughter aunt auntie niece grandmother grandma granny
    gran nan granddaughter landlady stepmother godmother"""
)
_MALE = word_set(
    """brother bro father dad husband boyfriend fiance son uncle nephew grandfather grandpa granddad grandad
    grandson stepfather godfather"""
)
_RULED_OUT = dict.fromkeys(("he", "him", "his"), _FEMALE) | dict.fromkeys(("she", "her", "hers"), _MALE)
_OWNERS = word_set("my our your")
_PRONOUN = re.compile(rf"\b(?:{'|'.join(sorted(PRONOUNS))})\b", re.IGNORECASE)
_ELLIPSIS = re.compile(
    r"(?:and |ok,? )?(?:and|what about|how about) ((?:my|our) [\w' ]{1,30})\W*", re.IGNORECASE
)
_OWNED = re.compile(r"\b(?:my|our) \w+", re.IGNORECASE)
_OWN_QUESTION = re.compile(rf"[^.?!]{{0,80}}{_OWNED.pattern}[^.?!]{{0,80}}", re.IGNORECASE)
_ANSWERED = re.compile(r" \. Your ([\w-]+(?: [\w-]+){0,2}?)(?:'s name)? (?:is|are|was|has|[a-z]+[^s\W]s) ")
_TOKEN = re.compile(r"\w+(?:-\w+)*|[^\w\s]")
_READ_CHARACTERS = 600


def standalone(question: str, earlier: Sequence[str], vocabulary: Vocabulary) -> list[str]:
    """Readings of the question with its subject filled in from `earlier`, which has the latest text first."""
    if other := _ELLIPSIS.fullmatch(question):
        asked = next((found[0] for text in earlier if (found := _OWN_QUESTION.search(text))), "")
        return [_OWNED.sub(lambda _: other[1].removesuffix("'s"), asked, count=1) + "?"] if asked else []
    pronoun = _PRONOUN.search(question)
    if pronoun is None or _has_own_subject(question, pronoun, vocabulary):
        return []
    said = pronoun[0].lower()
    following = words(question[pronoun.end() :])[:1]
    owns = said in ("his", "its", "their") or (said == "her" and bool(set(following) - FUNCTION_WORDS))
    for text in earlier:
        subjects = list(dict.fromkeys(_subjects(text[-_READ_CHARACTERS:], vocabulary, definite=True)))
        # A lesson's answer opens with its subject, which no word list need know.
        answered = [f"my {each}" for each in _ANSWERED.findall(text)[:1]]
        answered = [
            each for each in answered if not _RULED_OUT.get(said, frozenset()).intersection(words(each))
        ]
        if fitting := list(dict.fromkeys(answered + [each for each in subjects if _fits(said, each)])):
            head, tail = question[: pronoun.start()], question[pronoun.end() :]
            tail = re.sub(r"^'s\b", " is", tail)
            owned = [subject for subject in fitting if subject.startswith("my ")]
            # "My manager" may be known to a lesson only by the name that the reply gave.
            names = [subject for subject in fitting if subject not in owned and said in _RULED_OUT]
            chosen = owned[:2] + names[:1] if owned else fitting[:2]
            return [head + subject + ("'s" if owns else "") + tail for subject in chosen]
    return []


def _has_own_subject(question: str, pronoun: re.Match[str], vocabulary: Vocabulary) -> bool:
    """Then the pronoun is taken to point inside the question, or to be part of a title."""
    in_title = pronoun.start() > 0 and pronoun[0].istitle()
    after = [word for word in words(question[pronoun.end() :]) if word not in FUNCTION_WORDS]
    named_after = any(vocabulary[word].namelike > 0.95 for word in after)
    before = _subjects(question[: pronoun.start()], vocabulary, definite=False)
    return in_title or named_after or bool(before)


def _fits(pronoun: str, subject: str) -> bool:
    parts = words(subject)
    senses = [lexicon.senses(word) for word in parts]
    if pronoun not in _RULED_OUT:
        return pronoun not in ("it", "its") or parts[-1] not in _FEMALE | _MALE
    if any(lexicon.is_a("being", each) for each in senses):
        return not _RULED_OUT[pronoun].intersection(parts)
    return parts[0] != "the" and not any(lexicon.is_a("thing", each) for each in senses)


def _subjects(text: str, vocabulary: Vocabulary, definite: bool) -> list[str]:
    """Phrases such as "my sister Ana" or "Soap Girl", and failing those, "the staging server"."""
    tokens = _TOKEN.findall(text)
    found, described, place = [], [], 0
    while place < len(tokens):
        token, end = tokens[place].lower(), place + 1
        if token in _OWNERS or token == "the":
            end = _phrase_end(tokens, end, vocabulary)
            if end > place + 1 and token in _OWNERS:
                found.append(" ".join(["my", *tokens[place + 1 : end]]))
            elif end > place + 1:
                named = any(_is_name(tokens, each, vocabulary) for each in range(place + 1, end))
                end = place + 1 if named else end
                described += [] if named else [" ".join(["the", *tokens[place + 1 : end]])]
        elif _is_name(tokens, place, vocabulary):
            while end < len(tokens) and _is_name(tokens, end, vocabulary):
                end += 1
            found.append(" ".join(tokens[place:end]))
        place = end
    return found + described if definite else found


def _phrase_end(tokens: list[str], start: int, vocabulary: Vocabulary) -> int:
    """After a known noun only another noun or a name continues the phrase, which keeps verbs out."""
    end, has_noun = start, False
    while end < min(len(tokens), start + 3) and tokens[end][0].isalnum():
        word = tokens[end].lower()
        senses = lexicon.entries().get(word, ())
        is_noun = lexicon.is_a("being", senses) or lexicon.is_a("thing", senses)
        is_verb = word.endswith(("ed", "ing", "s")) and end > start and not is_noun
        continues = _is_name(tokens, end, vocabulary) or not (is_verb or has_noun)
        if word in FUNCTION_WORDS or not (continues or (is_noun and not lexicon.is_a("aspect", senses))):
            break
        end, has_noun = end + 1, has_noun or is_noun
    return end


def _is_name(tokens: list[str], place: int, vocabulary: Vocabulary) -> bool:
    token = tokens[place]
    if not token[0].isalnum() or token.lower() in FUNCTION_WORDS:
        return False
    inside = place > 0 and tokens[place - 1] not in ".?!"
    return (inside and token[0].isupper()) or vocabulary[token.lower()].namelike > 0.7
