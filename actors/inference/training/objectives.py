"""The losses. Each picks what it needs of the last layer's output, and then adds a pass to the tally.

Given somewhere to put gradients, it also returns the gradient of its summed loss at what it picked, and adds
those of the tensors that lie above that: a head's, or a fully tuned model's last norm and output weights.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import mlx.core as mx
import numpy as np

from afterturn.actors.footprint import HEAD_ROWS
from afterturn.actors.inference.model import loss
from afterturn.actors.inference.model.loss import RowLosses
from afterturn.actors.inference.model.methods import Tensors
from afterturn.actors.inference.model.network import Lora, Network
from afterturn.actors.inference.training import heads
from afterturn.actors.inference.training.batch import Batch
from afterturn.actors.inference.training.batches import Batches
from afterturn.actors.inference.training.respelling import respelled
from afterturn.actors.inference.training.shortlist import Shortlist
from afterturn.schemas.base import Array
from afterturn.schemas.lora import HEAD, Head
from afterturn.schemas.messages.training import Score

# The weight of a stressed token, against the others of its row.
_STRESS = 4
_NEVER = -1e4


@dataclass
class Tally:
    """What the examples of one step or assessment add up to. Each list and key follows their order."""

    # Of each of an example's tokens.
    weights: list[float]
    # None only scores. Gradients are of the loss times `scale`, which keeps float16 from underflow.
    gradients: dict[str, Array] | None = None
    scale: float = 1.0
    # A plain answer's token with a loss under this gets no gradient, which spares a CPU its way back.
    settled: float = 0.0
    loss: float = 0.0
    # KL(teacher ‖ student) at temperature 1, when only scoring.
    divergences: dict[int, list[float]] = field(default_factory=dict)
    losses: dict[int, list[float]] = field(default_factory=dict)
    hits: dict[int, list[bool]] = field(default_factory=dict)
    probabilities: dict[int, Array] = field(default_factory=dict)

    @property
    def divergence(self) -> float:
        return sum(map(sum, self.divergences.values()))

    def add(self, example: int, found: RowLosses) -> Array:
        """Returns the weighted gradient."""
        self.loss += self.weights[example] * float(found.losses.sum(dtype=np.float64))
        self.losses.setdefault(example, []).extend(found.losses.tolist())
        self.hits.setdefault(example, []).extend(found.right.tolist())
        return found.gradient * np.float32(self.weights[example] * self.scale)

    def scores(self) -> list[Score]:
        return [
            Score(
                loss=float(np.mean(losses)),
                worst=np.max(losses),
                right=all(self.hits[example]),
                divergence=float(np.mean(self.divergences.get(example, 0.0))),
            )
            for example, losses in sorted(self.losses.items())
        ]

    def pull(
        self, top: Callable[[mx.array, Tensors], mx.array], at: mx.array, own: Tensors, above: mx.array
    ) -> mx.array:
        """Carries the gradient `above` back through `top`, to its input and its tensors."""
        assert self.gradients is not None

        def call(states: mx.array, *values: mx.array) -> mx.array:
            return top(states, dict(zip(own, values, strict=True)))

        below, *found = mx.vjp(call, [at, *own.values()], [above])[1]
        for name, gradient in zip(own, found, strict=True):
            self.gradients[name] += np.asarray(gradient)
        return mx.array(np.asarray(below.astype(mx.float32)))  # apart from the trace, which keeps its inputs


@dataclass(frozen=True)
class _Span:
    """Some of one row's answer tokens."""

    batch: Batch
    row: int
    tokens: slice

    def __len__(self) -> int:
        return int(self.tokens.stop - self.tokens.start)


