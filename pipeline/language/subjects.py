"""Who or what a statement is about, and the ways to name it."""

from dataclasses import dataclass
from itertools import pairwise

from afterturn.pipeline.language import verbs
from afterturn.pipeline.language.lexicon import (
    ADVERBS,
    DETERMINERS,
    FUNCTION_WORDS,
    LISTS,
    PEOPLE,
    PREPOSITIONS,
    PRONOUNS,
    ROLES,
    SAME_WORDS,
    Words,
    is_capitalised,
    is_possessive,
    key,
    keys,
    shape,
    text_of,
)

_NOT_NAMES = (
    FUNCTION_WORDS | ADVERBS | ROLES | LISTS["compound heads"] | LISTS["attributes"] | LISTS["events"]
)


_OTHER_WORDS = {word: same for word, same in SAME_WORDS.items() if word in ROLES}
_OTHER_WORDS |= {"mother": "mom", "father": "dad", "grandmother": "grandma", "grandfather": "grandpa"}
_OTHER_WORDS |= {"boss": "manager", "colleague": "coworker", "flatmate": "roommate", "bike": "bicycle"}
_OTHER_WORDS |= {f"{word}'s": f"{other}'s" for word, other in _OTHER_WORDS.items()}


@dataclass(frozen=True)
class Subject:
    """In "my sister Ana" the description is "my sister" and the name is "Ana"."""

    description: Words
    name: Words = ()

    @property
    def head(self) -> str:
        found = keys(self.description)
        return next(
            (
                word
                for word, after in pairwise(found)
                if after in PREPOSITIONS or after in ("who", "that", "we") or (after == "i" and word != "and")
            ),
            found[-1],
        )

    @property
    def is_person(self) -> bool:
        return self.head in PEOPLE

    @property
    def is_attribute(self) -> bool:
        """Whether it stands for one value, as "my locker code" and "my favourite film" do."""
        chosen = {"favourite", "favorite", "fav", "fave", "preferred", "usual", "go-to"}
        return self.head in LISTS["attributes"] or bool(chosen.intersection(keys(self.description)))

    @property
    def namings(self) -> list[str]:
        described, named = text_of(self.description), text_of(self.name)
        first, *others = self.description
        others = [_OTHER_WORDS.get(word, word) for word in others]
        reworded = text_of(["my" if first == "our" else first, *others])
        names = [described, named, reworded, f"{described} {named}"] if named else [described, reworded]
        return list(dict.fromkeys(names))

    @property
    def label(self) -> str:
        """As it stands in a topic. "The capital of Zorbia" and "Zorbia's capital" have one label."""
        found = keys(self.description)
        if found[0] == "the" and found.count("of") == 1:
            at = found.index("of")
            found = [*found[at + 1 :], *found[1:at]]
        stems = [word.removesuffix("'s") for word in found]
        dropped = ("the", "new", "current") if stems[0] in DETERMINERS else ("the",)
        label = " ".join(SAME_WORDS.get(stem, stem) for stem in stems if stem not in dropped)
        return f"{label} ({' '.join(keys(self.name))})" if self.name else label


def subject_of(words: Words) -> Subject:
    words = in_running_text([word.strip(",()") or word for word in words])
    found = keys(words)
    owned = (
        found[0] in ("my", "our")
        or is_possessive(words[0])
        or (found[0] == "the" and found[1:2] and found[1] in PEOPLE)
    )
    if not owned or PREPOSITIONS.intersection(found) or "and" in found:
        return Subject(words)
    if any(map(is_possessive, words[1:])):
        return Subject(words)
    role = max((at for at, word in enumerate(found) if word in ROLES), default=0)
    if role and 0 < len(name := words[role + 1 :]) <= 3 and all(map(may_be_name, name)):
        return Subject(words[: role + 1], name)
    if len(words) > 2 and words[-1].istitle() and words[-2].islower() and not shape(words[-1]):
        return Subject(words[:-1], words[-1:])
    return Subject(words)


def may_be_name(word: str) -> bool:
    if is_capitalised(word):
        return not shape(word) or key(word) in LISTS["months"]
    found = key(word)
    return found.isalpha() and found not in _NOT_NAMES and not verbs.is_known(found) and not shape(found)


def in_running_text(words: Words) -> list[str]:
    """Without the capital that the first word has only for opening a sentence."""
    first = key(words[0])
    if first == "i":
        return ["I", *words[1:]]
    titled = first == "the" and len(words) > 2 and all(word[:1].isupper() for word in words[1:])
    common = (first in DETERMINERS or first in PRONOUNS) and not titled
    return [words[0].lower() if common else words[0], *words[1:]]


def is_same(new: str, old: str) -> bool:
    """Whether two labels name one subject: "my sister (ana)" is also "ana" and, said later, "my sister"."""
    (role, _, name), (old_role, _, old_name) = (label.rstrip(")").partition(" (") for label in (new, old))
    if new == old or (name and old_name):
        return new == old
    if role != old_role:
        return role == old_name or name == old_role
    head = role.rpartition(" ")[2]
    return head in LISTS["one person"] if name else head not in LISTS["acquaintances"]
