"""From the scorer's odds to what a reply uses. The thresholds are log-odds, chosen on the tuning sets."""

import math

from afterturn.actors.inference.recall.advice import bearing_on_advice, is_amid_advice
from afterturn.actors.inference.recall.scorer import Judged, best_of_each
from afterturn.actors.inference.recall.text import words
from afterturn.schemas.recall import MOST_RECALLED, Match, Recall

_NEEDED = -0.5
# A task, advice, or two questions in one has many words that its lessons lack, which lowers their odds.
_LENIENCE = 1.5
# A document's passage, under its line of headings, says much that no one question asks about.
_PASSAGE, _ANSWERS_PASSAGE = -3.5, -1.5
# To a question about the user's own affairs, the alternative is to refuse, which is worse if it is wrong.
_ANSWERS_OWN, MIGHT_ANSWER = -1.6, -3.0
# A question that shares no word with any lesson is mostly in another language, where all odds are lower.
_ANSWERS_FOREIGN = -5.0
_ANSWERS, _SETTLES, _PRIVATE = -0.8, -1.0, 1.5
# At these odds a lesson keeps its place among those that are merely near a request for advice.
_HELPS = -1.0
# Amid advice, a question that is not about the user's own affairs is mostly about that advice.
_ANSWERS_AMID_ADVICE = 1.5
# How far behind the best lesson another may be: to be recalled, to answer too, and to win by being newer.
_BEHIND, _ALSO_ANSWERS, _TIED = 6.0, 1.5, 0.3
# From this share of its kinds on, a plain question may be two.
_TWO_IN_ONE = 0.1
# Of the odds that a message only asks: below the first it gets no exact block, and above the second several.
_SETS_A_TASK, _ONLY_ASKS = -1.0, 0.0
# Of several questions, one surely needs a second lesson. It is less sure that any needs a third.
_SECOND, _FURTHER = -1.5, 0.5
_PASSED_OVER = 3


def decide(judged: list[Judged], as_taught: int | None = None) -> Recall:
    """`as_taught` is a lesson whose own question the message is."""
    judged = [each for each in judged if not each.pair.cue.preference]
    ranked = best_of_each(judged, lambda each: each.odds.needed)
    answering = _answering(judged)
    if as_taught is not None:
        others = [_match(each) for each in answering if each.lesson != as_taught]
        return _with_rest(ranked, [Match(id=as_taught, score=1.0), *others], direct=True)
    if asked := _several_asked(ranked):
        return _with_rest(ranked, list(map(_match, asked)), several=True)
    if answering:
        # One lesson's sentence would leave out the other half of "What is my dog's name and breed?"
        twofold = [each for each in ranked if each.kinds.several > _TWO_IN_ONE]
        halves = [
            each for each in twofold if each.odds.needed > (_NEEDED if each.is_reread else MIGHT_ANSWER)
        ]
        if len(halves) > len(answering):
            return _with_rest(ranked, list(map(_match, halves)))
        return _with_rest(ranked, list(map(_match, answering)), direct=True)
    if not ranked:
        return Recall()
    best = ranked[0]
    private = any(each.odds.private > _PRIVATE and _is_alone(each, judged) for each in judged)
    private = private and (best.kinds.several < 0.5 or best.is_reread)
    if private:
        least = _ANSWERS_OWN if _shares_a_word(judged) else _ANSWERS_FOREIGN
        used = [each for each in ranked if each.odds.needed > min(least, _least(each))]
    else:
        used = [each for each in ranked if each.odds.needed > _least(each)]
    used = [each for each in used if each.odds.needed > min(best.odds.needed - _BEHIND, 0)]
    if not private and (related := bearing_on_advice(judged)):
        sure = [each.lesson for each in ranked if each.odds.needed > _HELPS]
        chosen = list(dict.fromkeys([*sure, *related, *(each.lesson for each in used)]))[:MOST_RECALLED]
        used = [each for each in ranked if each.lesson in chosen]
    if not used:
        return _with_rest(ranked, [], untold=private and best.pair.part.message_length < 280)
    if best.kinds.check > 0.5 and _is_alone(best, judged) and best.odds.needed > _NEEDED:
        surer = max(best.odds.confirms, best.odds.denies)
        verdict = None if surer < _SETTLES else "yes" if surer == best.odds.confirms else "no"
        return _with_rest(
            ranked, list(map(_match, used[:1] if verdict else used)), check=True, verdict=verdict
        )
    only_asks = best.asks is not None and best.asks > _ONLY_ASKS
    return _with_rest(
        ranked, list(map(_match, used)), doubtful=private and only_asks and best.odds.needed < 0
    )


def _least(judged: Judged) -> float:
    if _is_passage(judged) and judged.is_request:
        return _PASSAGE
    # One sentence of a message, read without the others, is easily taken for a task of its own.
    if not judged.pair.part.whole:
        return _NEEDED
    return _NEEDED - _LENIENCE * (judged.kinds.several + judged.kinds.task + judged.kinds.advice)


def _shares_a_word(judged: list[Judged]) -> bool:
    return any(set(words(each.pair.part.text)) & set(words(each.pair.cue.keys[-1])) for each in judged)


def _several_asked(ranked: list[Judged]) -> list[Judged]:
    """The lessons that answer the message, if it is two questions or more and sets no task."""
    asked = [
        each
        for place, each in enumerate(ranked)
        if each.asks is not None
        and each.asks > _ONLY_ASKS
        and each.kinds.several > _TWO_IN_ONE
        and each.odds.needed > (_SECOND if place == 1 else _FURTHER)
    ]
    return asked if len(asked) > 1 and ranked[0] is asked[0] else []


def _answering(judged: list[Judged]) -> list[Judged]:
    """The lessons that answer the message, if it is one plain question. Mostly there is only one."""
    found = sorted(
        (each for each in judged if _answers(each) and _is_alone(each, judged)),
        key=lambda each: -each.odds.answers,
    )
    close = [each for each in found if each.odds.answers > found[0].odds.answers - _ALSO_ANSWERS]
    tied = [each for each in close if each.odds.answers > found[0].odds.answers - _TIED]
    ordered = [*sorted(tied, key=lambda each: -each.lesson), *close]
    return list({each.lesson: each for each in ordered}.values())


def _answers(judged: Judged) -> bool:
    if judged.asks is not None and judged.asks < _SETS_A_TASK:
        return False
    is_about_advice = is_amid_advice(judged) and judged.odds.private < _PRIVATE
    least = _ANSWERS_PASSAGE if _is_passage(judged) and judged.is_reread else _ANSWERS
    return judged.odds.answers > (_ANSWERS_AMID_ADVICE if is_about_advice else least)


def _is_passage(judged: Judged) -> bool:
    return "\n" in (judged.pair.cue.statement or "")


def _is_alone(one: Judged, judged: list[Judged]) -> bool:
    """Whether the message's other sentences ask for nothing else."""
    if one.is_reread:
        return True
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