@dataclass
class Answers:
    """Cross-entropy over answer tokens, mixed with a KL term for the rows that have a teacher."""

    network: Network
    batches: Batches
    lora: Lora
    smoothing: float
    tally: Tally
    shortlist: Shortlist | None = None

    def pick(self, batch: Batch, hidden: mx.array) -> mx.array:
        return batch.at_answers(hidden)

    def __call__(self, batches: Sequence[Batch], picked: mx.array) -> mx.array | None:
        outer = {each.name for each in self.lora.spec.extras if each.layer is None}
        own = {
            name: value
            for name, value in self.lora.extras.items()
            if name in outer and not name.startswith(HEAD)
        }

        def top(states: mx.array, own: Tensors) -> mx.array:
            loras = [*batches[0].frozen, self.lora.with_extras(own)]
            return self.network.head(states, loras, self.batches.weights | self._head_rows)

        gradients, start = [], 0
        for spans in _chunks(batches):
            states = picked[start : (start := start + sum(map(len, spans)))]
            logits = top(states, {})
            values, above = np.asarray(logits.astype(mx.float32)), []
            parts = np.split(values, np.cumsum([len(span) for span in spans])[:-1])
            for span, part, teacher in zip(spans, parts, self._teachers(spans, values.shape[1]), strict=True):
                above.append(self.tally.add(span.batch.examples[span.row], self._losses(span, part, teacher)))
            if self.tally.gradients is not None:
                gradients.append(
                    self.tally.pull(top, states, own, mx.array(np.concatenate(above), logits.dtype))
                )
        return mx.concatenate(gradients) if gradients else None

    @property
    def _head_rows(self) -> Tensors:
        return self.shortlist.weights if self.shortlist else {}

    def _teachers(self, spans: Sequence[_Span], width: int) -> list[Array | None]:
        """Each span's teacher's logits, with one pass of each teacher's output head."""
        found: list[Array | None] = [None] * len(spans)
        wanted: dict[bool, dict[int, Array]] = {}
        for index, span in enumerate(spans):
            batch, teacher = span.batch, span.batch.rows[span.row].teacher
            if span.row in batch.teacher_logits:
                logits = batch.teacher_logits[span.row][span.tokens]
                found[index] = logits[:, self.shortlist.tokens] if self.shortlist else logits
            elif teacher and (teacher.share or self.tally.gradients is None):
                wanted.setdefault(bool(teacher.model), {})[index] = batch.teacher_states[span.row][
                    span.tokens
                ]
        for other_model, parts in wanted.items():
            states = np.concatenate(list(parts.values()))
            if other_model and self.batches.teacher:
                logits = self.batches.teacher.logits(states, width)
            else:
                own = self.network.head(
                    mx.array(states, self.network.dtype), spans[0].batch.frozen, self._head_rows
                )
                logits = np.asarray(own.astype(mx.float32))
            cuts = np.cumsum([len(each) for each in parts.values()])[:-1]
            for index, part in zip(parts, np.split(logits, cuts), strict=True):
                found[index] = part
        return found

    def _losses(self, span: _Span, logits: Array, teacher_logits: Array | None) -> RowLosses:
        row = span.batch.rows[span.row]
        targets, teacher = np.array(row.targets[span.tokens]), row.teacher
        if self.shortlist:
            targets = np.searchsorted(self.shortlist.tokens, targets)
        if teacher_logits is not None and (row.fixed or row.respelling is not None):
            teacher_logits = self._overruled(span, teacher_logits, targets)
        if self.tally.gradients is None:
            if teacher_logits is not None:
                own = self.tally.divergences.setdefault(span.batch.examples[span.row], [])
                own += loss.distillation(teacher_logits, logits, 1.0).losses.tolist()
            return loss.cross_entropy(logits, targets)
        if teacher is None or teacher_logits is None:
            found = loss.cross_entropy(logits, targets, self.smoothing)
            found.gradient[found.losses < self.tally.settled] = 0
            return found
        soft = loss.distillation(teacher_logits, logits, teacher.temperature)
        for at in (each - span.tokens.start for each in row.stressed):
            if 0 <= at < len(span):
                hard = loss.cross_entropy(logits[at : at + 1], targets[at : at + 1])
                soft.losses[at], soft.gradient[at] = _STRESS * hard.losses[0], _STRESS * hard.gradient[0]
        if teacher.share == 1:
            return soft
        return loss.mixed(loss.cross_entropy(logits, targets, self.smoothing), soft, teacher.share)

    def _overruled(self, span: _Span, teacher_logits: Array, targets: Array) -> Array:
        """The teacher's logits in the row's spelling, and with only the target where that is fixed."""
        row, logits = span.batch.rows[span.row], teacher_logits.copy()
        if row.respelling is not None:
            tokens = self.shortlist.tokens if self.shortlist else np.arange(logits.shape[1])
            logits = respelled(np.exp(loss.log_softmax(logits).clip(-40)), tokens, row.respelling)
        for at in (each - span.tokens.start for each in row.fixed):
            if 0 <= at < len(span):
                logits[at], logits[at, targets[at]] = _NEVER, 0
        return logits


@dataclass
class Labels:
    """Cross-entropy with hard or soft labels, or with several, the mean binary one over all labels."""

    head: Head
    lora: Lora
    smoothing: float
    tally: Tally

    def pick(self, batch: Batch, hidden: mx.array) -> mx.array:
        return heads.pooled(self.head, hidden, batch.rows)

    def __call__(self, batches: Sequence[Batch], picked: mx.array) -> mx.array | None:
        head, tally, above = self.head, self.tally, []

        def top(features: mx.array, own: Tensors) -> mx.array:
            return heads.logits(head, self.lora.extras | own, features)

        measure = loss.binary_cross_entropy if head.multiple else loss.soft_cross_entropy
        smoothing = 0.0 if tally.gradients is None else self.smoothing
        rows = [pair for batch in batches for pair in zip(batch.examples, batch.rows, strict=True)]
        for (example, row), logits in zip(rows, np.asarray(top(picked, {}))[:, None], strict=True):
            above.append(tally.add(example, measure(logits, np.array([row.labels], np.float32), smoothing)))
            tally.probabilities[example] = heads.probabilities(head, logits)[0]
        if tally.gradients is None:
            return None
        names = [f"{HEAD}{head.name}.{part}" for part in ("weight", "bias")]
        own = {name: self.lora.extras[name] for name in names}
        return tally.pull(top, picked, own, mx.array(np.concatenate(above), mx.float32))


Objective = Answers | Labels


def _chunks(batches: Sequence[Batch]) -> list[list[_Span]]:
    """The answer tokens in order, as many at a time as the output head takes."""
    chunks: list[list[_Span]] = []
    room = 0
    for batch in batches:
        for index, row in enumerate(batch.rows):
            start = 0
            while start < len(row.targets):
                if not room:
                    chunks.append([])
                    room = HEAD_ROWS
                end = min(start + room, len(row.targets))
                chunks[-1].append(_Span(batch, index, slice(start, end)))
                room, start = room - (end - start), end
    return chunks
