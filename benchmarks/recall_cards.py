"""The people of data/cards/ as recall's cases."""

import random
from collections.abc import Iterator
from dataclasses import replace

from cards import Person, Request, unmarked
from recall_cases import ANY_REQUEST, FIRST_PERSON, Case, Suite


def suite_of(person: Person, chance: random.Random) -> Suite:
    """Each fact is taught in one of its wordings."""
    suite = Suite()
    ids = {card: min(suite.teach(unmarked(chance.choice(each)))) for card, each in person.wordings.items()}
    for request in person.requests:
        case = _case(request, frozenset(ids[card] for card in request.cards), person.topic == "documents")
        suite.cases.append(case)
    return suite


def variations(person: Person, suite: Suite, chance: random.Random) -> Iterator[Case]:
    """Messages that need a fact and are no plain question: one with another request, and the fact retold."""
    direct = [case for case in suite.cases if case.group == "direct" and len(case.text) < 80]
    others = [
        case for case in suite.cases if case.group in ("direct", "task", "general") and len(case.text) < 80
    ]
    for case in chance.sample(direct, len(direct) // 10):
        other = chance.choice(others)
        first, second = (each.text for each in chance.sample([case, other], 2))
        text = first + ("" if first[-1] in "?." else ",") + chance.choice([" ", " And ", " also "]) + second
        if other.needs != case.needs:
            yield Case("two facts", text, "several", case.needs | other.needs, private=None)
    for lesson, wordings in enumerate(person.wordings.values(), 1):
        if chance.random() < 0.2 and person.topic != "documents":
            own = frozenset([lesson])
            yield Case("nothing", unmarked(chance.choice(wordings)), "remark", maybe=own, lures=own)


def _case(request: Request, cards: frozenset[int], is_document: bool) -> Case:
    text, own = request.text, None if is_document else True
    # Without its lesson, a question that names no owner may as well be about the world.
    private = own if FIRST_PERSON.search(text) else None
    direct = Case("direct", text, "own", cards, verdict="answers", private=private)
    untold = Case("untold", text, "own", private=own, lures=cards)
    return {
        "?": direct,
        "y": replace(direct, group="yes or no", kinds="check", verdict="confirms"),
        "n": replace(direct, group="yes or no", kinds="check", verdict="denies"),
        "t": Case("task", text, "task advice", cards),
        "2": Case("two facts", text, "several", cards, private=None),
        "x": untold,
        "o": replace(untold, group="another subject", private=private),
        "-": Case("general", text, ANY_REQUEST, lures=cards),
    }[request.tag]
