"""The one trainer: from a step's examples to their loss and gradients, for lessons and runs alike."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field

import mlx.core as mx
import numpy as np

from afterturn.actors.inference.model.network import Lora, Network, Pass
from afterturn.actors.inference.model.prefixes import finish
from afterturn.actors.inference.training import heads, played
from afterturn.actors.inference.training.batch import Batch
from afterturn.actors.inference.training.batches import Batches
from afterturn.actors.inference.training.objectives import Answers, Labels, Objective, Tally
from afterturn.actors.inference.training.passes import BackwardPass, Captured
from afterturn.actors.inference.training.shortlist import Shortlist, shortlist_of
from afterturn.schemas.base import Array
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lessons import Example, Teacher
from afterturn.schemas.messages.training import Score, Step

# Float16's loss scale starts at the first, and is halved at each overflow, down to the second.
_SCALES = (128.0, 2.0**-8)
# Of the loss that is good enough.
_SETTLED = 1 / 16

Passes = list[list[Batch]]


@dataclass(frozen=True)
class Differentiated:
    """Of the mean loss over `count` answer tokens, or samples for a head."""

    loss: float
    count: int
    scores: list[Score]
    # The step was good enough, so there are no gradients.
    learned: bool
    inputs: list[Array]
    output_gradients: list[Array]
    extras: Array


@dataclass
class Trainer:
    network: Network
    batches: Batches
    dropout: float = 0.0
    smoothing: float = 0.0
    checkpointing: bool = False
    # For the examples that have no teacher of their own.
    teacher: Teacher | None = None
    loss_scale: float = _SCALES[0]
    _shared: played.SharedPasses = field(default_factory=played.SharedPasses)

    def prepare(
        self, examples: Sequence[Example], lora: Lora, frozen: Sequence[Lora] = (), shortlist: bool = False
    ) -> Generator[None, None, Passes]:
        if len({example.head for example in examples}) != 1:
            raise InvalidInput("a batch holds samples of one task, and each head needs some to start from")
        if examples[0].head:
            head = heads.find(lora.spec, examples[0].head)
            if any(len(example.labels) != len(head.labels) for example in examples):
                raise InvalidInput(
                    f"each sample for {head.name} needs a share for each of its {len(head.labels)} labels"
                )
        elif self.teacher:
            examples = [
                each.model_copy(update={"teacher": each.teacher or self.teacher}) for each in examples
            ]
        return self.batches.prepare(examples, lora.spec, frozen, shortlist)

    def differentiate(self, step: Step, passes: Passes, lora: Lora) -> Generator[None, None, Differentiated]:
        if step.jitter:
            random = np.random.default_rng(step.revision)
            passes = [[batch.jittered(random) for batch in batches] for batches in passes]
        if self.network.dtype_under(self.batches.weights) != mx.float16:
            return (yield from self._differentiate(step, passes, lora, 1.0))
        while True:
            found = yield from self._differentiate(step, passes, lora, self.loss_scale)
            finite = all(np.isfinite(each).all() for each in (found.extras, *found.output_gradients))
            if finite or self.loss_scale <= _SCALES[1]:
                return found
            self.loss_scale /= 2

    def score(
        self, examples: Sequence[Example], lora: Lora, frozen: Sequence[Lora] = ()
    ) -> Generator[None, None, Tally]:
        """Under teacher forcing, with no dropout."""
        tally = Tally([1.0] * len(examples))
        objective = self._objective(examples, lora, tally)
        for batches in (yield from self.prepare(examples, lora, frozen)) if examples else []:
            picked = [objective.pick(batch, self.hidden(batch, lora)) for batch in batches]
            with np.errstate(all="ignore"):
                objective(batches, mx.concatenate(picked))
            yield
        return tally

    def hidden(self, batch: Batch, lora: Lora) -> mx.array:
        return finish(played.hidden(self.network, batch, Pass(lora, weights=self.batches.weights)))

    def _differentiate(
        self, step: Step, passes: Passes, lora: Lora, scale: float
    ) -> Generator[None, None, Differentiated]:
        spec, seed = lora.spec, step.revision if step.seed is None else step.seed
        extras = np.zeros(spec.size - spec.pairs_size, np.float32)
        captured = Captured({tensor.name: view for tensor, view in spec.tensors(extras)})
        count, weights = _token_weights(step.examples, passes)
        tally = Tally(weights, captured.extras, scale, _SETTLED * (step.good_enough or 0))
        every = [batch for batches in passes for batch in batches]
        shortlist = None
        if step.shortlist:
            shortlist = shortlist_of(self.network, every, self.batches.tokens_of(step.shortlisted))
        objective = self._objective(step.examples, lora, tally, shortlist)

        def is_needed() -> bool:
            unscored = step.good_enough is None or len(tally.losses) < len(step.examples)
            return unscored or not _is_learned(step, tally.scores())

        for number, batches in enumerate(passes):
            backward = BackwardPass(
                self.network,
                self.batches.weights,
                lora,
                batches,
                objective,
                self.dropout,
                hash((seed, number)),
                self._shared,
            )
            yield from backward.run(captured, self.checkpointing, is_needed)
            yield
        learned = not is_needed()
        sites = [] if learned else spec.sites
        inputs = [np.concatenate(captured.inputs.pop(site.name)) for site in sites]
        gradients = [np.concatenate(captured.output_gradients.pop(site.name)) for site in sites]
        for gradient in (extras, *gradients):
            gradient /= count * scale
        return Differentiated(tally.loss / count, count, tally.scores(), learned, inputs, gradients, extras)

    def _objective(
        self, examples: Sequence[Example], lora: Lora, tally: Tally, shortlist: Shortlist | None = None
    ) -> Objective:
        if examples and examples[0].head:
            return Labels(heads.find(lora.spec, examples[0].head), lora, self.smoothing, tally)
        return Answers(self.network, self.batches, lora, self.smoothing, tally, shortlist)


def _token_weights(examples: Sequence[Example], passes: Passes) -> tuple[int, list[float]]:
    """What the summed loss is divided by, and weights that then average answers and anchors apart."""
    counts = {False: 0, True: 0}
    for row in (row for batches in passes for batch in batches for row in batch.rows):
        counts[row.is_anchor] += len(row.targets) or 1
    count = counts[False] or counts[True]
    return count, [each.weight * count / counts[each.is_anchor] for each in examples]


def _is_learned(step: Step, scores: Sequence[Score]) -> bool:
    answered = (score for each, score in zip(step.examples, scores, strict=True) if not each.is_anchor)
    limit = step.good_enough
    return limit is not None and all(score.right and score.worst < limit for score in answered)
