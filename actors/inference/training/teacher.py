"""A frozen teacher: a second model, held for as long as its run."""

from collections.abc import Sequence
from typing import Any

import mlx.core as mx
import numpy as np
from mlx_lm import load

from afterturn.actors import hub
from afterturn.actors.inference.model.loading import load_model
from afterturn.actors.inference.model.network import Network, Pass
from afterturn.actors.inference.training.gauge import on_gpu, sizes_of
from afterturn.actors.inference.training.rows import TokenRow, padded
from afterturn.schemas.base import Array
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.messages.runs import Sizes


def examine(name: str, student_tokenizer: Any, dtype: str) -> Sizes:
    """Reads no weights. Refuses a teacher whose token numbers mean something else."""
    folder = hub.locate(name)
    try:
        model, tokenizer, settings = load(str(folder), lazy=True, return_config=True)  # type: ignore[misc]
    except Exception as error:  # mlx-lm and transformers raise many kinds
        raise InvalidInput(f"mlx-lm cannot load the teacher {name}: {error}") from error
    theirs, ours = tokenizer.get_vocab(), student_tokenizer.get_vocab()
    if theirs != ours:
        raise InvalidInput(
            f"the teacher {name} has another vocabulary: {len(theirs.items() & ours.items())} of its "
            f"{len(theirs)} tokens are among the student's {len(ours)}. Choose one of its family"
        )
    widened = dtype == "float32" or (dtype != "model" and not on_gpu())
    item_bytes = 4 if widened else model(mx.array([[0]])).dtype.size
    return sizes_of(model, settings.get("text_config", settings).get("hidden_size", 0), item_bytes)


class TeacherModel:
    def __init__(self, name: str, dtype: str) -> None:
        self._network = Network(load_model(hub.locate(name), dtype)[0])

    def states(self, rows: Sequence[TokenRow]) -> list[Array]:
        """Its last layer's output at each row's answer positions."""
        hidden = np.asarray(self._network.hidden(padded(rows), None, Pass()).astype(mx.float32))
        return [states[row.answer_positions].copy() for row, states in zip(rows, hidden, strict=True)]

    def logits(self, states: Array, width: int) -> Array:
        """Models of one vocabulary can pad it differently."""
        logits = np.asarray(self._network.head(mx.array(states, self._network.dtype)).astype(mx.float32))
        if logits.shape[1] >= width:
            return logits[:, :width]
        return np.pad(logits, ((0, 0), (0, width - logits.shape[1])), constant_values=-1e4)
