"""Recall: which lessons a message needs. Needs no MLX."""

from afterturn.actors.inference.recall.encoder import Encoder
from afterturn.actors.inference.recall.gate import Gate
from afterturn.actors.inference.recall.reranker import Reranker

__all__ = ["Encoder", "Gate", "Reranker"]
