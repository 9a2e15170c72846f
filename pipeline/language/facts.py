"""Cutting a sentence into clauses that each hold one fact."""

from collections.abc import Iterator
from dataclasses import replace

from afterturn.pipeline.language import verbs
from afterturn.pipeline.language.asides import is_predicate, separated, without_remarks
from afterturn.pipeline.language.clauses import Clause, parse
from afterturn.pipeline.language.idioms import introductions_in, pets_in, plainly
from afterturn.pipeline.language.informal import with_speaker
from afterturn.pipeline.language.lexicon import (
    DETERMINERS,
    FIRST_PERSON,
    FUNCTION_WORDS,
    LISTS,
    PREPOSITIONS,
    PRONOUNS,
    ROLES,
    Words,
    is_possessive,
    is_time,
    key,
    keys,
)
from afterturn.pipeline.language.references import possession
from afterturn.pipeline.language.sentences import is_question, without_asides

# A longer sentence is not parsed, which keeps the work linear in the message.
LONGEST_SENTENCE = 90
_DASHES = frozenset({"-", "--", "\u2013", "\u2014"})
_JOINERS = _DASHES | {"and", "&", "but", "so", "because", "cause", "cuz", "although", "though", "while"}
_JOINERS |= {"plus", "whereas", "btw", "lol", "also", "yet"}
_FRONTED = {"every", "last", "each", "back", "when", "since", "tomorrow", "yesterday", "today"}
_CONDITIONS = frozenset({"if", "unless", "whether", "maybe", "perhaps", "hopefully", "provided", "assuming"})


def clauses_of(sentence: str) -> list[Clause]:
    """The statements in a sentence, without its questions, requests and conditions."""
    words = without_asides(sentence.replace("\u2014", " \u2014 ")).split()
    if len(words) > LONGEST_SENTENCE:
        return []
    asked = sentence.endswith("?")
    words = list(words if asked and "," not in sentence else with_speaker(words))
    # "Did I mention that ...?" and "can you remember that ...?" only look like questions.
    polite = is_question(sentence.split()) and not is_question(words)
    main, remarks = without_remarks(words)
    parts, found = list(_parts(main)), list[Clause]()
    for index, said in enumerate(parts):
        part = plainly(without_asides(" ".join(said).rstrip("?")).split())
        if _CONDITIONS.intersection(keys(part)):
            break
        goes_on = (
            bool(found) and not asked and is_predicate(part) and key(part[1]) not in ("the", "my", "our")
        )
        if (
            not part
            or (asked and not polite and index == len(parts) - 1)
            or (is_question(part) and not goes_on)
        ):
            continue
        if found and (is_predicate(part) or _is_next_habit(found[-1], part)):
            part = [*_carried(found[-1], part), *part]
        if clause := _parse_fronted(part) or _parse_late(part):
            found += separated(_completed(clause, found[-1]) if found else clause)

    if not found and not _CONDITIONS.intersection(keys(words)):
        found += introductions_in(" ".join(words))
    listed = not found or (":" in sentence and not any(map(possession, found)))
    if listed and not asked and not LISTS["commands"].intersection(keys(words)):
        found += pets_in(" ".join(words))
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
            runs_on = _runs_on(right) or (key(right[0]) in ("im", "i'm") and "not" in keys(left[-3:-1]))
            if not (runs_on and len(left) > 2 and _parse_fronted(left)):
                continue
        elif _parse_fronted(left) or (start and is_predicate(left)):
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
    unmarked = len(left) > 2 and first not in DETERMINERS and key(right[0]) in ("my", "our", "i", "we")
    stated = parse(without_asides(" ".join(right)).split()) is not None and not is_predicate(right)
    return (set_off or unmarked) and not belongs and stated and _opens_clause(right)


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
    words = plainly(without_asides(" ".join(words)).split())
    if not words or (is_question(words) and key(words[0]) not in ("who", "which", "where")):
        return True
    if key(words[0]) in LISTS["commands"] or is_predicate(words) or _runs_on(words):
        return True
    end = next((at + 1 for at, word in enumerate(words) if word.endswith(",")), len(words))
    clause = _parse_fronted(words[:end]) or (parse(words) if key(words[0]) in ("my", "our") else None)
    if clause is None:
        return key(words[0]) in _CONDITIONS or (end == len(words) and words[-1].endswith("?"))
    # In "tea and cake and my wife likes coffee" the first "and" joins two things.
    listed = "and" in keys(clause.subject) and key(words[0]) not in ("my", "our")
    return not listed and (bool(clause.rest) or key(words[0]) in PRONOUNS | FIRST_PERSON)


def _completed(clause: Clause, before: Clause) -> Clause:
    """After "my mum's birthday", "my dad's" and "mine" are birthdays too."""
    owner = next((at + 1 for at, word in enumerate(before.subject) if is_possessive(word)), 0)
    if owner and (is_possessive(clause.subject[-1]) or keys(clause.subject) == ["mine"]):
        whose = clause.subject if is_possessive(clause.subject[-1]) else ["my"]
        return replace(clause, subject=[*whose, *before.subject[owner:]])
    return clause


def _is_next_habit(before: Clause, part: Words) -> bool:
    """After "I walk to the station", "get the X8 bus" is no request."""
    habit = (
        keys(before.subject) in (["i"], ["we"]) and before.chain == [before.verb] and before.verb != "have"
    )
    return habit and keys(part[:2]) in (["get", "the"], ["take", "the"], ["catch", "the"])


def _carried(clause: Clause, part: Words) -> Words:
    own_thing = key(clause.subject[0]) in ("my", "our") and not ROLES.intersection(keys(clause.subject))
    if own_thing and key(part[0]) in ("loved", "hated", "enjoyed"):
        return ["I"]
    passive = verbs.analyse(part[0])[1] == "participle" or key(part[0]) == "raised"
    return [*clause.subject, *clause.verbs[:1]] if passive else clause.subject


def _parse_late(words: Words) -> Clause | None:
    """For a part that opens with chatter that no list has, or lacks its subject."""
    for at, word in enumerate(keys(words[:5])):
        if at and word in ("my", "our", "i", "i'm", "im", "we"):
            return parse(words[at:])
        if word in FUNCTION_WORDS | LISTS["commands"] or verbs.is_known(word):
            break
    return parse(with_speaker(words))


def _parse_fronted(words: Words) -> Clause | None:
    """Moves an opening such as "on Mondays" to the end."""
    if words and key(words[0]) in PREPOSITIONS | _FRONTED:
        for at in range(1 if key(words[0]) in LISTS["passing times"] else 2, min(7, len(words))):
            opens = key(words[at]) in PRONOUNS | {"my", "our", "i'm", "i've", "im", "ive", "we're"} or words[
                at - 1
            ].endswith(",")
            if (
                opens
                and key(words[at - 1]) not in PREPOSITIONS
                and (at > 3 or key(words[0]) != "when")
                and (clause := parse(words[at:]))
            ):
                fronted = [words[0].lower(), *words[1 : at - 1], words[at - 1].rstrip(",")]
                return replace(clause, rest=[*clause.rest, *fronted])
    return parse(words)
