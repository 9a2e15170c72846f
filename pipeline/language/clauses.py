"""Finding the subject, the verbs and the rest of a simple statement."""

import re
from dataclasses import dataclass

from afterturn.pipeline.language import verbs
from afterturn.pipeline.language.lexicon import (
    ADVERBS,
    CONJUNCTIONS,
    DETERMINERS,
    FUNCTION_WORDS,
    LISTS,
    PREPOSITIONS,
    PRONOUNS,
    Words,
    is_capitalised,
    is_plural,
    is_possessive,
    key,
    keys,
    shape,
)

_LONGEST_SUBJECT = 12
_CONTRACTED = {"m": "am", "re": "are", "ve": "have", "ll": "will", "d": "would", "s": "is"}
_UNMARKED = {"im": "I'm", "ive": "I've", "shes": "she's", "hes": "he's", "its": "it's", "thats": "that's"}
_AFTER_AUXILIARY = frozenset(
    {"not", "also", "actually", "now", "still", "definitely", "currently", "usually"}
)
_NEW_CLAUSE = LISTS["subordinators"] | PRONOUNS | {"and", "but", "so"}


@dataclass(frozen=True)
class Clause:
    """`verbs` runs from the first adverb or auxiliary to the main verb, with any "not"."""

    subject: Words
    verbs: Words
    rest: Words

    @property
    def words(self) -> list[str]:
        return [*self.subject, *self.verbs, *self.rest]

    @property
    def chain(self) -> list[str]:
        return [verbs.plain(word) for word in self.verbs if key(word) not in ADVERBS]

    @property
    def verb(self) -> str:
        return "have" if self.chain in (["have", "got"], ["has", "got"]) else verbs.analyse(self.chain[-1])[0]

    @property
    def negated(self) -> bool:
        return any(verbs.is_negative(word) for word in self.verbs)

    @property
    def past(self) -> bool:
        return self.chain[0] in ("was", "were") or verbs.analyse(self.chain[0])[1] == "past"


def parse(words: Words) -> Clause | None:
    words = _uncontracted(words)
    if len(words) < 2:
        return None
    if described := _parse_described(words):
        return described
    at = _finite_verb(words)
    if at is None:
        return _parse_contracted(words)
    start, end = at, at + 1
    while start > 1 and key(words[start - 1]) in ADVERBS:
        start -= 1
    while (following := _next_verb(words, end)) is not None:
        end = following + 1
    while verbs.is_auxiliary(words[end - 1]) or key(words[end - 1]) in ADVERBS:
        if not _AFTER_AUXILIARY.intersection(keys(words[end : end + 1])):
            break
        end += 1
    return Clause(words[:start], words[start:end], words[end:]) if is_noun_phrase(words[:start]) else None


def is_noun_phrase(words: Words) -> bool:
    found = keys(words)
    if len(found) == 1 and (found[0] in PRONOUNS or found[0] in ("that", "this", "these", "those")):
        return True
    opening = LISTS["commands"] | PREPOSITIONS | LISTS["subordinators"] | CONJUNCTIONS | {"not", "no"}
    if set(found) <= ADVERBS or found[0] in opening or found[-1] in DETERMINERS | PREPOSITIONS | CONJUNCTIONS:
        return False
    for before, word, written in zip(found, found[1:], words[1:], strict=False):
        joined = before in PREPOSITIONS or before in CONJUNCTIONS or before in ("all", "both")
        opens = word in DETERMINERS or word in PRONOUNS or word in ("me", "us")
        if word in LISTS["subordinators"] or (opens and not joined and (written.islower() or word == "i")):
            return False
    return found[0] not in PRONOUNS or found[1] == "and"


def _uncontracted(words: Words) -> list[str]:
    if not words:
        return []
    first = _UNMARKED.get(key(words[0]), words[0]).replace("\u2019", "'")
    found = re.fullmatch(r"(i|we|you|he|she|it|they|that|there|here)'(m|re|ve|ll|d|s)", first, re.IGNORECASE)
    if not found or (key(words[0]) == "its" and any(map(verbs.is_auxiliary, words[1:4]))):
        return list(words)
    after = words[2:] if keys(words[1:2]) == ["since"] else words[1:]
    verb = next((word for word in keys(after[:3]) if word not in ADVERBS), "")
    perfect = found[2] == "s" and verb in LISTS["after has"]
    return [found[1], "has" if perfect else _CONTRACTED[found[2].lower()], *after]


