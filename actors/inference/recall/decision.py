"""From the scorer's odds to what a reply uses. The thresholds are log-odds, chosen on people_dev.txt."""

import math
from typing import NamedTuple

from afterturn.actors.inference.recall.evidence import Pair
from afterturn.actors.inference.recall.scorer import Kinds, Odds
from afterturn.schemas.recall import MOST_RECALLED, Match, Recall

_NEEDED = -0.5
# A task, or two questions in one, has many words that its lessons lack, which lowers their odds.
_LENIENCE = 2.0
_PASSAGE = -3.5
# Advice: its share of a message's kinds, at first and in a follow-up; the least odds; the least cosine.
_ADVICE, _STILL_ADVICE, _BEARS, _RELATED = 0.4, 0.1, -5.0, 0.2
# To a question about the user's own affairs, the alternative is to refuse, which is worse if it is wrong.
_ANSWERS_OWN, _MIGHT_ANSWER = -2.2, -3.0
_ANSWERS, _SETTLES, _PRIVATE = -1.0, -0.5, 1.5
# How far behind the best lesson another may be: to be recalled, to answer too, and to win by being newer.
_BEHIND, _ALSO_ANSWERS, _TIED = 6.0, 1.5, 0.3
_PASSED_OVER = 3


class Judged(NamedTuple):
    pair: Pair
    kinds: Kinds
    odds: Odds

    @property
    def lesson(self) -> int:
        return self.pair.cue.lesson

    @property
    def might_answer(self) -> bool:
        return self.odds.needed > _MIGHT_ANSWER

    @property
    def is_request(self) -> bool:
        return self.kinds.remark < 0.3


def decide(judged: list[Judged], as_taught: int | None = None) -> Recall:
    """`as_taught` is a lesson whose own question the message is."""
    judged = [each for each in judged if not each.pair.cue.preference]
    ranked = _best_of_each(judged)
    answering = _answering(judged)
    if as_taught is not None:
        others = [_match(each) for each in answering if each.lesson != as_taught]
        return _with_rest(ranked, [Match(id=as_taught, score=1.0), *others], direct=True)
    if answering:
        return _with_rest(ranked, list(map(_match, answering)), direct=True)
    if not ranked:
        return Recall()
    best = ranked[0]
    private = any(each.odds.private > _PRIVATE and _is_alone(each, judged) for each in judged)
    private = private and best.kinds.several < 0.5
    if private:
        used = [each for each in ranked if each.odds.needed > min(_ANSWERS_OWN, _least(each))]
    else:
        used = [each for each in ranked if each.odds.needed > _least(each) or _bears_on(each)]
    used = [each for each in used if each.odds.needed > min(best.odds.needed - _BEHIND, 0)]
    if not used:
        return _with_rest(ranked, [], untold=private and best.pair.part.message_length < 280)
    if best.kinds.check > 0.5 and _is_alone(best, judged) and best.odds.needed > _NEEDED:
        surer = max(best.odds.confirms, best.odds.denies)
        verdict = None if surer < _SETTLES else "yes" if surer == best.odds.confirms else "no"
        return _with_rest(
            ranked, list(map(_match, used[:1] if verdict else used)), check=True, verdict=verdict
        )
    return _with_rest(ranked, list(map(_match, used)))


def _least(judged: Judged) -> float:
    # A document's passage, under its line of headings, says much that no one question asks about.
    if "\n" in (judged.pair.cue.statement or "") and judged.is_request:
        return _PASSAGE
    return _NEEDED - _LENIENCE * (judged.kinds.several + judged.kinds.task)


def _bears_on(judged: Judged) -> bool:
    """What bears on advice, or on a step in a longer search, is hard to foresee, and a note costs little."""
    part, kinds = judged.pair.part, judged.kinds
    follows = bool(part.subject.any()) and kinds.work + kinds.task + kinds.own < 0.5
    if judged.odds.needed < _BEARS or not (follows or kinds.advice > _ADVICE):
        return False
    # A message that is plainly no request for advice has left the conversation's subject behind.
    vectors = (part.vector, part.subject) if kinds.advice > _STILL_ADVICE else (part.vector,)
    return max(float(each @ judged.pair.vector) for each in vectors) > _RELATED


def _best_of_each(judged: list[Judged]) -> list[Judged]:
    """Each lesson with the part that needs it most, best first."""
    best = {each.lesson: each for each in sorted(judged, key=lambda each: each.odds.needed)}
    return sorted(best.values(), key=lambda each: (-each.odds.needed, -each.lesson))


def _answering(judged: list[Judged]) -> list[Judged]:
    """The lessons that answer the message, if it is one plain question. Mostly there is only one."""
    found = sorted(
        (each for each in judged if each.odds.answers > _ANSWERS and _is_alone(each, judged)),
        key=lambda each: -each.odds.answers,
    )
    close = [each for each in found if each.odds.answers > found[0].odds.answers - _ALSO_ANSWERS]
    tied = [each for each in close if each.odds.answers > found[0].odds.answers - _TIED]
    ordered = [*sorted(tied, key=lambda each: -each.lesson), *close]
    return list({each.lesson: each for each in ordered}.values())


def _is_alone(one: Judged, judged: list[Judged]) -> bool:
    """Whether the message's other sentences ask for nothing else."""
    asking = {each.pair.part for each in judged if each.is_request and not each.pair.part.whole}
    answered = {
        each.pair.part for each in judged if each.lesson == one.lesson and each.odds.answers > _ANSWERS
    }
    others = asking - answered - {one.pair.part}
    return len(others) <= (one.pair.part.whole and not asking & answered)


def _with_rest(ranked: list[Judged], used: list[Match], **about: object) -> Recall:
    used = used[:MOST_RECALLED]
    rest = [_match(each) for each in ranked if all(each.lesson != match.id for match in used)]
    return Recall.model_validate({"lessons": used, "passed_over": rest[:_PASSED_OVER], **about})


def _match(judged: Judged) -> Match:
    return Match(id=judged.lesson, score=round(0.5 + 0.5 * math.tanh(judged.odds.needed / 2), 4))
