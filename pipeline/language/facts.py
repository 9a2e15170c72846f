"""Cutting a sentence into clauses that each hold one fact."""

from collections.abc import Iterator
from dataclasses import replace

from afterturn.pipeline.language import verbs
from afterturn.pipeline.language.clauses import Clause, is_noun_phrase, parse
from afterturn.pipeline.language.lexicon import (
    ADVERBS,
    DETERMINERS,
    FIRST_PERSON,
    LISTS,
    PREPOSITIONS,
    PRONOUNS,
    ROLES,
    Words,
    is_capitalised,
    is_time,
    key,
    keys,
)
from afterturn.pipeline.language.sentences import is_question, without_asides
from afterturn.pipeline.language.subjects import subject_of

# A longer sentence is not parsed, which keeps the work linear in the message.
LONGEST_SENTENCE = 90
_DASHES = frozenset({"-", "--", "\u2013", "\u2014"})
_JOINERS = _DASHES | {
    "and",
    "but",
    "so",
    "because",
    "although",
    "though",
    "while",
    "plus",
    "whereas",
    "since",
}
_JOINERS |= {"btw", "lol", "cause", "cuz", "&", "also"}
_CONDITIONS = frozenset({"if", "unless", "whether", "maybe", "perhaps", "hopefully", "provided", "assuming"})


def clauses_of(sentence: str) -> list[Clause]:
    """The statements in a sentence, without its questions, requests and conditions."""
    words = without_asides(sentence.replace("\u2014", " \u2014 ")).split()
    if len(words) > LONGEST_SENTENCE:
        return []
    asked = sentence.endswith("?")
    # "Did I mention that ...?" and "can you remember that ...?" only look like questions.
    polite = is_question(sentence.split()) and not is_question(words)
    words, remarks = _without_remarks(words)
    parts, found = list(_parts(words)), list[Clause]()
    for index, part in enumerate(parts):
        part = without_asides(" ".join(part).rstrip("?")).split()
        if _CONDITIONS.intersection(keys(part)):
            break
        if not part or (asked and not polite and index == len(parts) - 1) or is_question(part):
            continue
        if found and _is_predicate(part):
            part = [*_carried(found[-1], part), *part]
        if clause := _parse_fronted(part):
            found += _without_relative(clause)
    return [*found, *remarks] if found else []


def _parts(words: Words) -> Iterator[Words]:
    start = 0
    for at in range(1, len(words)):
        joins = key(words[at]) in _JOINERS and not words[at].istitle()
        marked = words[at - 1].endswith((",", ";", ":", "..."))
        left, right = words[start:at], words[at + joins :]
        if not left or not right:
            continue
        if not (joins or marked):
            if not (_runs_on(right) and len(left) > 2 and _parse_fronted(left)):
                continue
        elif _parse_fronted(left) or (start and _is_predicate(left)):
            if not _opens_clause(right):
                continue
        elif not _is_opening_remark(left, right, marked or words[at] in _DASHES or is_question(left)):
            continue
        yield left
        start = at + joins
    yield words[start:]


def _is_opening_remark(left: Words, right: Words, set_off: bool) -> bool:
    """As "quick update" is before a comma, but "my sister" and "on Mondays" are not."""
    first = key(left[0])
    belongs = first in ("my", "our", "the") or (first in PREPOSITIONS | {"every", "last"} and is_time(left))
    return (
        (set_off or (first not in DETERMINERS and key(right[0]) in ("my", "our")))
        and (not belongs and _opens_clause(right) and not _is_predicate(right) and parse(right) is not None)
        and (set_off or len(left) > 2)
    )


def _runs_on(right: Words) -> bool:
    """A question that follows with no punctuation."""
    first, second = [*keys(right[:2]), ""][:2]
    wh = first in ("what", "how", "where", "which") and (
        verbs.is_auxiliary(second) or second in ("many", "much")
    )
    return (
        wh or (first in ("can", "could", "do", "would") and second == "you") or first in ("what's", "whats")
    )


