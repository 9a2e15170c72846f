"""Replacing pronouns with what the user mentioned before."""

from collections import deque
from dataclasses import replace

from afterturn.pipeline.language import verbs
from afterturn.pipeline.language.clauses import Clause
from afterturn.pipeline.language.lexicon import (
    DETERMINERS,
    FUNCTION_WORDS,
    LISTS,
    PEOPLE,
    PRONOUNS,
    ROLES,
    Words,
    is_capitalised,
    is_plural,
    is_possessive,
    key,
    keys,
    shape,
)
from afterturn.pipeline.language.subjects import Subject, may_be_name, subject_of

THIRD_PERSON = frozenset({"he", "she", "it", "they", "who"})
_OWNERS = {"his": "he", "her": "she", "its": "it", "their": "they"}
_SINGULAR = {"have": "has", "are": "is", "were": "was", "don't": "doesn't"}
_REFLEXIVE = ("myself", "himself", "herself", "itself", "selves")
_PUTTING = frozenset({"keep", "put", "store", "hide", "leave", "park"})
_GETTING = frozenset({"have", "get", "own", "adopt", "buy", "drive", "ride", "rent", "keep"})


class References:
    """The people and things mentioned lately, the likeliest antecedent first."""

    def __init__(self) -> None:
        self._mentioned: deque[Subject] = deque(maxlen=24)
        # "Our guinea pig", after "we have two guinea pigs".
        self._one_of_several: Words = ()

    def notice(self, words: Words) -> None:
        """Any text, such as a question, can bring up "my sister"."""
        for at, word in enumerate(words):
            if key(word) in ("my", "our") and (phrase := _noun_phrase(words[at : at + 5]))[1:]:
                self._add(subject_of(phrase))

    def notice_clause(self, clause: Clause) -> None:
        if keys(clause.subject) in (["i"], ["we"]) and not clause.negated:
            self._notice_new(clause.rest)
            self._notice_several(clause)
        self.notice(clause.rest)
        if acquired := possession(clause):
            self._add(acquired)
        elif key(clause.subject[0]) not in PRONOUNS | LISTS["vague"] | set(_OWNERS):
            owner = next((at for at, word in enumerate(clause.subject) if key(word).endswith("'s")), None)
            subject = subject_of(clause.subject)
            if owner is not None:
                owning = subject_of([*clause.subject[:owner], clause.subject[owner][:-2] or "'s"])
                self._add(replace(owning, name=clause.rest) if subject.head == "name" else owning)
            if subject.head != "name" and not (owner is not None and subject.head in LISTS["attributes"]):
                self._add(replace(subject, name=given_name(clause)) if given_name(clause) else subject)

    def _notice_new(self, rest: Words) -> None:
        """After "I play in a band" there is "my band"."""
        at = next((at for at, word in enumerate(rest[:3]) if word in ("a", "an")), None)
        if at is not None and (phrase := _noun_phrase(["my", *rest[at + 1 : at + 4]]))[1:]:
            self._add(Subject(phrase))

    def _notice_several(self, clause: Clause) -> None:
        owner = "my" if keys(clause.subject) == ["i"] else "our"
        phrase = _noun_phrase([owner, *clause.rest[1:4]])
        if clause.verb in _GETTING and phrase[1:] and shape(clause.rest[0]) and is_plural(phrase[-1]):
            self._one_of_several = [*phrase[:-1], phrase[-1].removesuffix("s")]

    def resolve(self, clause: Clause) -> Clause:
        first, several = key(clause.subject[0]), self._one_of_several
        if several and first == "the" and keys(clause.subject[2:]) == ["one"]:
            return replace(clause, subject=[several[0], clause.subject[1], *several[1:]])
        if clause.verb in ("call", "name", "christen") and keys(clause.rest[:1]) in (
            ["him"],
            ["her"],
            ["it"],
        ):
            found = self.find("it" if key(clause.rest[0]) == "it" else "who")
            return Clause(found.description, ["is", "called"], clause.rest[1:]) if found else clause
        if first == "we" and given_name(clause) and (found := self.find("it")):
            return Clause(found.description, ["is", "called"], clause.rest)
        if keys(clause.rest[-2:]) == ["each", "other"]:  # no one subject stands for them
            return clause
        if len(clause.subject) == 1 and first in THIRD_PERSON and (found := self.find(first)):
            naming = clause.verb in ("call", "name")
            chain = [_SINGULAR.get(word, word) for word in clause.verbs[:1]] + list(clause.verbs[1:])
            agrees = first != "they" or _fits(first, found)
            subject = [*found.description, *(() if naming else found.name)]
            return replace(clause, subject=subject, verbs=clause.verbs if agrees else chain)
        if first in _OWNERS and (found := self.find(_OWNERS[first])):
            *owner, last = [*found.description, *(() if "name" in keys(clause.subject) else found.name)]
            return replace(
                clause, subject=[*owner, last + ("'" if first == "their" else "'s"), *clause.subject[1:]]
            )
        if keys(clause.subject) in (["name"], ["the", "name"]) and (
            found := self.find("who") or self.find("it")
        ):
            return Clause(found.description, ["is", "called"], clause.rest)
        known = next((each for each in self._mentioned if keys(each.name) == keys(clause.subject)), None)
        if known and not given_name(clause):
            return replace(clause, subject=[*known.description, *clause.subject])
        if (
            keys(clause.rest[:1]) == ["it"]
            and (any(map(is_capitalised, clause.words)) or (clause.verb in _PUTTING and clause.rest[3:]))
            and (found := self.find("it"))
        ):
            return replace(clause, rest=[*found.description, *clause.rest[1:]])
        return clause

    def resolve_question(self, words: Words) -> list[str]:
        for at, word in enumerate(words):
            if key(word) in ("he", "she", "they") and (found := self.find(key(word))):
                return [*words[:at], *found.description, *found.name, *words[at + 1 :]]
        return list(words)

    def find(self, pronoun: str) -> Subject | None:
        fitting = [each for each in self._mentioned if _fits(pronoun, each)]
        if not fitting and pronoun in ("he", "she", "they"):
            # No list has every word for a person, and a firm is "they".
            things = (LISTS["attributes"] - LISTS["offices"]) | LISTS["events"] | LISTS["passing things"]
            things |= LISTS["female"] | LISTS["male"]
            fitting = [each for each in list(self._mentioned)[:1] if each.head not in things]
        return fitting[0] if fitting else None

    def _add(self, subject: Subject) -> None:
        same = (each for each in self._mentioned if keys(each.description) == keys(subject.description))
        self._mentioned.appendleft(subject if subject.name else next(same, subject))


