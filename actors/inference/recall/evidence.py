"""The evidence that a question asks for a lesson, as named numbers for the scorer to weigh."""

from collections.abc import Callable, Sequence

from afterturn.actors.inference.recall import lexicon
from afterturn.actors.inference.recall.alignment import BROADER, SAME, SYNONYM, Alignment
from afterturn.actors.inference.recall.vocabulary import Word
from afterturn.schemas.base import Array

Evidence = dict[str, float]
_NAME = 0.6


def evidence(aligned: Alignment, cosines: Array) -> Evidence:
    """`cosines` are between the question and each of the lesson's keys."""
    nearest = float(cosines.max())
    return {
        "cosine": nearest,
        # One vague key, such as "What do I have?", is near to too much.
        "mean_cosine": float(cosines.mean()) if aligned.lesson.is_statement else nearest,
        "statement_cosine": float(cosines[-1]) if aligned.lesson.is_statement else nearest,
        **_of_words(aligned),
        **_of_answer(aligned),
        **_of_subject(aligned),
        **_of_relation(aligned),
        **_of_generality(aligned),
    }


def _of_words(aligned: Alignment) -> Evidence:
    found, extra, topic, echoed = aligned.found, aligned.extra, aligned.lesson.topic, aligned.echoed
    lacking = [word for word in topic if echoed(word) < BROADER]
    new_names, lost_names = (sum(w.namelike for w in each if w.namelike > _NAME) for each in (extra, lacking))
    return {
        "question_covered": _share(list(found), found.__getitem__),
        "rarest_shared": max((word.rarity for word in found if found[word] >= BROADER), default=0.0),
        "nothing_extra": not extra,
        "nothing_shared": len(extra) == len(found),
        "topic_covered": _share(topic, echoed),
        "topic_worst": max((word.rarity * (1 - echoed(word)) for word in topic), default=0.0),
        "one_word_swapped": len(extra) == len(lacking) == 1,
        "name_shared": max((word.namelike for word in topic if echoed(word) == SAME), default=0.0),
        "names_new": min(new_names, 2),
        "names_lost": lost_names / max(sum(word.namelike > _NAME for word in topic), 1),
        "name_swapped": min(new_names, lost_names, 1),
    }


def _of_answer(aligned: Alignment) -> Evidence:
    """Of two facts from one message, the one to give is the one that tells the asker something."""
    question, lesson = aligned.question, aligned.lesson
    if not lesson.is_statement:
        return {"adds_value": 1.0, "adds_nothing": 0.0, "denial": 0.0}
    known = [*lesson.told.subject, *lesson.setting]
    added = [word for word in lesson.told.words if aligned.echoed(word) < SYNONYM and word not in known]
    valued = [word for word in lesson.value if word not in lesson.setting]
    return {
        "adds_value": max((max(word.namelike, word.rarity**3) for word in added), default=0.0),
        "adds_nothing": bool(valued) and all(aligned.echoed(word) == SAME for word in valued),
        "denial": lesson.told.negated and not question.negated and not question.yes_or_no,
    }


def _of_subject(aligned: Alignment) -> Evidence:
    question, lesson, found = aligned.question, aligned.lesson, aligned.found
    lost = [1 - aligned.echoed(word) for word in lesson.told.subject if word in lesson.topic]
    new = max((1 - found[word] for word in question.subject), default=0.0)
    return {
        "named": aligned.named,
        "thing_new": any(lexicon.is_a("thing", word.senses) for word in aligned.extra),
        "subject_new": new,
        "subject_shared": any(found[word] >= BROADER for word in question.subject),
        # "Chess club" for "book club".
        "modifier_swapped": any(
            one in aligned.extra and head.stem == same.stem and aligned.echoed(other) < BROADER
            for one, head in question.pairs
            for other, same in lesson.told.pairs
            if other in lesson.topic
        ),
        "subject_swapped": 0.0 if aligned.named else min(new, max(lost, default=0.0)),
    }


def _of_relation(aligned: Alignment) -> Evidence:
    question, lesson = aligned.question, aligned.lesson
    rest = [word for word in question.words if word not in question.subject[:1] and word.namelike < _NAME]
    aspects = [word in aligned.extra for word in rest if lexicon.is_a("aspect", word.senses)]
    lost = any(
        lexicon.is_a("aspect", w.senses) and aligned.echoed(w) < BROADER
        for w in lesson.topic + lesson.implied
    )
    wanted = frozenset().union(*(each.wants for each in lesson.questions))
    wanted |= {"person"} if lesson.names and lesson.told.owners else set()
    asks_name = any(word.text in ("called", "name") for word in question.words)
    wanted |= {"person"} if asks_name and any(word.namelike == 1 for word in lesson.told.words) else set()
    wanted |= lesson.offers & question.wants
    return {
        "aspect_shared": not all(aspects),
        "aspect_new": bool(aspects) and all(aspects),
        "aspect_swapped": bool(aspects) and all(aspects) and lost,
        "wants_same": bool(question.wants & wanted),
        "wants_new": bool(question.wants - wanted),
        "wants_other": bool(question.wants and wanted and not question.wants & wanted),
    }


def _of_generality(aligned: Alignment) -> Evidence:
    question, lesson, tones = aligned.question, aligned.lesson, aligned.tones
    impersonal = lesson.told.personal and not (question.personal or aligned.named or aligned.definite)
    return {
        "about_own": (question.personal or aligned.named) and not tones,
        "recalls": question.personal and not (tones or question.yes_or_no or aligned.indefinite),
        "definite": aligned.definite,
        "impersonal": impersonal,
        "indefinite": aligned.indefinite,
        **{f"tone_{tone}": tone in tones for tone in ("advice", "should", "how", "can", "task")},
    }


def _share(words: Sequence[Word], match: Callable[[Word], float]) -> float:
    """Rare words and names count for more."""
    weights = {word: 0.2 + word.rarity + word.namelike for word in words}
    matched = sum(weight * match(word) for word, weight in weights.items())
    return matched / sum(weights.values()) if words else 0.5
