"""The evidence that a question asks for a lesson, as named numbers for the scorer to weigh."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from afterturn.actors.inference.gate import lexicon
from afterturn.actors.inference.gate.reading import Reading, read
from afterturn.actors.inference.gate.vocabulary import Vocabulary, Word
from afterturn.schemas.lessons import Cue

_SAME, _SYNONYM = 1.0, 0.9
_MAX_KEYS = 12


@dataclass(frozen=True)
class Profile:
    """A lesson, read. `told` is its statement, or its question if it has none."""

    keys: list[Reading]
    told: Reading
    asked: list[Word]
    words: list[Word]
    is_statement: bool

    @property
    def personal(self) -> bool:
        return self.told.personal or self.is_statement


def profile(cue: Cue, vocabulary: Vocabulary, nearest_key: int) -> Profile:
    """A dialogue's questions may have nothing in common, so the nearest stands for the lesson."""
    questions = cue.questions[:_MAX_KEYS] if cue.statement else [cue.keys[nearest_key]]
    keys = [read(text, vocabulary) for text in questions]
    told = read(cue.statement, vocabulary) if cue.statement else keys[0]
    keys = keys or [told]
    asked = _distinct(word for key in keys for word in key.words)
    words = _distinct([*asked, *told.words, *read(cue.answer, vocabulary).words])
    return Profile(keys, told, asked, words, bool(cue.statement))


def evidence(question: Reading, lesson: Profile, cosine: float) -> dict[str, float]:
    found = {word: _best(word, lesson.words) for word in question.words}
    echoed = {word.text: _best(word, question.words) for word in lesson.words}
    extra = [word for word, match in found.items() if match < _SYNONYM]
    key = max(lesson.keys, key=lambda key: _share(key.words, [echoed[word.text] for word in key.words]))
    lacking = [word for word in key.words if echoed[word.text] < _SYNONYM]
    named = max((word.namelike for word in lesson.words if echoed[word.text] == _SAME), default=0.0)
    names = [word for word in key.words if word.namelike > 0.6]
    new_names = sum(word.namelike for word in extra if word.namelike > 0.6)
    lost_names = sum(word.namelike for word in lacking if word.namelike > 0.6)
    # The subject is what a lesson's statement and its questions share. The rest is its value.
    asked = {word.stem for word in lesson.asked}
    subject = [word for word in lesson.told.subject if word.stem in asked]
    beings = [word for word in lesson.told.beings if word.stem in asked]
    unsaid = [word for word in lesson.words if echoed[word.text] < _SYNONYM and word.stem in asked]
    told = [word for word in lesson.told.words if word.stem in asked]
    rest = [word for word in question.words if word not in question.subject and word.namelike < 0.6]
    wanted = frozenset().union(*(key.wants for key in lesson.keys))
    unnamed = 1 - named
    return {
        "cosine": cosine,
        "question_covered": _share(question.words, list(found.values())),
        "question_worst": max((word.rarity * (1 - match) for word, match in found.items()), default=0.0),
        "extra_words": min(len(extra), 4) / 2,
        "nothing_extra": not extra,
        "nothing_shared": len(extra) == len(found),
        "rest_best": max((found[word] for word in rest), default=0.7),
        "lesson_covered": _share(key.words, [echoed[word.text] for word in key.words]),
        "told_covered": _share(told, [echoed[word.text] for word in told]),
        "lesson_worst": max((word.rarity * (1 - echoed[word.text]) for word in key.words), default=0.0),
        "one_word_swapped": len(extra) == len(lacking) == 1,
        "name_shared": named,
        "names_new": min(new_names, 2),
        "names_lost": min(lost_names, 2),
        "names_lost_share": lost_names / max(len(names), 1),
        "name_swapped": min(new_names, lost_names, 1),
        "number_swapped": any(map(_is_number, extra)) and any(map(_is_number, lacking)),
        "being_new": any(word in extra for word in question.beings),
        "being_lost": unnamed * any(echoed[word.text] < _SYNONYM for word in beings),
        "being_shared": any(echoed[word.text] >= _SYNONYM for word in beings),
        "rival": any(lexicon.are_rivals(one.senses, other.senses) for one in extra for other in unsaid),
        "aspect_new": any(lexicon.is_a("aspect", word.senses) for word in extra),
        "aspect_shared": any(lexicon.is_a("aspect", word.senses) for word in found if word not in extra),
        "thing_new": any(lexicon.is_a("thing", word.senses) for word in extra),
        "subject_new": question.possessive * max((1 - found[word] for word in question.subject), default=0),
        "definite_new": max((1 - found[word] for word in question.subject), default=0),
        "subject_lost": unnamed * min((1 - echoed[word.text] for word in subject), default=0),
        "subject_partly_lost": unnamed * max((1 - echoed[word.text] for word in subject), default=0),
        "not_personal": lesson.told.personal and not question.personal,
        "not_personal_nor_named": unnamed * (lesson.told.personal and not question.personal),
        "not_possessive": unnamed * (lesson.told.possessive and not question.possessive),
        "newly_personal": question.possessive and not lesson.told.personal,
        "about_you": question.addresses_you and not question.personal and not lesson.told.addresses_you,
        "indefinite": any(_best(word, subject or told) >= _SYNONYM for word in question.indefinite)
        and not any(key.indefinite for key in lesson.keys),
        "advice": question.seeks_advice and not any(key.seeks_advice for key in lesson.keys),
        "task": question.sets_task and not any(key.sets_task for key in lesson.keys),
        "wants_same": bool(question.wants & wanted),
        "wants_new": bool(question.wants - wanted),
        "wants_other": bool(question.wants and wanted and not question.wants & wanted),
        "wants_unasked": bool(question.wants & {"age", "reason", "colour", "length"} - wanted),
    }


def adds_nothing(text: Reading, lesson: Profile) -> bool:
    return bool(text.words) and all(_best(word, lesson.words) >= _SYNONYM for word in text.words)


def _best(word: Word, others: Sequence[Word]) -> float:
    return max((_likeness(word, other) for other in others), default=0.0)


def _likeness(word: Word, other: Word) -> float:
    if word.stem == other.stem:
        return _SAME
    if lexicon.agree(word.senses, other.senses):
        return _SYNONYM
    if _is_number(word) or _is_number(other) or min(word.namelike, other.namelike) > 0.7:
        return 0.0
    if lexicon.are_rivals(word.senses, other.senses):
        return 0.0
    return min(max(1.5 * float(word.vector @ other.vector), 0.0), 0.85)


def _share(words: Sequence[Word], matches: Sequence[float]) -> float:
    """Rare words and names count for more."""
    weights = [0.2 + word.rarity + word.namelike for word in words]
    matched = sum(weight * match for weight, match in zip(weights, matches, strict=True))
    return matched / sum(weights) if words else 0.5


def _is_number(word: Word) -> bool:
    return any(map(str.isdigit, word.text))


def _distinct(words: Iterable[Word]) -> list[Word]:
    return list({word.text: word for word in words}.values())
