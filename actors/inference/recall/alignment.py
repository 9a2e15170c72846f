"""A question's words set against a lesson's, and the differences that rule the lesson out."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from afterturn.actors.inference.recall import lexicon
from afterturn.actors.inference.recall.profile import Profile
from afterturn.actors.inference.recall.reading import Reading
from afterturn.actors.inference.recall.vocabulary import Word

SAME, SYNONYM, BROADER, ALIKE = 1.0, 0.95, 0.9, 0.85


class Alignment:
    def __init__(self, question: Reading, lesson: Profile) -> None:
        self.question, self.lesson = question, lesson
        self._abbreviated = {*_initials(question, lesson.told), *_initials(lesson.told, question)}
        # How well each of the question's words is matched in the lesson.
        self.found = {word: self._match(word, lesson.words) for word in question.words}
        self.extra = [word for word, match in self.found.items() if match < BROADER]

    def echoed(self, word: Word) -> float:
        """How well one of the lesson's words is matched in the question."""
        return self._match(word, self.question.words)

    def _match(self, word: Word, others: Sequence[Word]) -> float:
        return max(best_match(word, others), SYNONYM * (word.text in self._abbreviated))

    @cached_property
    def definite(self) -> bool:
        """ "The contractor" is the lesson's "our contractor", unless a new name says whose it is."""
        told = self.lesson.told
        meant = any(best_match(word, told.subject[-1:]) == SAME for word in self.question.definite)
        foreign = any(word.namelike > 0.9 for word in self.extra)
        return meant and told.possessive and not (self.question.personal or foreign or self.tones)

    @cached_property
    def named(self) -> bool:
        return any(self.echoed(word) == SAME for word in self.lesson.names)

    @property
    def ruled_out(self) -> bool:
        """However near the two are as sentences."""
        others = (
            self._other_being,
            self._other_person,
            self._other_thing,
            self._other_name,
            self._other_number,
        )
        return any(others) or self._general

    @cached_property
    def tones(self) -> frozenset[str]:
        return self.question.tones.difference(*(each.tones for each in self.lesson.questions))

    @cached_property
    def indefinite(self) -> bool:
        """The lesson's "my dog" has become "a dog" or "dogs"."""
        question, lesson = self.question, self.lesson
        plurals = {f"{word.text}s" for word in lesson.told.subject[-1:]} - {
            word.text for word in lesson.words
        }
        taught = {word.stem for each in lesson.questions for word in each.indefinite}
        new = [word for word in question.indefinite if word.stem not in taught]
        any_one = any(best_match(word, lesson.told.subject or lesson.topic) >= SYNONYM for word in new)
        all_of_them = any(word.text in plurals for word in question.words)
        return (any_one or all_of_them) and not (question.possessive or self.named)

    @property
    def _general(self) -> bool:
        """A question about dogs, and not about the user's."""
        question = self.question
        if not self.lesson.told.personal or question.possessive or self.named:
            return False
        if question.personal:
            return self.indefinite and bool(self.tones)
        return self.indefinite or bool(self.tones & {"general", "advice"})

    @property
    def _other_name(self) -> bool:
        """Such as "our hotel in Nara" for "our hotel in Kyoto". The world's names are left to the scorer."""
        names = [word for word in self.lesson.topic if word.namelike > 0.95 and word not in self.lesson.names]
        lost = bool(names) and all(self.echoed(word) < BROADER for word in names)
        return self.lesson.told.personal and lost and any(word.namelike > 0.95 for word in self.extra)

    @property
    def _other_being(self) -> bool:
        """Such as "my brother" or "my sister's dog" for "my sister", and "I" for any of them."""
        question, told = self.question, self.lesson.told
        theirs = [word for word in told.owners if word in self.lesson.topic]
        if any(word in self.extra for word in question.owners):
            # "My friend Ana" may be the Ana of a lesson that does not say who she is.
            return bool(theirs) or not self.named
        lost = any(self.echoed(word) < BROADER for word in theirs)
        # "Who am I paired with?" may be asking for that very person.
        sought = "person" in question.wants and "name" not in (word.text for word in question.words)
        return lost and question.personal and not (self.named or self._has_value or sought)

    @property
    def _other_person(self) -> bool:
        question, told = self.question, self.lesson.told
        if question.personal and not told.personal:
            return told.of_yours or (bool(self.lesson.names) and not self.named and not self._has_value)
        return question.of_yours and told.personal and not (question.personal or told.of_yours)

    @property
    def _other_thing(self) -> bool:
        new = [word for word in self.found if best_match(word, self.lesson.told.words) < BROADER]
        lost = [word for word in self.lesson.topic + self.lesson.implied if self.echoed(word) < SYNONYM]
        return self._has_rival([word for word in new if self.found[word] < SAME], lost)

    @property
    def _other_number(self) -> bool:
        lost = any(word.is_number and not self.echoed(word) for word in self.lesson.topic)
        return lost and any(word.is_number for word in self.extra)

    @property
    def _has_value(self) -> bool:
        return any(word.namelike > 0.6 and self.echoed(word) == SAME for word in self.lesson.value)

    @staticmethod
    def _has_rival(words: Sequence[Word], others: Sequence[Word]) -> bool:
        return any(lexicon.are_rivals(one.senses, other.senses) for one in words for other in others)


def _initials(short: Reading, long: Reading) -> Iterator[str]:
    """ "PM" and "product manager", if one text has the first and the other the second."""
    spelled = [word.text for word in long.words]
    for word in short.words:
        if (
            1 < len(word.text) < 5
            and word.text not in spelled
            and (word.rarity > 0.9 or word.namelike == 1 or len(word.text) == 2)
        ):
            for at in range(len(spelled)):
                if "".join(each[0] for each in spelled[at : at + len(word.text)]) == word.text:
                    yield from (word.text, *spelled[at : at + len(word.text)])


def best_match(word: Word, others: Sequence[Word]) -> float:
    return max((_likeness(word, other) for other in others), default=0.0)


def _likeness(word: Word, other: Word) -> float:
    if word.stem == other.stem:
        return SAME
    if lexicon.are_synonyms(word.senses, other.senses):
        return SYNONYM
    if lexicon.agree(word.senses, other.senses):
        return BROADER
    if word.is_number or other.is_number or min(word.namelike, other.namelike) > 0.8:
        return 0.0
    if lexicon.are_rivals(word.senses, other.senses):
        return 0.0
    shorter, longer = sorted((word.stem, other.stem), key=len)
    if len(shorter) > 4 and longer.startswith(shorter) and len(longer) - len(shorter) < 5:
        return BROADER  # "accounts" and "accountant"
    return min(max(1.5 * float(word.vector @ other.vector), 0.0), ALIKE)
