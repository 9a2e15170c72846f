"""From a lesson to the questions that ask for it and the reply that it should get."""

from dataclasses import dataclass

from afterturn.pipeline.language import verbs
from afterturn.pipeline.language.clauses import parse
from afterturn.pipeline.language.facts import LONGEST_SENTENCE
from afterturn.pipeline.language.lexicon import FUNCTION_WORDS, key, sentence_of, text_of
from afterturn.pipeline.language.questions import questions_for
from afterturn.pipeline.language.sentences import without_asides
from afterturn.pipeline.language.setting import split_setting
from afterturn.pipeline.language.voice import turned, turned_clause
from afterturn.schemas.lessons import Draft

_FEWEST, _MOST = 3, 6


@dataclass(frozen=True)
class Phrasing:
    questions: list[str]
    answer: str
    statement: str | None


def phrase(lesson: Draft) -> Phrasing:
    if lesson.statement is None:
        return Phrasing([lesson.question or ""], lesson.answer or "", None)
    statement, setting = split_setting(lesson.statement)
    words = statement.split()
    core = without_asides(" ".join(words)).split() or words
    clause = parse(core) if len(core) <= LONGEST_SENTENCE else None
    questions = list(dict.fromkeys(questions_for(clause))) if clause else []
    if len(questions) < _FEWEST:
        telling = [word for word in core if key(word) not in FUNCTION_WORDS and not verbs.is_auxiliary(word)]
        about = text_of((telling or core)[:4])[:80]
        questions += [f"What did I say about {about}?", f"Remind me about {about}.", f"What about {about}?"]
    if setting:
        questions.insert(min(len(questions), _MOST - 1), f"{setting}: {questions[0].lower()}")
    # An opening aside is left out of the reply, but the end of the statement may be part of its value.
    whole = parse(words) if clause and words[0] == core[0] else clause
    answer = sentence_of(turned_clause(whole) if whole else turned(words))
    return Phrasing([sentence_of([each], "?") for each in questions[:_MOST]], answer, lesson.statement)
