"""Scoring the candidate on a split."""

import asyncio
import math
from statistics import median
from typing import Any

from afterturn.pipeline.training.runs import scores
from afterturn.pipeline.training.runs.costs import Costs
from afterturn.pipeline.training.runs.data import Item, Task
from afterturn.pipeline.training.runs.session import Session
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.messages.serving import Sampling

_ASSESSED_AT_ONCE = 128
_GENERATED_AT_ONCE = 16
_TIMED = 3
_LOWER_IS_BETTER = ("loss", "perplexity", "kl")


class Validator:
    def __init__(self, session: Session, costs: Costs) -> None:
        self.flops = 0.0
        self._session = session
        self._costs = costs
        self._config = costs.config.evaluation
        self._heads = {head.name: head for head in costs.survey.spec.heads}
        self._task, _, self._figure = self._config.monitor.rpartition(".")

    async def score(self, split: str) -> dict[str, Any] | None:
        """`loss` is the tasks' weighted mean. None if no task has that split."""
        tasks = [task for task in self._costs.tasks if task.splits[split]]
        if not tasks:
            return None
        count = self._config.test_samples if split == "test" else self._config.samples
        found = {task.name: await self._figures(task, task.splits[split]) for task in tasks}
        for task in tasks:
            found[task.name] |= await self._replies(
                [item for item in task.splits[split] if item.references][:count]
            )
        weighted = sum(task.config.weight * found[task.name]["loss"] for task in tasks)
        return {"loss": weighted / sum(task.config.weight for task in tasks), "tasks": found}

    def merit(self, scored: dict[str, Any]) -> float:
        """The monitored figure, turned so that higher is better."""
        value: float = (scored["tasks"][self._task] if self._task else scored)[self._figure]
        return -math.inf if math.isnan(value) else -value if self._figure in _LOWER_IS_BETTER else value

    async def _figures(self, task: Task, items: list[Item]) -> dict[str, Any]:
        parts = [
            await self._session.assess(
                [item.sample for item in items[start : start + _ASSESSED_AT_ONCE]], _TIMED * (not start)
            )
            for start in range(0, len(items), _ASSESSED_AT_ONCE)
        ]
        count, head = sum(part.count for part in parts), self._heads.get(task.name)
        tokens, fresh = sum(item.tokens for item in items), sum(part.fresh_tokens for part in parts)
        self.flops += self._costs.flops(tokens, 0 if head else count, fresh, training=False)
        loss = sum(part.loss for part in parts) / count
        figures = {"rows": len(items), "loss": loss, "latency_ms": 1000 * median(parts[0].seconds)}
        if head is not None:
            probabilities = [row for part in parts for row in part.probabilities]
            return figures | scores.of_labels(head, probabilities, [item.sample.labels for item in items])
        figures |= {
            "perplexity": math.exp(min(loss, 700)),
            "accuracy": sum(part.right for part in parts) / count,
        }
        return figures | (
            {"kl": sum(part.divergence for part in parts) / count} if self._costs.survey.teacher else {}
        )

    async def _replies(self, items: list[Item]) -> dict[str, Any]:
        if not items:
            return {}
        settings = self._config.model_dump(include={"repetition_penalty", "no_repeat_ngram"})
        sampling = Sampling(max_tokens=self._config.reply_tokens, **settings)
        made: list[tuple[str, int]] = []
        for start in range(0, len(items), _GENERATED_AT_ONCE):
            prompts = [item.sample.prompt for item in items[start : start + _GENERATED_AT_ONCE]]
            made += await asyncio.gather(*(self._session.generate(each, sampling) for each in prompts))
        asked = sum(item.tokens - item.answer_tokens for item in items)
        self.flops += self._costs.reply_flops(asked, sum(tokens for _, tokens in made))
        replies = [text for text, _ in made]
        samples = [
            {"prompt": item.sample.prompt[-1].content, "reply": reply, "reference": item.references[0]}
            for item, reply in zip(items, replies, strict=True)
        ]
        figures = (
            await asyncio.to_thread(scores.of_text, replies, [item.references for item in items])
            if scores.can_score_text()
            else {}
        )
        return {**figures, "samples": samples}


def check_monitor(costs: Costs) -> None:
    config = costs.config.evaluation
    offered = []
    for task in costs.tasks:
        items, names = task.splits["validation"], ["loss", "accuracy"]
        if task.config.kind == "multi_label":
            names += ["f1", "macro_f1"]
        elif not task.config.classifies:
            names += ["perplexity", *["kl"] * bool(costs.survey.teacher)]
            if config.samples and scores.can_score_text() and any(item.references for item in items):
                names += scores.TEXT_FIGURES
        offered += [f"{task.name}.{name}" for name in names if items]
    if not offered and config.patience:
        raise InvalidInput("evaluation.patience needs a validation split")
    if config.monitor not in ("loss", *offered):
        raise InvalidInput(
            f"evaluation.monitor: there is no {config.monitor}; there are {', '.join(['loss', *offered])}"
        )
