"""Telling a fact that is worth keeping from a mood, a reaction, a wish or small talk."""

from itertools import pairwise

from afterturn.pipeline.language import verbs
from afterturn.pipeline.language.clauses import Clause
from afterturn.pipeline.language.lexicon import (
    DETERMINERS,
    FIRST_PERSON,
    LISTS,
    PREPOSITIONS,
    PRONOUNS,
    ROLES,
    is_capitalised,
    is_stock,
    key,
    keys,
    shape,
)
from afterturn.pipeline.language.subjects import subject_of

_UNKNOWN = LISTS["vague"] | {
    "he",
    "she",
    "they",
    "his",
    "her",
    "their",
    "its",
    "who",
    "there",
    "here",
    "a",
    "an",
}
_UNKNOWN |= {"some", "any", "many", "most", "all", "yours", "such", "good", "nice", "great", "happy"}
_THIS_WHILE = (
    "right now",
    "this morning",
    "this afternoon",
    "this evening",
    "last night",
    "all day",
    "for now",
)
_WITHOUT_OBJECT = frozenset({"smoke", "drink", "drive", "swim", "retire", "marry", "engage", "cook", "die"})
_HABITS = frozenset({"every", "always", "usually", "never", "daily", "each"})


def is_personal(clause: Clause) -> bool:
    return bool(FIRST_PERSON.intersection(keys(clause.words)))


def is_worth_keeping(clause: Clause) -> bool:
    subject, rest = keys(clause.subject), keys(clause.rest)
    if subject[0] in _UNKNOWN or verbs.UNREAL.intersection(clause.chain):
        return False
    if any(word.endswith(("error", "exception")) for word in rest):
        return False
    if (
        subject[0] == "the"
        and {"i", "we"} & set(subject)
        and verbs.analyse(subject[-1])[0] in LISTS["passing verbs"]
    ):
        return False
    if not rest:
        return clause.verb in _WITHOUT_OBJECT and is_personal(clause)
    if {"you", "your", "you're", "u"}.intersection(word for word in clause.rest if word.islower()):
        return False
    specific = any(is_capitalised(word) or shape(word) for word in clause.rest)
    about = subject_of(clause.subject)
    if rest[:2] in (["anything", "but"], ["nothing", "but"]):
        return is_personal(clause)
    if rest[:2] == ["about", "to"] or rest[-1] in ("pls", "please", "plz"):
        return False
    if about.is_attribute and clause.verb == "be" and not _is_reaction(clause, strict=about.head == "day"):
        return about.head not in LISTS["passing things"] or specific or len(subject) > 2
    if subject == ["i"] and clause.verb == "be" and not specific and _is_state(rest):
        return False
    reaction = _is_reaction(clause) and not (
        specific and rest[0] in ("everything", "out", "up", "off", "back", "me")
    )
    # "Our deploy script" is one lasting thing, where "my script" is the task at hand.
    fleeting = about.head in LISTS["passing things"] and (len(subject) < 3 or subject[0] not in ("my", "our"))
    fleeting |= subject[0] in ("still", "just")
    if fleeting or "one" in (about.head, rest[-1]) or reaction or _is_passing(clause, specific):
        return False
    if is_personal(clause) or specific:
        return True
    # A remark on the world that has no name or number in it must be about one definite thing.
    named = any(map(is_capitalised, clause.subject[1:])) or about.head in ROLES
    placed = rest[0] in PREPOSITIONS or (clause.verb != "be" and not clause.past and not clause.negated)
    if subject[0] in DETERMINERS:
        return named or placed or (subject[1:2] == ["only"] and rest[0] in ("a", "an"))
    common = subject[0].endswith(("ing", "s")) and len(subject) == 1 and clause.chain[0] != "is"
    return not common and (placed or rest[0] in ("a", "an", "the", "allergic")) and len(subject) <= 3


def _is_state(rest: list[str]) -> bool:
    """Such as "in a hurry" or "not convinced"."""
    first = next((word for word in rest if word not in LISTS["degree"]), "")
    lasting = "-" in first or first in ("married", "retired", "divorced", "engaged", "adopted", "widowed")
    lasting |= first in ("scared", "terrified", "obsessed", "interested") and len(rest) > 2
    # "On sertraline" lasts, and "on the bus" does not.
    lasting |= first == "on" and len(rest) == 2 and rest[1] not in LISTS["passing states"] | LISTS["vague"]
    grouped = {"band", "choir", "club", "team", "diet", "shift", "shifts", "school", "charge"}.intersection(
        rest
    )
    return (first.endswith(("ed", "ing")) and not lasting) or (
        first in ("in", "on", "at", "about") and not grouped and not lasting
    )


