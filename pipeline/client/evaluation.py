"""Measuring what an adapter has learned and what it has kept, by asking it. Nothing here teaches."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any

from afterturn.pipeline.client import Adapter
from afterturn.pipeline.memory.grading import Case, fault_among, plain
from afterturn.schemas.errors import InvalidInput

# Replies that are asked for together are generated as one batch.
THREADS = 4

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Outcome:
    case: Case
    reply: str
    # Why the reply is wrong, or None if it is right.
    fault: str | None


@dataclass(frozen=True)
class Score:
    outcomes: list[Outcome] = field(default_factory=list)

    @property
    def misses(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.fault]

    def summary(self) -> dict[str, Any]:
        total = len(self.outcomes)
        right = total - len(self.misses)
        rate, interval = (right / total, wilson(right, total)) if total else (None, None)
        return {"right": right, "total": total, "rate": rate, "interval": interval}


def wilson(right: int, total: int) -> tuple[float, float]:
    """The 95% interval, which stays honest at 0%, at 100% and for small counts."""
    centre, spread = right + _Z**2 / 2, _Z * math.sqrt(right * (total - right) / total + _Z**2 / 4)
    low, high = ((centre + sign * spread) / (total + _Z**2) for sign in (-1, 1))
    return low if right else 0.0, high if right < total else 1.0


def ask(
    adapter: Adapter,
    cases: Sequence[Case],
    answers: Iterable[str] = (),
    *,
    threads: int = THREADS,
    on_reply: Callable[[], None] = lambda: None,
    **options: Any,
) -> Score:
    """Greedily, each in a new conversation. `options` are those of `Adapter.chat`."""
    others = {plain(answer): answer for answer in answers}

    def outcome(case: Case) -> Outcome:
        messages = [*case.history, {"role": "user", "content": case.question}]
        try:
            reply = adapter.chat(messages, learn=False, temperature=0, **options)
        except InvalidInput as error:  # one question that is too long should not end the run
            return Outcome(case, "", f"it could not be asked: {error}")
        return Outcome(case, reply.text, fault_among(case, reply.text, reply.finish_reason, others))

    score, pool = Score(), ThreadPoolExecutor(threads)
    try:
        for each in pool.map(outcome, cases):
            score.outcomes.append(each)
            on_reply()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return score
