"""Turn what a user says into lessons, by rules and without a language model.

A message passes through `sentences`, `facts` and `clauses`, then `references` and `worth`. The rest
works on one clause: `relations` and `topics` say what it is about, `questions` and `voice` phrase it.
"""

from afterturn.pipeline.language.conversation import drafts_from_turn, is_correction
from afterturn.pipeline.language.phrasing import Phrasing, phrase
from afterturn.pipeline.language.teaching import drafts_from_statement
from afterturn.pipeline.language.topics import question_topic, supersedes

__all__ = [
    "Phrasing",
    "drafts_from_statement",
    "drafts_from_turn",
    "is_correction",
    "phrase",
    "question_topic",
    "supersedes",
]
