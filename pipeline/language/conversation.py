"""Following a conversation, and drafting lessons from its last message."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from afterturn.pipeline.language.amending import amend, amend_value, restate
from afterturn.pipeline.language.clauses import Clause
from afterturn.pipeline.language.context import Context, Told
from afterturn.pipeline.language.corrections import may_correct, read_correction
from afterturn.pipeline.language.facts import clauses_of
from afterturn.pipeline.language.informal import tidied
from afterturn.pipeline.language.lexicon import LISTS, ROLES, Words, is_capitalised, keys, sentence_of
from afterturn.pipeline.language.references import References
from afterturn.pipeline.language.relations import fact_of, value_last
from afterturn.pipeline.language.rescue import leftovers, loses_a_name
from afterturn.pipeline.language.sentences import is_question, own_sentences, without_asides
from afterturn.pipeline.language.setting import setting_of, split_setting, with_setting
from afterturn.pipeline.language.subjects import in_running_text, subject_of
from afterturn.pipeline.language.substitution import substituted
from afterturn.pipeline.language.topics import particular, topic_of
from afterturn.pipeline.language.worth import is_personal, is_worth_keeping
from afterturn.schemas.lessons import Draft, Lesson, Turn

_EARLIER_MESSAGES, _EARLIER_CHARACTERS = 8, 2000
# A message this long is likely to be pasted, so only what the user says of themselves counts.
_LONG_MESSAGE = 700
_SUM = re.compile(r"\bhow (?:many|much|far|fast)\b", re.IGNORECASE)


def is_correction(messages: Sequence[Turn]) -> bool:
    if len(messages) < 2 or messages[-1].role != "user":
        return False
    text, before = messages[-1].content[:_EARLIER_CHARACTERS], messages[max(len(messages) - 3, 0)].content
    # Any statement that follows an answer may be that answer, put right.
    asked = before.endswith("?") or is_question(before[:80].split())
    return may_correct(tidied(text)) or (asked and "?" not in text and bool(clauses_of(text)))


def drafts_from_turn(messages: Sequence[Turn], related: Lesson | None = None) -> list[Draft]:
    start = max((at + 1 for at, turn in enumerate(messages) if turn.role != "user"), default=0)
    conversation = _Conversation()
    for turn in [turn for turn in messages[:start] if turn.role == "user"][-_EARLIER_MESSAGES:]:
        conversation.hear(turn.content[:_EARLIER_CHARACTERS])
    if related is not None:
        conversation.recall(related)
    drafts = [draft for turn in messages[start:] for draft in conversation.hear(turn.content)]
    return [draft.model_copy(update={"source": "turn"}) for draft in distinct(drafts)]


def distinct(drafts: list[Draft]) -> list[Draft]:
    return list({(draft.statement, draft.question): draft for draft in drafts}.values())


def draft_of(clause: Clause, setting: Words = ()) -> Draft:
    statement = with_setting(sentence_of(clause.words), setting)
    return Draft(form="statement", statement=statement, topic=topic_of(clause))


def _start_of(clause: Clause, words: Words) -> int:
    """About where in its sentence a clause stands."""
    found, rest = keys(words), keys(clause.rest[:2])
    return next((at for at in range(len(found)) if rest and found[at : at + len(rest)] == rest), 0)


def _names_in(clause: Clause) -> Iterator[Told]:
    """ "My sister Ana lives in Porto" also tells her name."""
    found, subjects = keys(clause.rest), [subject_of(clause.subject)]
    for at, word in enumerate(found[:-2]):
        if word in ("my", "our") and found[at + 1] in ROLES and is_capitalised(clause.rest[at + 2]):
            subjects.append(subject_of(clause.rest[at : at + 3]))
    for subject in subjects:
        # Someone who writes "Basque" with a capital would give a name one too.
        if subject.name and (is_capitalised(subject.name[0]) or not any(map(is_capitalised, clause.rest))):
            naming = Clause(subject.description, ["is", "called"], subject.name)
            # Someone who says "my cat Miso" may have other cats.
            topic = topic_of(naming) if subject.head in LISTS["one person"] else particular(fact_of(naming))
            yield Told(naming, draft_of(naming).model_copy(update={"topic": topic}))


def _is_pasted(message: str) -> bool:
    """The people in a sum or in a pasted page are not the user's."""
    return len(message) > _LONG_MESSAGE or bool(_SUM.search(message) and re.search(r"\d", message))


