"""Checks that what the model wrote says no more and no less than the user did."""

import itertools
import re
from collections.abc import Sequence

from afterturn.pipeline.text.words import (
    GLUE,
    NEGATIONS,
    PRONOUNS,
    WORD,
    as_sentence,
    keys,
    names_and_figures,
    words,
)
from afterturn.schemas.messages.listening import Clash

# The share of the message's telling words that a tidy version must keep, and one with its pronoun replaced.
_KEPT_TIDY, _KEPT_RESOLVED = 0.35, 0.7
# What follows a colon is the value. A clause that keeps less than the second has been left out.
_KEPT_VALUE, _KEPT_CLAUSE = 0.9, 0.35
_CLAUSE_ENDS = re.compile(r"[,;:]\s|[()\u2013\u2014]| - ")


def tidied(written: str, said: str) -> list[str]:
    """The model's lines, in the user's spelling, or none if they cannot be trusted."""
    lines: list[str] = []
    for line in dict.fromkeys(filter(None, map(str.strip, written.splitlines()))):
        line = as_sentence(_respelled(line, said))
        if not (_copied(line, said) and _in_order(line, said) and _denies_alike(line, said)):
            return []
        if lines and starts_with_pronoun(line):
            lines[-1] += f" {line}"
        else:
            lines.append(line)
    whole, value = " ".join(lines), said.partition(": ")[2]
    return lines if _keeps(whole, said, _KEPT_TIDY) and _keeps(whole, value, _KEPT_VALUE) else []


def left_out(lines: Sequence[str], said: str) -> list[str]:
    """The clauses of which the lines hold little or nothing."""
    clauses = (each.strip() for each in _CLAUSE_ENDS.split(said) if len(keys(each)) > 2)
    return [each for each in clauses if not _keeps(" ".join(lines), each, _KEPT_CLAUSE)]


def resolved(written: str, said: str, earlier: str) -> str | None:
    line = as_sentence(_respelled(written.strip(), f"{said} {earlier}"))
    trusted = (
        _copied(line, f"{said} {earlier}")
        and _keeps(line, said, _KEPT_RESOLVED)
        and _denies(line) == _denies(said)
        and set(_telling(line)) - set(keys(said))
        and not starts_with_pronoun(line)
    )
    return line if trusted else None


def starts_with_pronoun(text: str) -> bool:
    return not PRONOUNS.isdisjoint(keys(text)[:1])


def corrected(written: str, said: str, old: str, clash: Clash | None) -> str | None:
    """It must hold the value that comes, and not the one that goes."""
    line = _respelled(written.strip(), f"{said} {old}")
    comes, goes = values(said, old, clash) if clash else ("", "")
    fresh = set(_telling(said)) - set(keys(old)) - NEGATIONS
    has = set(keys(line))
    trusted = (
        line
        and "?" not in line
        and _copied(line, f"{said} {old}")
        and (has & fresh or (comes and comes in line and comes not in old))
        and set(keys(comes)) <= has
        and not (set(keys(goes)) - set(keys(comes)) - GLUE) & has
        and has & set(_telling(old))
        and (not _denies(line) or _denies(old))
    )
    return as_sentence(line) if trusted else None


def substituted(said: str, old: str, clash: Clash) -> str | None:
    """The old sentence with the new value in the old one's place, if both are known."""
    comes, goes = values(said, old, clash)
    if not (comes and goes and clash.old) or comes == goes:
        return None
    start, end = _whole_words(old, clash.old)
    return old[:start] + comes + old[end:]


def located(clash: Clash, said: str, old: str) -> Clash:
    """With the network's rough ranges made exact, where the words themselves show how."""
    if not (clash.new and clash.old):
        return _with_named_number(clash, said, old)
    new = _with_names(said, clash.new, set(names_and_figures(said)))
    comes = words(said[slice(*new)])
    gone = _with_names(old, clash.old, set(comes))
    figures = [each for each in WORD.finditer(old, *gone) if each[0][0].isdigit()]
    if len(comes) == len(figures) == 1 and comes[0].isdigit() and len(words(old[slice(*gone)])) > 1:
        gone = figures[0].span()  # "no, 19" leaves the March of "March 12"
    return _with_named_number(clash.model_copy(update={"new": new, "old": gone}), said, old)


def _with_names(text: str, span: tuple[int, int], names: set[str]) -> tuple[int, int]:
    """A name of several words is one value."""
    start, end = _whole_words(text, span)
    found = [each for each in WORD.finditer(text) if each[0] in names and each[0].istitle()]
    for each in found:
        end = each.end() if text[end : each.start()] == " " and not text[start].islower() else end
    for each in reversed(found):
        start = each.start() if text[each.end() : start] == " " and not text[start].islower() else start
    return start, end


