"""The lessons to offer someone who seeks advice.

Which facts bear on advice is hard to foresee, and a note costs little. The scorer ranks them no better than
a cosine does, so the nearest are offered, and keep their low scores.
"""

from afterturn.actors.inference.recall.scorer import Judged

# Shares of a message's kinds: advice, a trace of it, and a business of its own.
_ADVICE, _TRACE, _OTHER_BUSINESS = 0.3, 0.1, 0.5
# The cosine with the conversation's subject above which a message may be on it, and surely is.
_MAY_FOLLOW, _FOLLOWS = 0.1, 0.25
# The least cosine of a lesson: once advice is under way, at its start, and in any other inquiry.
_UNDER_WAY, _AT_FIRST, _INQUIRY = 0.0, 0.15, 0.3
# At the start, some lesson must have these log-odds.
_BEARS = -2.0


def bearing_on_advice(judged: list[Judged]) -> list[int]:
    """Nearest first. Empty unless the message asks for advice, or goes on with an inquiry."""
    least = _least_cosine(judged)
    if least is None:
        return []
    near = sorted((each for each in judged if _cosine(each) > least), key=_cosine, reverse=True)
    return list(dict.fromkeys(each.lesson for each in near))


def is_amid_advice(judged: Judged) -> bool:
    return any(kinds.advice > _ADVICE for kinds in (judged.kinds, *judged.earlier))


def _least_cosine(judged: list[Judged]) -> float | None:
    parts, earlier = {each.pair.part: each.kinds for each in judged}, judged[0].earlier
    advice = max(kinds.advice for kinds in parts.values())
    follows = max(float(part.vector @ part.subject) for part in parts)
    is_other = min(kinds.work + kinds.task + kinds.own for kinds in parts.values()) > _OTHER_BUSINESS
    if any(kinds.advice > _ADVICE for kinds in earlier):
        goes_on = advice > _TRACE or follows > (_FOLLOWS if is_other else _MAY_FOLLOW)
        return _UNDER_WAY if goes_on else None
    if advice > _ADVICE and max(each.odds.needed for each in judged) > _BEARS:
        return _AT_FIRST
    is_inquiry = any(kinds.world + kinds.remark > 1 - _OTHER_BUSINESS for kinds in earlier)
    return _INQUIRY if is_inquiry and follows > _FOLLOWS and not is_other else None


def _cosine(judged: Judged) -> float:
    part = judged.pair.part
    vector = 0.4 * (part.vector + part.subject) + 0.2 * part.previous if judged.earlier else part.vector
    return float(vector @ judged.pair.vector)