def _is_reaction(clause: Clause, strict: bool = True) -> bool:
    """Such as "I am so tired", "the film was great" or "I love it"."""
    telling = [word for word in clause.rest if key(word) not in LISTS["degree"]]
    if not telling:
        return True
    first = key(telling[0]) if not telling[0].istitle() else ""
    if not strict:
        alone = len(telling) == 1 and (len(clause.subject) < 3 or len(clause.rest) > 1)
        return first in LISTS["moods"] and (alone or keys(telling[1:2]) in (["to"], ["for"]))
    if key(clause.rest[0]) in LISTS["vague"] - {"one", "this", "that"} or key(clause.rest[-1]) in (
        "this",
        "that",
    ):
        return True
    if keys(clause.rest[-1:]) == ["here"] or (
        len(clause.rest) == 2 and key(clause.rest[0]) in ("this", "that")
    ):
        return True
    if key(clause.rest[0]) in ("this", "that", "to") and clause.verb in (
        "love",
        "like",
        "hate",
        "have",
        "get",
    ):
        return clause.verb != "like" or key(clause.rest[0]) != "to"
    if clause.verb in ("be", "get", "go") and first in LISTS["moods"]:
        return (
            len(telling) == 1
            or key(telling[1]) in PREPOSITIONS | LISTS["subordinators"] | PRONOUNS
            or (
                all(
                    key(word) in LISTS["moods"] | LISTS["passing times"] | {"now", "day", "one"}
                    for word in telling
                )
            )
        )
    nouns = set(keys(telling[:3])) - {"code", "script", "head", "life", "break"}
    return clause.verb != "work" and bool(
        nouns & LISTS["passing things"] - {"day"}
        or ("me" in keys(clause.rest[:1]) and keys(clause.rest[1:2]) != ["on"])
    )


def _is_plan(clause: Clause) -> bool:
    """ "I'm bringing baklava to the party" names a choice, and what it is for."""
    rest = keys(clause.rest)
    occasion = any(
        one in ("to", "for", "in", "at") and two in ("the", "my", "our") for one, two in pairwise(rest)
    )
    return clause.verb in LISTS["choosing verbs"] and occasion and not is_stock(rest[0])


def _is_passing(clause: Clause, specific: bool) -> bool:
    rest, form = keys(clause.rest), verbs.analyse(clause.chain[-1])[1]
    said = " ".join(rest)
    habit = bool(_HABITS.intersection(keys(clause.words))) or any(shape(word) == "days" for word in rest)
    speaker = keys(clause.subject) in (["i"], ["we"])
    if clause.verb in ("chat", "talk") and specific and rest[0] in ("on", "via", "over", "through"):
        return False
    if clause.verb == "care" and rest[0] == "about":
        return clause.negated
    if clause.verb in LISTS["passing verbs"]:
        return not (
            clause.verb in ("see", "need", "help", "want", "miss", "ask")
            and (habit or "clock" in map(shape, rest) or (specific and not speaker))
        )
    if clause.verb == "keep" and rest[0].endswith("ing"):
        return True
    if clause.verb in ("work", "start", "open", "run", "turn", "get") and clause.negated:
        return not speaker or clause.verb != "work"
    if LISTS["passing times"].intersection(rest) or any(moment in said for moment in _THIS_WHILE):
        lasting = clause.verb in ("adopt", "buy", "move", "start", "join", "marry", "live", "read", "learn")
        return not (lasting or (specific and (not speaker or "tomorrow" in rest)))
    if form == "ongoing" and not (speaker is False and subject_of(clause.subject).is_attribute):
        lasting = clause.verb in LISTS["lasting activities"] - {"get", "go", "take", "work"}
        lasting |= "been" in clause.chain and bool({"since", "years", "months"}.intersection(rest))
        lasting |= speaker and _is_plan(clause)
        return not (specific or lasting or rest[0] in ("married", "at", "as", "for"))
    if clause.chain[0] == "will" and clause.negated and clause.verb in ("eat", "drink", "touch", "wear"):
        return False
    if clause.chain[0] in ("will", "must") or (
        clause.chain[0] == "can" and clause.verb in ("find", "do", "get")
    ):
        return not specific
    trivial = ("have", "eat", "sleep", "wake", "finish", "do", "make", "go", "come", "get", "spill", "watch")
    return (
        speaker and clause.past and clause.verb in trivial and not specific and not ROLES.intersection(rest)
    )