def _parse_described(words: Words) -> Clause | None:
    """For a subject with a clause of its own: "the only sport I follow is curling"."""
    found = keys(words[:_LONGEST_SUBJECT])
    inner = next((at for at in range(2, min(5, len(found))) if found[at] in ("i", "we", "who", "that")), 0)
    at = next((at for at in range(inner + 2, len(found)) if found[at] in ("is", "are", "was")), 0)
    if found[0] != "the" or not inner or not at or found[inner - 1] == "and" or _finite_verb(words[:inner]):
        return None
    stated = parse(["it", *words[at:]])
    return Clause(words[:at], stated.verbs, stated.rest) if stated else None


def _parse_contracted(words: Words) -> Clause | None:
    """With no other verb, the last "'s" is one: "my name's Tom"."""
    for at in reversed(range(min(len(words) - 1, _LONGEST_SUBJECT))):
        if key(words[at]).endswith("'s") and is_noun_phrase(subject := [*words[:at], words[at][:-2]]):
            following = key(words[at + 1])
            opens = following in DETERMINERS | PREPOSITIONS or following in ("called", "named", "allergic")
            if opens or key(subject[-1]) in LISTS["attributes"] or shape(following) == "number":
                return parse([*subject, "is", *words[at + 1 :]])
    return None


def _finite_verb(words: Words) -> int | None:
    found = keys(words)
    if found[0] in PRONOUNS and found[1] != "and":
        at = next((index for index in range(1, len(found)) if found[index] not in ADVERBS), None)
        return at if at and found[at].replace("'", "").isalpha() and found[at] not in FUNCTION_WORDS else None
    places = range(1, min(len(words), _LONGEST_SUBJECT + 1))
    auxiliary = next((at for at in places if verbs.is_auxiliary(words[at]) and found[at - 1] != "to"), None)
    possible = [at for at in places if at < (auxiliary or len(words)) and _may_be_verb(words, at)]
    known = [at for at in possible if verbs.is_known(words[at])]
    if auxiliary is not None:
        # In "the release notes for v2 are late" the word "notes" is a noun.
        embeds = known and (
            _NEW_CLAUSE.intersection(found[known[0] : auxiliary])
            or verbs.analyse(words[known[0]])[0] in ("say", "think", "tell", "believe", "know", "hope")
            or not is_noun_phrase(words[:auxiliary])
        )
        return known[0] if embeds else auxiliary
    if known:
        doubled = known[0] + 1 in known and verbs.analyse(words[known[0]])[1] == "base"
        return known[0] + doubled
    endings = [at for at in possible if at + 1 < len(words) and verbs.analyse(words[at])[1] != "base"]
    return next(
        (
            at
            for at in endings
            if found[0] in DETERMINERS or (is_capitalised(words[at - 1]) and not shape(words[at - 1]))
        ),
        None,
    )


def _may_be_verb(words: Words, at: int) -> bool:
    word = words[at]
    last = next((index for index in reversed(range(at)) if key(words[index]) not in ADVERBS), 0)
    before = key(words[last])
    if before in DETERMINERS | PREPOSITIONS | CONJUNCTIONS and (last or before not in ("this", "these")):
        return False
    if is_possessive(words[last]) or not word.rstrip(",").isalpha() or key(word) in FUNCTION_WORDS | ADVERBS:
        return False
    if word.istitle() or before in ("favourite", "favorite"):
        return False
    form = verbs.analyse(word)[1]
    if form == "base":
        return is_plural(before) or "and" in keys(words[:at]) or key(word) in ("quit", "put", "read", "cost")
    return form in ("present", "past")


def _next_verb(words: Words, end: int) -> int | None:
    """The verb that an auxiliary leads to."""
    helper = verbs.plain(words[end - 1])
    at = next((index for index in range(end, len(words)) if key(words[index]) not in ADVERBS), None)
    if at is None or helper not in verbs.AUXILIARIES | verbs.BE | {"got"} or words[at].istitle():
        return None
    word, form = key(words[at]), verbs.analyse(words[at])[1]
    if helper in verbs.BE | verbs.HAVE | {"got"}:
        listed = verbs.is_known(word) and form in ("past", "participle", "ongoing")
        passive = form == "past" and keys(words[at + 1 : at + 2]) in (["by"], ["in"], ["on"], ["at"])
        return at if word == "been" or listed or passive else None
    fits = verbs.is_known(word) or helper not in verbs.DO or any(map(verbs.is_negative, words[end - 1 : at]))
    return at if fits and word not in FUNCTION_WORDS else None
