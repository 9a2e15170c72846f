"""A cross-encoder that reads a message and a statement together. benchmarks/reranker_fit.py tunes it.

The scorer compares words, so it cannot tell that "my dentist" is whoever "looks after my teeth", nor that a
statement which shares all of a question's words may still not answer it. This can, at ten times the cost.
"""

from collections.abc import Sequence
from importlib import resources
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load

from afterturn.actors.inference.recall.bert import Bert
from afterturn.actors.inference.recall.scorer import Odds
from afterturn.actors.inference.recall.tokenizer import Tokenizer
from afterturn.schemas.errors import InvalidInput

WEIGHTS = "reranker.safetensors"
_TURN_TOKENS, _MESSAGE_TOKENS, _STATEMENT_TOKENS = 12, 72, 112
# Log-odds. Nearly all that it was tuned on is English, so it leans that way.
_ENGLISH = 3.5


class Reranked(NamedTuple):
    odds: Odds
    # Its vocabulary is English. This is its own estimate of whether both texts are.
    is_english: bool


class Reranker:
    def __init__(self, name: str) -> None:
        self.bert = bert = Bert(name)
        self.pairs = PairTokenizer(bert)
        tuned = load(resources.files(__package__).joinpath(WEIGHTS).read_bytes())
        if not np.array_equal(tuned.pop("base"), bert.rows([0])[0]):
            raise InvalidInput(f"reranker: {name} is not the model that recall's weights were fitted to")
        bert.merge(tuned)

    def read(self, exchange: Sequence[str], message: str, statements: Sequence[str]) -> list[Reranked]:
        """`exchange` is the turns just before the message."""
        bert = self.bert
        pairs = [self.pairs.encode(exchange, message, each) for each in statements]
        lengths = [len(tokens) for tokens, _ in pairs]
        states = bert.embed([tokens for tokens, _ in pairs], [each for _, types in pairs for each in types])
        for index in range(bert.layers):
            states = bert.layer(index, states, lengths, firsts=index == bert.layers - 1)
        rows = bert.linear("odds", np.tanh(bert.linear("pooler.dense", states))).tolist()
        return [Reranked(Odds(*odds), english > _ENGLISH) for *odds, english in rows]


class PairTokenizer:
    def __init__(self, bert: Bert) -> None:
        self.tokenizer = Tokenizer(bert.tokenizer_file, _STATEMENT_TOKENS)
        self._first, self._end = self.tokenizer.encode("").ids

    def encode(self, exchange: Sequence[str], message: str, statement: str) -> tuple[list[int], list[int]]:
        """The tokens, and the type of each."""
        asked = [self._first, *(token for turn in exchange for token in self._ended(turn, _TURN_TOKENS))]
        asked += self._ended(message, _MESSAGE_TOKENS)
        told = self._ended(statement, _STATEMENT_TOKENS)
        return asked + told, [0] * len(asked) + [1] * len(told)

    def _ended(self, text: str, most: int) -> list[int]:
        return [*self.tokenizer.encode(text[: 12 * most], add_special_tokens=False).ids[:most], self._end]
