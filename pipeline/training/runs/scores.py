"""Figures for labels and for generated text."""

import importlib.util
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from afterturn.schemas.lora import Head

TEXT_FIGURES = ("rouge1", "rouge2", "rougeL", "bleu")


def chosen(head: Head, probabilities: Sequence[float]) -> list[int]:
    """The likeliest first."""
    ranked = sorted(range(len(probabilities)), key=lambda index: -probabilities[index])
    return (
        [index for index in ranked if probabilities[index] >= head.threshold] if head.multiple else ranked[:1]
    )


def of_labels(
    head: Head, probabilities: Sequence[Sequence[float]], shares: Sequence[Sequence[float]]
) -> dict[str, float]:
    """A soft label counts as its largest share or, among several, as each share of a half or more."""
    given = np.array(shares)
    found = np.zeros(given.shape, bool)
    for row, each in zip(found, probabilities, strict=True):
        row[chosen(head, each)] = True
    if not head.multiple:
        return {"accuracy": float((given[found] == given.max(axis=1)).mean())}
    wanted = given >= 0.5
    hits, named = (found & wanted).sum(axis=0), found.sum(axis=0) + wanted.sum(axis=0)
    return {
        "accuracy": float((found == wanted).all(axis=1).mean()),
        "f1": float(2 * hits.sum() / max(named.sum(), 1)),
        "macro_f1": float((2 * hits / np.maximum(named, 1)).mean()),
    }


def can_score_text() -> bool:
    return all(importlib.util.find_spec(name) for name in ("rouge_score", "sacrebleu"))


def of_text(replies: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, float]:
    """Stemmed ROUGE F1 against each reply's best reference, and corpus BLEU. All are from 0 to 1."""
    from rouge_score.rouge_scorer import RougeScorer
    from rouge_score.tokenizers import DefaultTokenizer
    from sacrebleu import corpus_bleu

    # With no tokenizer given, it logs a line, and so sets up the host app's root logger.
    scorer = RougeScorer(TEXT_FIGURES[:3], tokenizer=DefaultTokenizer(use_stemmer=True))
    scored = [scorer.score_multi(each, reply) for reply, each in zip(replies, references, strict=True)]
    streams = [[each[min(n, len(each) - 1)] for each in references] for n in range(max(map(len, references)))]
    rouge = {name: fmean(each[name].fmeasure for each in scored) for name in TEXT_FIGURES[:3]}
    return rouge | {"bleu": corpus_bleu(list(replies), streams).score / 100}
