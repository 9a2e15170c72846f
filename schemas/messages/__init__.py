"""The whole protocol. Each message names its sender and receiver; "launcher" holds the coach.

A request's ticket is passed along a chain of actors, and the last one answers whoever asked. Any of
them can answer `Failure` instead.
"""

from afterturn.schemas.messages import control, listening, runs, serving, storage, training, weights

__all__ = ["control", "listening", "runs", "serving", "storage", "training", "weights"]
