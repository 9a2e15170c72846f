"""The further facts that one clause can carry: remarks, relative clauses and pairs of objects."""

from dataclasses import replace

from afterturn.pipeline.language import verbs
from afterturn.pipeline.language.clauses import Clause, is_noun_phrase, parse
from afterturn.pipeline.language.lexicon import (
    ADVERBS,
    DETERMINERS,
    LISTS,
    PREPOSITIONS,
    PRONOUNS,
    ROLES,
    Words,
    is_capitalised,
    is_plural,
    key,
    keys,
    shape,
    text_of,
)
from afterturn.pipeline.language.subjects import subject_of


def is_predicate(words: Words) -> bool:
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


def without_remarks(words: Words) -> tuple[Words, list[Clause]]:
    """Takes out what interrupts a subject: "my sister, who is a nurse, ..." or "Ana (my sister) ..."."""
    for at in range(2, len(words) - 3):
        opens = key(words[at - 1]) in ("and", "but", "so") or words[at - 1].endswith(",")
        if (
            opens
            and key(words[at]) in ("my", "our")
            and (later := _opening_remark(words[at:]))[0] != words[at:]
        ):
            return [*words[:at], *later[0]], later[1]
    return _opening_remark(words)


def _opening_remark(words: Words) -> tuple[Words, list[Clause]]:
    start = next(
        (at for at in range(1, min(6, len(words))) if words[at - 1][-1] == "," or words[at][0] == "("), 0
    )
    closing = ")" if words[start:] and words[start][0] == "(" else ",)"
    end = next(
        (
            at + 1
            for at in range(start, len(words))
            if words[at].rstrip(",")[-1:] == ")" or words[at][-1] in closing
        ),
        0,
    )
    if not start or not end or not is_predicate(words[end:]):
        return words, []
    subject = [*words[: start - 1], words[start - 1].rstrip(",")]
    remark = " ".join(words[start:end]).strip("(),").partition(",")[0].split()
    if not remark or parse(subject) or not is_noun_phrase(subject):
        return words, []
    for described, name in ((subject, remark), (remark, subject)):
        evident = len(name) == 1 or is_capitalised(name[0])  # "total lifesaver" is no name
        if evident and list(subject_of([*described, *name]).name) == name:
            return [*described, *name, *words[end:]], []
    remark = ["who", "is", *remark[1:]] if key(remark[0]) == "who's" else remark
    told = (
        remark[1:]
        if key(remark[0]) in ("who", "which")
        else ["are" if is_plural(subject[-1]) else "is", *remark]
    )
    clause = parse([*subject, *told]) if key(remark[0]) in ("who", "which", "a", "an", "the") else None
    return [*subject, *words[end:]], [clause] if clause and "one" not in keys(remark) else []


def separated(clause: Clause) -> list[Clause]:
    rest, found = clause.rest, keys(clause.rest)
    if rest and rest[-1].startswith("(") and rest[-1].islower():
        return separated(replace(clause, rest=rest[:-1]))
    for at in range(1, len(rest) - 1):
        word, comma = found[at], rest[at - 1].endswith(",")
        first = replace(clause, rest=text_of(rest[:at]).split())
        if word == "who" and ROLES.intersection(found[:at]) and (told := parse(["it", *rest[at + 1 :]])):
            return [first, replace(told, subject=["who"])]
        if word == "which" and comma and not any(map(is_capitalised, rest[at:])):
            return [first]
        plain = not any(is_capitalised(each) or shape(each) or each == "and" for each in rest[at:])
        commenting = word in ADVERBS | {"for", "like", "as", "if"} or word.endswith("ing")
        denying = clause.negated and word in ("only", "just")
        if plain and not denying and ((comma and commenting) or (rest[at][0] == "(" and rest[-1][-1] == ")")):
            return [first]
        trailing = word in ("so", "because") and plain and 1 < at < len(rest) - 3
        if trailing or (word == "so" and found[at + 1] in ("no", "please", "don't", "nothing")):
            return [first]
        if (
            clause.verb == "be"
            and word in ("at", "for")
            and found[at - 1] in LISTS["jobs"]
            and not clause.past
        ):
            working = "works" if "is" in clause.chain else "work"
            return (
                [clause] if plain or clause.negated else [first, Clause(clause.subject, [working], rest[at:])]
            )
        if (
            clause.negated
            and found[0] != "anything"
            and (word == "but" or (comma and word in ("only", "just")))
        ):
            return [first, _affirmed(clause, rest[at + 1 :])]
        # "Postgres for billing and Redis for caching", or "a dog named Rex and a cat named Miso".
        links = (PREPOSITIONS - {"of"}) | {"named", "called"}
        if word == "and" and links.intersection(found[1:at]).intersection(found[at + 2 : at + 6]):
            parallel = (
                is_capitalised(rest[0]) == is_capitalised(rest[at + 1]) and found[0] not in PREPOSITIONS
            )
            if parallel and found[at + 1] not in PREPOSITIONS:
                return [first, *separated(replace(clause, rest=rest[at + 1 :]))]
        if clause.verb == "work" and {found[0], word} in ({"as", "at"}, {"as", "for"}):
            return [first, replace(clause, rest=rest[at:])]
    return [clause]


def _affirmed(clause: Clause, rest: Words) -> Clause:
    """After "I never write code in Vim", "only in Emacs" is still about writing code."""
    found = keys(clause.rest[: len(clause.rest) - len(rest) - 1])
    if rest and key(rest[0]) in PREPOSITIONS.intersection(found):
        rest = [*clause.rest[: found.index(key(rest[0]))], *rest]
    chain = [word for word in clause.chain if word not in verbs.DO] or clause.chain
    return Clause(clause.subject, [verbs.third_person(chain[0])] if "does" in clause.chain else chain, rest)