def _rescued(message: str, said: list[Told]) -> Iterator[Told]:
    kept = [word for each in said for word in split_setting(each.draft.statement or "")[0].split()]
    for previous, sentence in pairwise(["", *([] if _is_pasted(message) else own_sentences(message))]):
        for statement in leftovers(sentence, previous, kept):
            yield Told(None, Draft(form="statement", statement=statement))


class _Conversation:
    def __init__(self) -> None:
        self._references = References()
        # The newest comes first.
        self._told: deque[Told] = deque(maxlen=24)
        self._question: str | None = None
        self._just_told = 0

    def recall(self, lesson: Lesson) -> None:
        clauses = clauses_of(split_setting(lesson.statement or "")[0][:_EARLIER_CHARACTERS])
        self._told.appendleft(Told(clauses[0] if clauses else None, lesson, lesson.id))
        if clauses and not self._just_told:
            self._references.notice_clause(clauses[0])
            self._references.notice((self._question or "").split())

    def hear(self, message: str) -> list[Draft]:
        message = tidied(message)
        correction = read_correction(message)
        context = Context(list(self._told), self._question, self._just_told)
        if correction and correction.value and (amended := amend_value(correction, context)):
            said, names = [amended], list[Told]()
        else:
            said, names = self._read(correction.text if correction and correction.outright else message)
            said = amend(said, correction, context) if correction else restate(said, context)
        said = substituted(message, said, context)
        if not any(each.replaced for each in said):
            said = [*said, *_rescued(message, [*said, *names])]
        self._told.extendleft([*names, *said])
        self._just_told = len(said) + len(names)
        self._question = None if correction and said else self._question
        known = [each.draft.statement for each in context.earlier]
        return [
            each.draft for each in (*said, *(name for name in names if name.draft.statement not in known))
        ]

    def _read(self, message: str) -> tuple[list[Told], list[Told]]:
        wary = _is_pasted(message)
        said, names, self._question = list[Told](), list[Told](), None
        previous: Words = []
        for sentence in own_sentences(message):
            words, clauses = without_asides(sentence).split(), clauses_of(sentence)
            if not clauses:
                self._references.notice(words)
            if sentence.endswith("?") or is_question(words) or keys(words[:1]) in (["tell"], ["remind"]):
                self._question = " ".join(self._references.resolve_question(words))
            told = len(said)
            for clause in clauses:
                before = words[: _start_of(clause, words)]
                if clause is clauses[0]:
                    self._references.notice(before[: -len(clause.subject) - 1])
                resolved = self._references.resolve(clause)
                self._references.notice_clause(value_last(resolved))
                resolved = replace(resolved, subject=in_running_text(resolved.subject))
                if is_worth_keeping(resolved) and (not wary or is_personal(resolved)):
                    said.append(
                        Told(resolved, draft_of(resolved, setting_of(resolved, [*previous, *before])))
                    )
                    names += _names_in(clause)
                elif not wary and is_capitalised(clause.subject[-1]):
                    names += _names_in(replace(clause, rest=()))
            kept = [word for each in (*said[told:], *names[-4:]) if each.clause for word in each.clause.words]
            if not wary and not sentence.endswith("?") and loses_a_name(words, kept):
                said.append(Told(None, Draft(form="statement", statement=sentence_of(words))))
            previous = [] if len(said) > told + 1 or wary else words[-20:]
        return said, names
