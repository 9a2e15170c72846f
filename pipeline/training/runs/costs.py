"""Estimates of what a run takes: FLOPs, from which come time and energy, and memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from afterturn.actors import footprint
from afterturn.actors.footprint import MEGABYTE
from afterturn.pipeline.training.runs.data import Item, Task
from afterturn.pipeline.training.runs.order import Order
from afterturn.schemas.lora import HEAD
from afterturn.schemas.messages.runs import Sizes, Surveyed
from afterturn.schemas.runs import RunConfig

ENERGY_NOTE = "Energy is an estimate, not a measurement: counted FLOPs times budget.joules_per_gflop."
# Assumed: 30 W at 100 GFLOP/s, and 30 W at 3 TFLOP/s.
_JOULES_PER_GFLOP = {"cpu": 0.3, "gpu": 0.01}
# The freed buffers that the inference actor lets MLX keep.
_MLX_SPARE_BYTES = 128 * MEGABYTE
_PROMPT_CACHE_BYTES = 256 * MEGABYTE


@dataclass(frozen=True)
class Costs:
    config: RunConfig
    survey: Surveyed
    tasks: Sequence[Task]
    order: Order

    @property
    def frozen_layers(self) -> int:
        """Those whose output is cached."""
        return self.survey.spec.lowest_layer if self.survey.separable else 0

    @property
    def checkpointing(self) -> bool:
        return self.config.training.checkpointing and self.survey.separable

    @property
    def trainable(self) -> int:
        spec = self.survey.spec
        return spec.size - sum(each.size for each in spec.extras if each.name.endswith((".centre", ".gain")))

    @property
    def cache_megabytes(self) -> int:
        """As much of the cache as the run can fill."""
        return min(self.config.training.cache_megabytes, math.ceil(self._cacheable_bytes() / MEGABYTE))

    def joules(self, flops: float) -> float:
        return flops / 1e9 * (self.config.budget.joules_per_gflop or _JOULES_PER_GFLOP[self.survey.device])

    def flops(self, tokens: float, answers: float, fresh: float, training: bool) -> float:
        """Matrix products only. `fresh` of the tokens were not cached, and `answers` pass the output head."""
        model, teacher, spec = self.survey.model, self.survey.teacher, self.survey.spec
        full, above = spec.method == "full", model.depth - spec.lowest_layer
        own = spec.pairs_size + sum(each.size for each in spec.extras if not each.name.startswith(HEAD))
        fresh = fresh if self.frozen_layers else tokens
        forward = tokens * (above * model.layer_parameters + (0 if full else own))
        head = answers * model.width * model.vocabulary
        products = fresh * spec.lowest_layer * model.layer_parameters + forward + head
        if training:
            products += forward * (1 + full + self.checkpointing) + head * (
                1 + (full and not spec.lowest_layer)
            )
        if teacher and answers and self.config.teacher and (self.config.teacher.alpha or not training):
            products += (
                fresh * teacher.depth * teacher.layer_parameters
                + answers * teacher.width * teacher.vocabulary
            )
        return 2 * products

    def reply_flops(self, prompt: float, reply: float) -> float:
        model = self.survey.model
        return 2 * (
            (prompt + reply) * model.depth * model.layer_parameters + reply * model.width * model.vocabulary
        )

    def whole_flops(self) -> float:
        evaluation, order, hits = self.config.evaluation, self.order, self._cached_share()
        validations = 1 + math.ceil(order.steps / (evaluation.every or order.per_epoch))
        total = 0.0
        for task in self.tasks:
            rows = len(task.splits["train"])
            laps = order.steps * min(order.batch[task.name] * self.config.training.accumulate / rows, 1)
            times = {"train": laps, "validation": validations, "test": 1 + evaluation.baseline}
            replies = {"train": 0, "validation": evaluation.samples, "test": evaluation.test_samples}
            for split, items in task.splits.items():
                tokens, answers = _tokens(items)
                fresh = tokens * (min(times[split], 1) + max(times[split] - 1, 0) * (1 - hits))
                total += self.flops(times[split] * tokens, times[split] * answers, fresh, split == "train")
                asked = [item for item in items if item.references][: replies[split]]
                total += times[split] * self.reply_flops(
                    _tokens(asked)[0], len(asked) * evaluation.reply_tokens / 2
                )
        return total

    def latency_seconds(self) -> float:
        """Of the slowest task's average example."""
        tokens = max(fmean(item.tokens for item in task.splits["train"]) for task in self.tasks)
        return self.flops(tokens, 0, tokens, training=False) / self.survey.flops_per_second

    def batch_seconds(self) -> float:
        found = []
        for task in self.tasks:
            items = task.splits["train"]
            tokens, answers = (
                each * min(self.order.batch[task.name] / len(items), 1) for each in _tokens(items)
            )
            found.append(self.flops(tokens, answers, tokens, training=True))
        return max(found) / self.survey.flops_per_second

    def added_bytes(self) -> float:
        """The peak of the actors' memory, over what they hold before the run."""
        survey, state = self.survey, 4 * self.survey.spec.size
        passes = max(map(self._batch_bytes, self.tasks))
        cache = self.cache_megabytes * MEGABYTE
        # The optimizer's weights and two moments, a slot, and the inference actor's copy.
        held = 5.0 * state + survey.cast_bytes + (survey.teacher.bytes if survey.teacher else 0) + cache
        held += min(passes, _MLX_SPARE_BYTES) + self._prompts_bytes()
        # A checkpoint holds the state three times over: as it arrives, as tensors' bytes, and as a file's.
        # That is more than an update takes. What a pass has freed is then still resident.
        return held + passes + 9 * state

    def _batch_bytes(self, task: Task) -> float:
        survey, spec, items = self.survey, self.survey.spec, task.splits["train"]
        rows = min(self.order.batch[task.name], len(items))
        length, mean = max(item.tokens for item in items), fmean(item.tokens for item in items)
        tokens = round(length + (rows - 1) * (mean + length) / 2)
        at_once = min(tokens, max(survey.pass_tokens, length))
        above = survey.model.depth - self.frozen_layers
        kept = 1 if self.checkpointing else above
        answers = round(at_once * _tokens(items)[1] / _tokens(items)[0])
        return (
            # One layer more, for the gradients that are under way.
            footprint.layers_bytes(kept + 1, at_once, length, survey.token_bytes, survey.pair_bytes)
            + footprint.taps_bytes(spec, at_once) * kept / above
            + 4.0 * at_once * survey.model.width * (above - kept)
            + 2 * footprint.captured_bytes(spec, tokens)
            + footprint.logits_bytes(answers, survey.model.vocabulary, 10 if survey.teacher else 4)
        )

    def _prompts_bytes(self) -> float:
        """The KV caches of generated samples, taking keys and values together to be as wide as the model."""
        evaluation, model = self.config.evaluation, self.survey.model
        tests = [item for task in self.tasks for item in task.splits["test"][: evaluation.test_samples]]
        checks = [item for task in self.tasks for item in task.splits["validation"][: evaluation.samples]]
        tokens = sum(item.tokens for item in (*tests, *checks) if item.references)
        return min(4.0 * tokens * model.depth * model.width, _PROMPT_CACHE_BYTES)

    def _cacheable_bytes(self) -> float:
        tokens, answers = _tokens(
            [item for task in self.tasks for items in task.splits.values() for item in items]
        )
        teacher: Sizes | None = self.survey.teacher
        return 4.0 * (
            tokens * self.survey.model.width * bool(self.frozen_layers)
            + (answers * teacher.width if teacher else 0)
        )

    def _cached_share(self) -> float:
        return min(self.config.training.cache_megabytes * MEGABYTE / max(self._cacheable_bytes(), 1), 1)


def _tokens(items: Sequence[Item]) -> tuple[int, int]:
    return sum(item.tokens for item in items), sum(item.answer_tokens for item in items)
