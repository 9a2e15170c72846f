"""Drafting lessons from text that is taught on purpose, where nothing may be dropped."""

from afterturn.pipeline.language.clauses import Clause
from afterturn.pipeline.language.conversation import distinct, draft_of
from afterturn.pipeline.language.facts import clauses_of
from afterturn.pipeline.language.lexicon import content
from afterturn.pipeline.language.references import References
from afterturn.pipeline.language.sentences import split_sentences, without_asides
from afterturn.pipeline.language.topics import topic_of
from afterturn.schemas.lessons import Draft


def drafts_from_statement(text: str) -> list[Draft]:
    references, drafts = References(), list[Draft]()
    for sentence in split_sentences(text):
        clauses, resolved = clauses_of(sentence), list[Clause]()
        for clause in clauses:
            resolved.append(references.resolve(clause))
            references.notice_clause(resolved[-1])
        kept = content(word for clause in clauses for word in clause.words)
        complete = {word for word in content(without_asides(sentence).split()) if "'" not in word} <= kept
        if complete and (len(clauses) > 1 or resolved != clauses):
            drafts += map(draft_of, resolved)
        else:
            topic = topic_of(clauses[0]) if len(clauses) == 1 else ""
            drafts.append(Draft(form="statement", statement=sentence, topic=topic))
    # Two facts taught together are both meant, even where the second would answer the same question.
    last = {draft.topic: draft for draft in drafts}
    drafts = [each if last[each.topic] == each else each.model_copy(update={"topic": ""}) for each in drafts]
    return distinct(drafts) or [Draft(form="statement", statement=text)]