def _opens_clause(words: Words) -> bool:
    words = without_asides(" ".join(words)).split()
    if not words or (is_question(words) and key(words[0]) not in ("who", "which", "where")):
        return True
    if key(words[0]) in LISTS["commands"] or _is_predicate(words) or _runs_on(words):
        return True
    end = next((at + 1 for at, word in enumerate(words) if word.endswith(",")), len(words))
    clause = _parse_fronted(words[:end]) or (parse(words) if key(words[0]) in ("my", "our") else None)
    if clause is None:
        return key(words[0]) in _CONDITIONS or (end == len(words) and words[-1].endswith("?"))
    # In "tea and cake and my wife likes coffee" the first "and" joins two things.
    listed = "and" in keys(clause.subject) and key(words[0]) not in ("my", "our")
    return not listed and (bool(clause.rest) or key(words[0]) in PRONOUNS | FIRST_PERSON)


def _is_predicate(words: Words) -> bool:
    """Whether the words go on from an earlier subject, as in "... and works at Volvo"."""
    words = [word for word in words[:6] if key(word) not in ADVERBS]
    if len(words) < 2 or not words[0].islower() or verbs.is_auxiliary(words[1]):
        return False
    if verbs.is_auxiliary(words[0]):
        return key(words[1]) not in PRONOUNS | {"there", "that", "this"}
    form = verbs.analyse(words[0])[1]
    follows = key(words[1]) in PREPOSITIONS | DETERMINERS or is_capitalised(words[1])
    usual = key(words[0]) in ("love", "like", "hate", "prefer", "play", "speak", "teach", "study", "drink")
    if not verbs.is_known(words[0]) or key(words[0]) in LISTS["commands"] or form == "ongoing":
        return False
    return form != "base" or usual or (follows and parse(words) is None)


def _carried(clause: Clause, part: Words) -> Words:
    passive = verbs.analyse(part[0])[1] == "participle" or key(part[0]) == "raised"
    return [*clause.subject, *clause.verbs[:1]] if passive else clause.subject


def _parse_fronted(words: Words) -> Clause | None:
    """Moves an opening such as "on Mondays" to the end."""
    if words and key(words[0]) in PREPOSITIONS | {"every", "last", "each", "back"}:
        for at in range(2, min(7, len(words))):
            opens = key(words[at]) in PRONOUNS | {"my", "our", "i'm"} or words[at - 1].endswith(",")
            if opens and (clause := parse(words[at:])):
                fronted = [words[0].lower(), *words[1 : at - 1], words[at - 1].rstrip(",")]
                return replace(clause, rest=[*clause.rest, *fronted])
    return parse(words)


def _without_remarks(words: Words) -> tuple[Words, list[Clause]]:
    """Takes out what interrupts a subject: "my sister, who is a nurse, ..." or "Ana (my sister) ..."."""
    start = next(
        (at for at in range(1, min(6, len(words))) if words[at - 1][-1] == "," or words[at][0] == "("), 0
    )
    end = next((at + 1 for at in range(start, len(words)) if words[at][-1] in ",)"), 0)
    if not start or not end or not _is_predicate(words[end:]):
        return words, []
    subject = [*words[: start - 1], words[start - 1].rstrip(",")]
    remark = " ".join(words[start:end]).strip("(),").split()
    if not remark or parse(subject) or not is_noun_phrase(subject):
        return words, []
    for described, name in ((subject, remark), (remark, subject)):
        if list(subject_of([*described, *name]).name) == name:
            return [*described, *name, *words[end:]], []
    told = remark[1:] if key(remark[0]) in ("who", "which") else ["is", *remark]
    clause = parse([*subject, *told]) if key(remark[0]) in ("who", "which", "a", "an", "the") else None
    return [*subject, *words[end:]], [clause] if clause else []


def _without_relative(clause: Clause) -> list[Clause]:
    """ "I have a sister who lives in Porto" and "..., which is ..." each tell two things."""
    rest = clause.rest
    for at in range(1, len(rest) - 1):
        word = key(rest[at])
        pronoun = (
            "it" if word == "which" and rest[at - 1].endswith(",") else "she/he" if word == "who" else ""
        )
        if pronoun and (word == "which" or ROLES.intersection(keys(rest[:at]))):
            second = parse(["it", *rest[at + 1 :]])
            first = replace(clause, rest=[*rest[: at - 1], rest[at - 1].rstrip(",")])
            return [first, replace(second, subject=["who"])] if second and word == "who" else [first]
    return [clause]