def given_name(clause: Clause) -> Words:
    """The name in "my dog is called Rex" or "my boss is Ana"."""
    called = clause.verb in ("call", "name") and clause.chain[0] in verbs.BE
    is_named = clause.verb == "be" and subject_of(clause.subject).head in ROLES
    fits = called or (is_named and all(map(is_capitalised, clause.rest)))
    return clause.rest if fits and len(clause.rest) <= 3 and not clause.negated else ()


def possession(clause: Clause) -> Subject | None:
    """After "I have a cat called Miso" there is "my cat Miso"."""
    found = keys(clause.rest)
    owner = {"i": "my", "we": "our"}.get(" ".join(keys(clause.subject)))
    if (
        not owner
        or clause.verb not in _GETTING
        or clause.negated
        or found[:1] not in (["a"], ["an"], ["one"])
    ):
        return None
    at = next((at for at, word in enumerate(found) if word in ("called", "named")), None)
    phrase = _noun_phrase([owner, *clause.rest[1:at]])
    if not phrase[1:]:
        return None
    if at:
        return Subject(phrase, _noun_phrase([owner, *clause.rest[at + 1 :]])[1:])
    # "An old Corolla" is not an old that is called Corolla.
    return subject_of(phrase) if subject_of(phrase).head in ROLES else Subject(phrase)


def _noun_phrase(words: Words) -> list[str]:
    phrase = [words[0]]
    for word in words[1:]:
        after_role = key(phrase[-1]) in ROLES
        verb = verbs.is_auxiliary(word) or (len(phrase) > 1 and word.islower() and verbs.is_known(word))
        verb &= key(word) not in ("bank", "book", "shop", "store", "plant", "review", "test", "plan", "coach")
        when = key(word) in LISTS["passing times"] | {"last", "next"} and len(phrase) > 1
        if not key(word) or key(word) in FUNCTION_WORDS or verb or when or key(word).endswith(_REFLEXIVE):
            break
        if after_role and not may_be_name(word) and key(word) not in LISTS["compound heads"]:
            break
        if key(word).endswith("'s") and key(word)[:-2] in ROLES:
            return [*phrase, key(word)[:-2]]
        phrase.append(word.rstrip(",.?!;:"))
        if phrase[-1] != word:
            break
    return phrase


def _fits(pronoun: str, subject: Subject) -> bool:
    words, head = subject.description, subject.head
    bare_name = key(words[0]) not in DETERMINERS and len(words) <= 3 and not any(map(is_possessive, words))
    if pronoun == "they":
        return is_plural(head) or "and" in keys(words)
    if pronoun == "it":
        return head not in PEOPLE
    other = {"he": LISTS["female"], "she": LISTS["male"]}.get(pronoun, frozenset())
    return ((head in ROLES or bool(subject.name)) and head not in other) or (bare_name and not shape(head))
