"""A cross-encoder that reads a message and a statement together. benchmarks/reranker_fit.py tunes it.

The scorer compares words, so it cannot tell that "my dentist" is whoever "looks after my teeth", nor that a
statement which shares all of a question's words may still not answer it. This can, at ten times the cost.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from afterturn.actors.inference.recall.bert import Bert
from afterturn.actors.inference.recall.scorer import Odds
from afterturn.actors.inference.recall.tokenizer import Tokenizer
from afterturn.actors.inference.recall.weights import weights_in
from afterturn.schemas.base import Array
from afterturn.schemas.errors import InvalidInput

WEIGHTS = "reranker.safetensors"
_TURN_TOKENS, _MESSAGE_TOKENS, _STATEMENT_TOKENS = 12, 72, 112
MARKS = 4


class Reranked(NamedTuple):
    odds: Odds
    # Its vocabulary is English. These are its own log-odds that both texts are.
    english: float


class Tokenized(NamedTuple):
    tokens: list[int]
    types: list[int]
    # For each token, by its type: the other text has it too; or it lacks it, but has its neighbours. A small
    # model overlooks one swapped word among many shared ones, which is how a near miss looks.
    marks: Array


class Reranker:
    def __init__(self, name: str) -> None:
        self.bert = bert = Bert(name)
        self.pairs = PairTokenizer(bert)
        tuned = weights_in(__package__, WEIGHTS)
        if not np.array_equal(tuned.pop("base"), bert.rows([0])[0]):
            raise InvalidInput(f"reranker: {name} is not the model that recall's weights were fitted to")
        bert.merge(tuned)

    def read(self, exchange: Sequence[str], message: str, statements: Sequence[str]) -> list[Reranked]:
        """`exchange` is the turns just before the message."""
        bert = self.bert
        states = bert.read_marked(self.pairs.encode(exchange, message, statements), firsts=True)
        rows = bert.linear("odds", np.tanh(bert.linear("pooler.dense", states))).tolist()
        return [Reranked(Odds(*odds), english) for *odds, english in rows]


class PairTokenizer:
    def __init__(self, bert: Bert) -> None:
        self.tokenizer = Tokenizer(bert.tokenizer_file, _STATEMENT_TOKENS)
        self._first, self._end = self.tokenizer.encode("").ids

    def encode(self, exchange: Sequence[str], message: str, statements: Sequence[str]) -> list[Tokenized]:
        asked = [self._first, *(token for turn in exchange for token in self._ended(turn, _TURN_TOKENS))]
        asked += self._ended(message, _MESSAGE_TOKENS)
        return [_joined(asked, self._ended(each, _STATEMENT_TOKENS)) for each in statements]

    def _ended(self, text: str, most: int) -> list[int]:
        return [*self.tokenizer.encode(text[: 12 * most], add_special_tokens=False).ids[:most], self._end]


def _joined(asked: list[int], told: list[int]) -> Tokenized:
    types, shared = [0] * len(asked) + [1] * len(told), np.isin(asked + told, list({*asked} & {*told}))
    beside = np.convolve(shared, [0.5, 0, 0.5], "same")
    kinds = np.stack([shared, ~shared * beside], 1)
    return Tokenized(
        asked + told, types, (np.eye(2)[types, :, None] * kinds[:, None]).reshape(-1, MARKS).astype("f4")
    )