def _with_named_number(clash: Clash, said: str, old: str) -> Clash:
    """ "I said 7 but he's 8" names the number that goes, which is surer than the network's guess."""
    comes, known = values(said, old, clash)[0], set(words(said))
    named = [each for each in WORD.finditer(old) if each[0].isdigit() and each[0] in known - {comes}]
    # "Room 4 holds 30" after "Room 4 holds 20" only repeats its 4, between the same two words.
    if comes.isdigit() and len(named) == 1:
        start, end = named[0].span()
        if " ".join([*keys(old[:start])[-1:], named[0][0], *keys(old[end:])[:1]]) not in " ".join(keys(said)):
            return clash.model_copy(update={"old": (start, end)})
    return clash


def differ_elsewhere(said: str, old: str, clash: Clash) -> bool:
    """Besides its value each has a name or figure that the other lacks, so they speak of different things."""
    comes, goes = values(said, old, clash)
    return all(
        set(names_and_figures(one)) - {*words(value), *words(other)}
        for one, value, other in ((said, comes, old), (old, goes, said))
    )


def values(said: str, old: str, clash: Clash) -> tuple[str, str]:
    comes, goes = (
        text[slice(*_whole_words(text, span))] if span else ""
        for text, span in ((said, clash.new), (old, clash.old))
    )
    return comes, goes


def asks_about(question: str, statement: str) -> bool:
    """A question with no word of the statement would lead recall to it for something else."""
    known = keys(statement)
    return (
        any(_among(word, known) for word in keys(question) if len(word) > 3 or not word.isascii())
        and question.endswith(("?", "\uff1f"))
        and len(words(question)) > 1
        and {each.casefold() for each in names_and_figures(question) if not each.istitle()}
        <= set(keys(statement))
        and question.isprintable()
    )


def turned(written: str, statement: str) -> bool:
    """Only pronouns and verbs may have changed."""
    before, after = keys(statement), keys(written)
    lost = [word for word in before if len(word) > 5 and not _among(word, after)]
    gained = [word for word in after if len(word) > 6 and not _among(word, before)]
    return (
        not (lost or gained)
        and abs(len(before) - len(after)) <= 1
        and len(set(after) - set(before)) <= 3
        and names_and_figures(written) == names_and_figures(statement)
        and _denies(written) == _denies(statement)
    )


def _copied(line: str, source: str) -> bool:
    known, exact = keys(source), set(words(source))
    return (
        line.isprintable()
        and set(names_and_figures(line)) <= exact
        and all(word in GLUE or _among(word, known) for word in keys(line))
        # An address or a product's name holds marks too.
        and all(each.strip(".,;:!?\"'()") in source for each in re.findall(r"\S*\w[@/_.+&#-]\w\S*", line))
    )


def _keeps(written: str, said: str, share: float) -> bool:
    own, known = _telling(said), keys(written)
    kept = sum(_among(word, known) for word in own)
    return bool(known) and kept >= share * len(own) and set(names_and_figures(said)) <= set(words(written))


def _denies_alike(line: str, said: str) -> bool:
    """A line that has the word after a "not" must have the "not", and no line may bring its own."""
    denied = {after for word, after in itertools.pairwise(_telling(said)) if word in NEGATIONS}
    return _denies(said) if _denies(line) else not any(_among(word, keys(line)) for word in denied)


def _in_order(line: str, said: str) -> bool:
    """A figure belongs to the name that the user put before it, so no other name may have come between."""
    own, written = names_and_figures(said), words(line)
    for index, figure in enumerate(own):
        if figure in written and figure[0].isdigit() and own.count(figure) == 1:
            names = [each for each in own[:index] if not each[0].isdigit()]
            if names and names[-1] not in written and set(own) & set(written) - {figure}:
                return False
    return True


def _respelled(line: str, source: str) -> str:
    """The model capitalises names that the user did not."""
    exact = words(source)
    spelling = {word.casefold(): word for word in reversed(exact)}

    def own(found: re.Match[str]) -> str:
        word = found[0]
        return word if word in exact or word.casefold() in GLUE else spelling.get(word.casefold(), word)

    return WORD.sub(own, line)


def _among(word: str, known: Sequence[str]) -> bool:
    """Its ending may differ: "lives" for "live"."""
    stems = ((each, max(4, max(len(word), len(each)) - 3)) for each in known if word.isalpha())
    return word in known or any(word[:size] == each[:size] for each, size in stems)


def _telling(text: str) -> list[str]:
    return [word for word in keys(text) if word not in GLUE and word not in PRONOUNS]


def _denies(text: str) -> bool:
    return bool(NEGATIONS.intersection(keys(text)))


def _whole_words(text: str, span: tuple[int, int]) -> tuple[int, int]:
    start, end = span
    touched = [
        each
        for each in re.finditer(rf"(?:{WORD.pattern})(?:[@._-]\w+)*", text)
        if each.start() < end and each.end() > start
    ]
    if not touched:
        return start, start
    lead = len(text[start:end]) - len(text[start:end].lstrip())
    return min(touched[0].start(), start + lead), touched[-1].end()
