"""The whole protocol. Each message names its sender and receiver; "launcher" holds the coach.

A request's ticket is passed along a chain of actors, and the last one answers whoever asked. Any of
them can answer `Failure` instead.
"""

from afterturn.schemas.messages import control, exchange, runs, serving, storage, training

__all__ = ["control", "exchange", "runs", "serving", "storage", "training"]
