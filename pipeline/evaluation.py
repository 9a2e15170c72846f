"""Measuring what an adapter has learned and kept. docs/files.md offers these names."""

from afterturn.pipeline.client.evaluation import THREADS, Outcome, Score, ask, wilson
from afterturn.pipeline.memory.grading import GENERAL_QUESTIONS, Case, cases_of, fault, rephrased

__all__ = [
    "GENERAL_QUESTIONS",
    "THREADS",
    "Case",
    "Outcome",
    "Score",
    "ask",
    "cases_of",
    "fault",
    "rephrased",
    "wilson",
]
