"""The parts of a predicate that a question can ask for."""

from afterturn.pipeline.language.lexicon import LISTS, PREPOSITIONS, Words, is_time, keys

_OPENERS = (PREPOSITIONS - {"of"}) | {"every", "last", "called", "named"}


def slots_of(rest: Words) -> list[Words]:
    """The object, if there is one, and then each phrase that a preposition or a time word opens."""
    slots: list[list[str]] = [[]]
    for word in rest:
        so_far = set(keys(slots[-1][-6:]))
        opens = word in _OPENERS and not so_far <= PREPOSITIONS | LISTS["particles"]
        # "At 9 every morning" is one time.
        if opens and not (word == "every" and so_far & PREPOSITIONS and is_time(slots[-1])):
            slots.append([])
        slots[-1].append(word)
    return list(slots)
